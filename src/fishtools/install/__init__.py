"""The plugins of a project: where their code is, their manifests and their config."""

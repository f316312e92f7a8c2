"""The host: loads plugins, calls their actions, and owns their services."""

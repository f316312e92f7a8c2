"""The language: a checked workflow as data, and what its values and conditions mean."""

"""Runs: launching one, its calls and inputs, resuming, plugins' commands, and calls on other machines."""

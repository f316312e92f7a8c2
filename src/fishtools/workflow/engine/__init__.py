"""The engine, which runs a plan."""

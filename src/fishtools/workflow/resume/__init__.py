"""Decides, before a resumed run starts, which recorded steps stand."""

"""Bundles: what workflows need, with a Python of its own, for a machine that has nothing."""

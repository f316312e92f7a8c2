"""The language, defined once: each step kind, step option and expression node is one class, listed in `table`."""

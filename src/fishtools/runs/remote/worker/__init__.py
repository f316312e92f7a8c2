"""The side of `runOn` that makes the calls."""

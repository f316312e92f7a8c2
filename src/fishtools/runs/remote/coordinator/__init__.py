"""The side of `runOn` that hands calls to workers."""

__version__ = "0.1.0"
"""The version of Fishtools, which is also that of the SDK."""

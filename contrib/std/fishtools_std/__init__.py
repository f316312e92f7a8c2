"""The standard actions: values and messages, programs, files and tables."""

# Importing a module declares its actions.
from . import basics, files, listing, programs, tables  # noqa: F401
from .declaration import plugin

__all__ = ["plugin"]

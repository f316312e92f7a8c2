"""The standard actions: values and messages, programs, files, folders and tables."""

# Importing a module declares its actions.
from . import asking, basics, files, folders, listing, merging, programs, sheets, tables  # noqa: F401
from .declaration import plugin

__all__ = ["plugin"]

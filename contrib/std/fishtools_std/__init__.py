"""The standard actions: values and messages, programs, files, folders and tables."""

from .declaration import plugin

# Importing a module declares its actions. A run imports these in turn, until it has all that it calls, so the
# most used come first.
MODULES = (
    "basics",
    "printing",
    "programs",
    "files",
    "locking",
    "listing",
    "folders",
    "asking",
    "memory",
    "merging",
    "tables",
    "sheets",
)

__all__ = ["plugin"]

"""The standard actions: values and messages, programs, files, folders and tables."""

from fishtools_sdk._official import later_modules

# Importing a module declares its actions. A run imports the others in turn, until it has all that it calls.
from . import basics  # noqa: F401
from .declaration import plugin

later_modules[plugin] = [
    f"{__name__}.{module}"
    for module in ("programs", "files", "asking", "listing", "folders", "merging", "tables", "sheets")
]

__all__ = ["plugin"]

"""Watching any run of a project from its record: live or past, this process's or another's."""

from .watching import Watching

__all__ = ["Watching"]

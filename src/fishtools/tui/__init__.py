"""The terminal workbench. It draws what the application gives it, and holds no rule of its own."""

from .terminal import open_workbench

__all__ = ["open_workbench"]

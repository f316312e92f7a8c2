"""What test plugins and their tests tell each other."""

from typing import Any

calls: list[Any] = []
running: set[str] = set()
together: list[set[str]] = []
# How many of its first calls fail, by call path.
failures: dict[str, int] = {}
# Anything else that a test shares with its plugin.
shared: dict[str, Any] = {}


def clear():
    for collection in (calls, running, together, failures, shared):
        collection.clear()

"""State that dies with a service, such as a database in memory."""

import os
from typing import Self
from weakref import WeakValueDictionary

_living: "WeakValueDictionary[str, Volatile]" = WeakValueDictionary()


class Volatile:
    """Stands for one instance of such state. `name` is for messages, as in `the database "memory"`.

    A step that changes the state calls `step.leaves_work_in` with it. `resume` does that step again if the
    state is gone by then: after `lose`, after the `with` block, or in another process.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.id = os.urandom(8).hex()
        _living[self.id] = self

    def lose(self) -> None:
        """Say that the state is gone."""
        _living.pop(self.id, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.lose()


def is_alive(id: str) -> bool:
    return id in _living

"""What triggers remember from host to host, and the history of what they did."""

from __future__ import annotations

import json
import logging
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs

from fishtools_sdk.sharing import open_shared, write_shared

from . import clock

FORMAT_VERSION = 1
STATE, HISTORY, OLDER_HISTORY = "state.json", "history.jsonl", "history.1.jsonl"
HISTORY_BYTES = 1024 * 1024
# A reload that takes longer than this is downtime.
RELOAD_SECONDS = 30

log = logging.getLogger("fishtools.triggers")


@attrs.define
class Memory:
    """One trigger's. It starts afresh when `when` changes, so that a new schedule has missed nothing."""

    when: str
    cursor: float
    last: str | None = None
    status: str | None = None
    run_id: str | None = None
    skipped: int = 0
    missed: int = 0
    queued: int = 0
    # The missed tick that `catch_up` will run.
    owed: dict[str, Any] | None = None
    # Changed files that no run has been given yet.
    paths: list[str] = attrs.Factory(list)


class Ledger:
    """Only the host that fires writes the state. A run that it began may still add history once it is closed."""

    def __init__(self, folder: Path, whens: Iterable[tuple[str, str]], on_save: Callable[[], None]) -> None:
        self._folder = folder
        self._on_save = on_save
        self.closed = False
        # Why the files cannot be written. Triggers go on, since a run may well be what frees the disk.
        self.fault: str | None = None
        known, reloading = self._read()
        # Whether the last host stopped just now, and only to reload its config, so that nothing was missed.
        self.follows_reload = 0 <= clock.now() - reloading <= RELOAD_SECONDS
        self.memories = {
            name: known[name] if name in known and known[name].when == when else Memory(when, clock.now())
            for name, when in whens
        }
        self.fresh = {name for name, memory in self.memories.items() if memory is not known.get(name)}
        for name in self.fresh & known.keys():
            self.memories[name].queued = known[name].queued
        # A trigger that is only broken for now has yet to count what it missed.
        self._others = {name: memory for name, memory in known.items() if name not in self.memories}

    def _read(self) -> tuple[dict[str, Memory], float]:
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
            state = json.loads((self._folder / STATE).read_bytes())
            if state["formatVersion"] == FORMAT_VERSION:
                memories = {name: Memory(**fields) for name, fields in state["triggers"].items()}
                return memories, float(state["reloading"])
        return {}, 0

    def keep_only(self, names: Iterable[str]) -> None:
        self._others = {name: self._others[name] for name in names if name in self._others}

    def close(self, *, reloading: bool) -> None:
        self.save(clock.now() if reloading else 0)
        self.closed = True

    def save(self, reloading: float = 0) -> None:
        """No fsync: a new host runs no tick from before its start, so even a lost state doubles none."""
        if self.closed:
            return
        memories = self._others | self.memories
        triggers = {name: attrs.asdict(memory, recurse=False) for name, memory in memories.items()}
        state = {"formatVersion": FORMAT_VERSION, "reloading": reloading, "triggers": triggers}
        try:
            write_shared(self._folder / STATE, json.dumps(state).encode())
            self.fault = None
        except OSError as error:
            self.fault = f"Triggers cannot keep their state in {self._folder}: {error.strerror}"
        self._on_save()

    def note(self, trigger: str, event: str, **details: Any) -> dict[str, Any]:
        """Add to the history, and save the state."""
        entry = {"time": clock.stamp(clock.now()), "trigger": trigger, "event": event, **details}
        history = self._folder / HISTORY
        with suppress(OSError):
            with open(open_shared(history, os.O_WRONLY | os.O_APPEND), "a") as file:
                file.write(json.dumps(entry) + "\n")
            if history.stat().st_size > HISTORY_BYTES:
                history.replace(self._folder / OLDER_HISTORY)
        log.info("%s", in_words(entry))
        self.save()
        return entry


def in_words(entry: dict[str, Any]) -> str:
    text = f"{entry['time']}  {entry['trigger']}  {entry['event']}"
    if "count" in entry:
        text += f" {entry['count']}{' or more' * entry.get('orMore', False)}"
    return text + "".join(
        f"{lead}{entry[key]}" for key, lead in (("runId", " "), ("reason", ": ")) if key in entry
    )


def read_history(folder: Path) -> list[dict[str, Any]]:
    """Oldest first. A line that a crash cut short is left out."""
    events = []
    for name in (OLDER_HISTORY, HISTORY):
        with suppress(FileNotFoundError):
            for line in (folder / name).read_bytes().splitlines():
                with suppress(ValueError):
                    events.append(json.loads(line))
    return events

"""The few facts about processes that psutil cannot give. Without Linux's /proc, each is unknown."""

from __future__ import annotations

import os
import signal
from contextlib import suppress


def process_entries() -> set[tuple[int, int]]:
    """Each process's id and inode. A reused id has a new inode, and listing them needs no slow import."""
    with suppress(OSError), os.scandir("/proc") as entries:
        return {(int(entry.name), entry.inode()) for entry in entries if entry.name.isdigit()}
    return set()


def lock_limit(pid: int) -> str:
    """The soft limit on file locks. psutil's `rlimit` is denied for a daemon that has changed its user."""
    return _word_after(b"\nMax file locks", pid, "limits")


def ignores_interrupts(pid: int) -> bool:
    """Whether a process ignores SIGINT, as a shell's background jobs do."""
    return bool(int(_word_after(b"\nSigIgn:", pid, "status") or "0", 16) & 1 << signal.SIGINT - 1)


def _word_after(label: bytes, pid: int, name: str) -> str:
    try:
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
            return file.read().partition(label)[2].split()[0].decode()
    except (FileNotFoundError, ProcessLookupError, PermissionError, IndexError):
        return ""

"""The folder, variables, umask and stdin of a command, which the host takes on while it makes that command's run."""

from __future__ import annotations

import os
import resource
import signal
import stat
import sys
import tempfile
from collections.abc import Collection, Mapping
from typing import Any, Self

from attrs import evolve, frozen

from fishtools_sdk.words import phrase

from .client import INHERITED_SIGNALS

# These variables tell which shell, terminal or login a command was typed in. No service depends on them.
_SESSION_VARIABLES = {
    *("_", "PWD", "OLDPWD", "SHLVL", "TERM", "COLORTERM", "NO_COLOR", "LS_COLORS", "COLUMNS", "LINES"),
    *("TMUX", "TMUX_PANE", "STY", "WINDOW", "WINDOWID", "WT_SESSION", "GPG_TTY", "MOTD_SHOWN"),
    *("SSH_TTY", "SSH_CLIENT", "SSH_CONNECTION", "SSH_AUTH_SOCK"),
    *("PS1", "PS2", "PROMPT_COMMAND", "FISHTOOLS_LANG"),
}
_SESSION_PREFIXES = ("TERM_", "XDG_SESSION_", "GNOME_TERMINAL_", "KONSOLE_", "KITTY_", "VSCODE_", "VTE_")


def _is_of_session(name: str) -> bool:
    return name in _SESSION_VARIABLES or name.startswith(_SESSION_PREFIXES)


def first_difference(
    one: Mapping[str, str], other: Mapping[str, str], varying: Collection[str]
) -> str | None:
    """A variable that differs, and that a plugin or a service may have read."""
    names = {name for name, _ in one.items() ^ other.items()} - set(varying)
    return min((name for name in names if not _is_of_session(name)), default=None)


@frozen
class Surroundings:
    """A process has one of each, so only runs with equal surroundings can be in the host together."""

    folder: str
    variables: dict[str, str]
    umask: int
    ignored_signals: frozenset[int]
    stdin: object

    @classmethod
    def of_request(cls, message: Mapping[str, Any], stdin: int) -> Self:
        status = os.fstat(stdin)
        # Each command has its own place in a file.
        source = object() if stat.S_ISREG(status.st_mode) else (status.st_dev, status.st_ino)
        return cls(
            message["folder"], message["variables"], message["umask"], frozenset(message["ignored"]), source
        )

    @classmethod
    def own(cls) -> Self:
        umask = os.umask(0o077)
        os.umask(umask)
        return cls(os.getcwd(), dict(os.environ), umask, frozenset(), None)

    def with_variables(self, variables: dict[str, str] | None) -> Self:
        return self if variables is None else evolve(self, variables=variables)

    def over_present_variables(self) -> Self:
        """Only the session's variables are these, so runs in flight keep what their plugins have set."""
        present = {name: value for name, value in os.environ.items() if not _is_of_session(name)}
        session = {name: value for name, value in self.variables.items() if _is_of_session(name)}
        return evolve(self, variables=present | session)

    def difference_from(self, other: Self) -> str | None:
        """In words, what would show in a run that is not at a terminal."""
        if name := first_difference(self.variables, other.variables, ()):
            return phrase("value of {name}", name=name)
        return (
            phrase("folder")
            if self.folder != other.folder
            else "umask"
            if self.umask != other.umask
            else None
        )


class HostProcess:
    """This process, as it changes its surroundings. Make it once its signal handlers are set."""

    def __init__(self) -> None:
        self._handlers = {number: signal.getsignal(number) for number in INHERITED_SIGNALS}
        self._most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        self._nothing = os.open(os.devnull, os.O_RDONLY)
        self._encoding, self._errors = sys.stdin.encoding, sys.stdin.errors

    def restore_file_limit(self) -> None:
        """A wide run raises it, and the programs of later runs would inherit that."""
        resource.setrlimit(resource.RLIMIT_NOFILE, self._most_files)

    def take_on(self, surroundings: Surroundings, stdin: int | None = None) -> None:
        """Raises OSError, and changes nothing, if the folder cannot be entered."""
        os.chdir(surroundings.folder)
        os.umask(surroundings.umask)
        present, wanted = dict(os.environ), surroundings.variables
        for name in present.keys() - wanted.keys():
            del os.environ[name]
        os.environ.update(wanted.items() - present.items())
        tempfile.tempdir = None
        for number, handler in self._handlers.items():
            # Unlike an ignored signal, a handled one is not passed on to programs.
            usual = (lambda number, frame: None) if handler is signal.SIG_IGN else handler
            signal.signal(number, signal.SIG_IGN if number in surroundings.ignored_signals else usual)
        os.dup2(self._nothing if stdin is None else stdin, 0)
        # A new object, since the old one may hold what was read ahead from another command's input.
        sys.stdin = open(0, encoding=self._encoding, errors=self._errors, closefd=False)  # noqa: SIM115

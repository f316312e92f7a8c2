"""The values that a project keeps between its runs: one file for each key, which is only ever replaced whole."""

import hashlib
import json
from pathlib import Path
from typing import Annotated, Any

from fishtools_sdk import ActionError, Application, Inject, Step
from fishtools_sdk.sharing import make_shared_folder, write_shared
from fishtools_sdk.words import phrase

from .basics import Name, Value
from .declaration import plugin

App = Annotated[Application, Inject("fishtools.app")]


class Recalled(Value):
    found: bool


@plugin.action(borrows=True, examples=[{"key": "last-release", "value": "1.4.2"}])
def remember(key: Name, value: Any, step: Step, app: App) -> None:
    """Keep a value for later runs of this project.

    Args:
        key: The name to keep it under. It replaces what was kept there.
        value: Any JSON value that holds no secret.
    """
    if step.mask([key, value]) != [key, value]:
        raise ActionError(
            phrase("This holds a secret, so it is not remembered. Keep secrets in a plugin's settings")
        )
    store(app.facilities("std").state_folder(), key, value)


@plugin.action(read_only=True, examples=[{"key": "last-release", "default": "none"}])
def recall(key: Name, app: App, default: Any = None) -> Recalled:
    """Give a value that a run of this project has remembered.

    Args:
        key: The name that it is kept under.
        default: The value to give if nothing is kept there.
    """
    found, value = load(app.facilities("std").state_folder(), key)
    return {"value": value if found else default, "found": found}


def _file_of(state: Path, key: str) -> Path:
    """A key may be any text, and some disks ignore case."""
    name = hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()[:32]
    return state / "remembered" / f"{name}.json"


def store(state: Path, key: str, value: Any) -> None:
    path = _file_of(state, key)
    try:
        make_shared_folder(path.parent)
        write_shared(path, json.dumps({"key": key, "value": value}).encode() + b"\n", flushed=True)
    except OSError as error:
        raise ActionError(
            phrase(
                'Cannot remember "{key}" in {parent}: {reason}',
                key=key,
                parent=path.parent,
                reason=error.strerror,
            )
        ) from error


def load(state: Path, key: str) -> tuple[bool, Any]:
    """Whether the key has a value, and that value."""
    path = _file_of(state, key)
    try:
        return True, json.loads(path.read_bytes())["value"]
    except FileNotFoundError:
        return False, None
    except OSError as error:
        raise ActionError(
            phrase('Cannot recall "{key}" from {path}: {reason}', key=key, path=path, reason=error.strerror)
        ) from error
    except (ValueError, KeyError, TypeError):
        raise ActionError(
            phrase(
                'Cannot recall "{key}": {path} is damaged. Delete it, or remember a new value',
                key=key,
                path=path,
            )
        ) from None

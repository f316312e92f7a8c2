"""Makes a manifest by importing a plugin in a process of its own, where it can do no harm to the host.

`python -m fishtools.install.describe --official NAME...` rewrites the manifests that official plugins ship.
"""

from __future__ import annotations

import json
import os
import site
import subprocess
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypedDict

from attrs import astuple

from fishtools_sdk._errors import DeclarationError
from fishtools_sdk._manifest import ManifestJson, describe
from fishtools_sdk._phrase_json import phrase_as_json, phrase_from_json
from fishtools_sdk.words import joined, phrase, sentences

from ..errors import Failure, message_of
from ..host.importing import Origin, add_site, bind, import_plugin
from . import official

IMPORT_SECONDS = 120


class _Question(TypedDict):
    # The fields of the plugin's Origin, then those of its neighbours'.
    origins: list[list[Any]]
    path: list[str]
    libraries: str | None


class _Reply(TypedDict, total=False):
    manifest: ManifestJson
    error: Any


def describe_in_subprocess(
    origin: Origin, neighbours: Sequence[Origin] = (), libraries: Path | None = None
) -> ManifestJson:
    """`neighbours` are the project's other plugins, which this one may import, as it may the `libraries`."""
    from .activating import search_path

    others = [other for other in neighbours if other.module != origin.module]
    origins = [astuple(each) for each in (origin, *others)]
    request = json.dumps(
        {"origins": origins, "path": search_path(), "libraries": libraries and str(libraries)}
    )
    # The child must see the same libraries as this process, however they got on its path.
    start = (
        # english
        "import json, sys; request = json.load(sys.stdin); sys.path[:] = request['path']; "
        f"from {__spec__.name} import answer; answer(request)"
    )
    command = [
        sys.executable,
        "-I",
        "-X",
        f"utf8={sys.flags.utf8_mode}",
        *(["-B"] * sys.dont_write_bytecode),
        "-c",
        start,
    ]
    try:
        done = subprocess.run(command, input=request.encode(), capture_output=True, timeout=IMPORT_SECONDS)
        reply: _Reply = json.loads(done.stdout)
    except subprocess.TimeoutExpired:
        raise Failure(
            phrase("importing it did not finish within {import_seconds} s", import_seconds=IMPORT_SECONDS)
        ) from None
    except ValueError:
        last_words = done.stderr.decode(errors="replace").strip()[-300:]
        raise Failure(
            joined(
                " ",
                filter(
                    None,
                    (
                        phrase("importing it ended Python with exit code {code}.", code=done.returncode),
                        last_words,
                    ),
                ),
            )
        ) from None
    if "error" in reply:
        raise Failure(phrase_from_json(reply["error"]))
    return reply["manifest"]


def import_failure(error: BaseException, origin: Origin) -> str:
    """Why an import failed, with the line of the plugin's own code."""
    if isinstance(error, SyntaxError):
        return f"{error.filename}:{error.lineno}  SyntaxError: {error.msg}"
    if isinstance(error, Failure):
        return str(error)
    message = str(error) if isinstance(error, DeclarationError) else message_of(error)
    if isinstance(error, ModuleNotFoundError) and origin.path:
        if Path(origin.path, f"{error.name}.py").is_file():
            advice = phrase('Import a file beside the plugin with "from . import {name}"', name=error.name)
        else:
            remedy = (
                phrase("add it again") if origin.site else phrase('run "fst plugin sync" or add it again')
            )
            advice = phrase(
                "If that is a library or another plugin, list it in the plugin's dependencies, and {remedy}",
                remedy=remedy,
            )
        message = sentences(message, advice)
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if (origin.path or origin.top) in frame.filename]
    return joined("  ", [f"{own[-1].filename}:{own[-1].lineno}", message]) if own else message


def answer(request: _Question) -> None:
    # What the plugin prints must not mix with the reply.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    origin, *neighbours = (Origin(*fields) for fields in request["origins"])
    reply: _Reply
    try:
        if request["libraries"] and add_site(request["libraries"]):
            site.addsitedir(request["libraries"])
        for neighbour in neighbours:
            bind(neighbour)
        reply = {"manifest": describe(import_plugin(origin)[0])}
    except BaseException as error:
        reply = {"error": phrase_as_json(import_failure(error, origin))}
    json.dump(reply, replies)
    replies.close()
    # A thread that the plugin started must not hold up the exit.
    os._exit(0)


def manifest_file_text(manifest: ManifestJson) -> str:
    return json.dumps(manifest, indent=1, ensure_ascii=False) + "\n"


if __name__ == "__main__":
    for name in sys.argv[2:] or filter(official.folder_of, (*official.BUILT_IN, *official.OPTIONAL)):
        plugin, folder = import_plugin(Origin(official.module_of(name)))
        Path(folder, official.MANIFEST_FILE).write_text(
            manifest_file_text(describe(plugin)), "utf-8", newline="\n"
        )

"""The bundle that this process runs from, if any."""

from __future__ import annotations

import functools
import hashlib
import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attrs import evolve

from fishtools_sdk.words import term

from ..errors import Problem, Refused, phrase, problem, refusal

if TYPE_CHECKING:
    from .bundle_format import About, BundleManifest

FORMAT_VERSION = 1
MANIFEST_FILE = "manifest.json"
# The little that every start needs. The manifest is too long to parse each time.
ABOUT_FILE = "app/bundle.json"
ISOLATED_PYTHON = "runtime/bin/isolated-python"
# In a manifest, a link has this and its target in place of a hash.
LINK_PREFIX = "link:"
# The one check of doctor's that a sound bundle may fail, since secrets are given on the target.
SETTINGS_CHECK = phrase("settings")


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def bundle_id(manifest: bytes) -> str:
    # Short, because Windows limits the length of the paths in a workspace.
    return hashlib.sha256(manifest).hexdigest()[:16]


def manifest_text(fields: BundleManifest) -> bytes:
    """The manifest holds a checksum of the rest of itself, so that an edit to it shows like any other."""
    rest = {key: value for key, value in fields.items() if key != "checksum"}
    checksum = hashlib.sha256(json.dumps(rest).encode()).hexdigest()
    return (json.dumps(rest | {"checksum": checksum}, indent=1) + "\n").encode()


class Bundle:
    """An unpacked bundle."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.about: About = self.read_json(ABOUT_FILE)
        self.target = self.about["target"]
        self.read_only = self.about["readOnly"]
        self.plugins = self.about["plugins"]

    def _read(self, name: str) -> bytes:
        try:
            return (self.root / name).read_bytes()
        except OSError as error:
            raise self._damaged(
                name, problem("file.unreadable", "cannot be read: {reason}", reason=error.strerror)
            ) from None

    def read_json(self, name: str) -> Any:
        try:
            return json.loads(self._read(name))
        except ValueError:
            raise self._damaged(name, problem("file.damaged", "is damaged")) from None

    def not_as_packed(self, name: str, *, exists: bool) -> Refused:
        if exists:
            return self._damaged(name, problem("bundle.file-changed", "has changed since it was packed"))
        return self._damaged(name, problem("bundle.file-missing", "is missing"))

    def _damaged(self, name: str, fault: Problem) -> Refused:
        return Refused(evolve(fault, advice=phrase("Unpack the bundle again."), file=str(self.root / name)))

    @functools.cached_property
    def id(self) -> str:
        return bundle_id(self._read(MANIFEST_FILE))

    @functools.cached_property
    def manifest(self) -> BundleManifest:
        manifest: BundleManifest = self.read_json(MANIFEST_FILE)
        return manifest

    def holds(self, path: Path) -> bool:
        return Path(os.path.realpath(path)).is_relative_to(self.root)

    def differences(self) -> list[tuple[str, str]]:
        """Each file that is "changed", "missing" or "extra", with that word."""
        found: dict[str, str] = {}
        folders = [""]
        for folder in folders:
            for entry in list(os.scandir(self.root / folder)):
                name = folder + entry.name
                if entry.is_symlink():
                    found[name] = LINK_PREFIX + os.readlink(entry)
                elif entry.is_dir():
                    folders.append(f"{name}/")
                else:
                    found[name] = file_hash(Path(entry)) if entry.is_file() else ""
        sealed = hashlib.sha256(manifest_text(self.manifest)).hexdigest()
        packed = self.manifest.get("files", {}) | {MANIFEST_FILE: sealed}
        missing, changed, extra = term("file", "missing"), term("file", "changed"), term("file", "extra")
        return [
            (name, missing if name not in found else changed if name in packed else extra)
            for name in sorted(packed.keys() | found.keys())
            if packed.get(name) != found.get(name)
        ]


@functools.cache
def running() -> Bundle | None:
    root, runtime = os.path.split(os.path.abspath(sys.prefix))
    if runtime == "runtime" and __file__.startswith(os.path.join(root, "app", "")):
        return Bundle(Path(os.path.realpath(root)))
    return None


def tool_python() -> str:
    """fst's own Python, for a step to run. The caller's PYTHONHOME and PYTHONPATH are meant for another one."""
    bundle = running()
    if bundle and sys.platform != "win32" and (os.environ.get("PYTHONHOME") or os.environ.get("PYTHONPATH")):
        return str(bundle.root / ISOLATED_PYTHON)
    return sys.executable


def is_read_only() -> bool:
    return bool((bundle := running()) and bundle.read_only)


def refuse_if_read_only() -> None:
    if is_read_only():
        hint = phrase("Give settings with --config FILE. For anything else, pack again without --read-only.")
        raise refusal("bundle.read-only", "This bundle is read-only", hint=hint)

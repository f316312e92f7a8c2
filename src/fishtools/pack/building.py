"""From a bundle's contents to a finished archive: its manifest, a smoke test, and one rename."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from fishtools_sdk.files import draft_in

from ..errors import Refused, uncoded
from ..install.bundle import MANIFEST_FILE, SETTINGS_CHECK, bundle_id, file_hash, running
from .archive import unpack, write_archive
from .contents import Contents
from .parts import Entry, moved
from .progress import Progress
from .store import Store


def refuse_unfit_folder(out: Path) -> None:
    if (bundle := running()) and bundle.holds(out):
        raise Refused(uncoded(f"{out} is inside this bundle", hint="Give another folder with --out."))
    nearest = next(folder for folder in (out, *out.parents) if os.path.lexists(folder))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        cause = "is not writable" if nearest.is_dir() else "is not a folder"
        raise Refused(uncoded(f"{nearest} {cause}", hint="Give another folder with --out."))


def write_bundle(
    contents: Contents, out: Path, store: Store, progress: Progress, *, smoke_test: bool = True
) -> dict[str, Any]:
    """The archive appears whole or not at all, and replaces an earlier one of its name."""
    target, files = contents.target, contents.files()
    manifest = contents.manifest(files)
    files[MANIFEST_FILE] = Entry.of_bytes(manifest)
    top = f"{contents.name}-{target.name}"
    archive = out / f"{top}{target.archive_suffix}"
    smoke_test = smoke_test and target.runs_here(contents.minimum_system().get("glibc"))
    progress.report("archive", f"Writing {archive.name}")
    try:
        out.mkdir(parents=True, exist_ok=True)
        with draft_in(out) as staged:
            with staged.open("xb") as file:
                write_archive(file, moved(files, top), target, progress)
                file.flush()
                os.fsync(file.fileno())
            if smoke_test:
                progress.report("test", "Testing the bundle")
                with store.scratch() as scratch:
                    _smoke_test(unpack(staged, scratch), contents, progress)
            written = {"archiveSize": staged.stat().st_size, "sha256": file_hash(staged)}
            progress.check()
            staged.replace(archive)
    except OSError as error:
        raise Refused(f"Cannot write {error.filename or archive}: {error.strerror}") from None
    return {"archive": str(archive), **written, "bundleId": bundle_id(manifest), "smokeTested": smoke_test}


def _smoke_test(root: Path, contents: Contents, progress: Progress) -> None:
    """A bundle's doctor verifies each file, imports each plugin and checks each entry workflow."""
    launcher = root / contents.target.launcher
    done = progress.run([launcher, "--workspace", root.parent / ".workspace", "doctor", "--json"])
    try:
        checks = [check for check in json.loads(done.stdout) if check["check"] != SETTINGS_CHECK]
        faults = [f"{check['check']}: {problem}" for check in checks for problem in check["problems"]]
    except (ValueError, TypeError):
        faults = [done.stderr.strip()[-1000:] or f"its launcher exited with {done.returncode}"]
    if faults:
        inside = (fault.replace(f"{root}{os.sep}", "") for fault in faults)
        raise Refused(*(f"The bundle failed its smoke test: {fault}" for fault in inside))

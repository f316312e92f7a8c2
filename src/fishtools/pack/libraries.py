"""One library for one target: its wheel, verified and unpacked, with no trace of the builder."""

from __future__ import annotations

import csv
import io
import re
import subprocess
import sys
from email.parser import BytesHeaderParser
from pathlib import Path
from typing import Any

from ..errors import Problem, Refused
from . import elf
from .parts import files_under, write_file
from .pins import Library
from .progress import Progress
from .store import Store
from .targets import GLIBC_VERSIONS, PYTHON, Target, numbers

_INSTALLERS_NOTES = ("INSTALLER", "REQUESTED", "RECORD", "direct_url.json", "uv_cache.json", "uv_build.json")
_LICENCE = re.compile(r"(?i)licen[cs]e|copying|notice|authors")
_FOR_DEVELOPERS = (".c", ".h", ".pxd", ".pyi", ".pyx")


def install_wheel(
    library: Library, folder: Path, options: list[str], store: Store, progress: Progress
) -> subprocess.CompletedProcess[str]:
    from uv import find_uv_bin

    with store.scratch() as scratch:
        requirements = Path(scratch, "requirements.txt")
        requirements.write_text(library.requirement, "utf-8")
        # A local wheel's name is never asked of an index.
        for wheel in library.wheels:
            options = [*options, "--find-links", str(wheel.parent)]
        options = options + ["--no-index"] * bool(library.wheels)
        command = [
            find_uv_bin(),
            "pip",
            "install",
            "--quiet",
            "--python",
            sys.executable,
            "--target",
            str(folder),
        ]
        command += ["--no-deps", "--only-binary", ":all:", "--require-hashes", "--link-mode=copy", *options]
        return progress.run([*command, "-r", requirements])


def _platforms(library: Library, target: Target) -> list[str]:
    """uv's names for the target, oldest system first."""
    if target.is_windows:
        return ["x86_64-pc-windows-msvc"]
    if library.name == "uv":
        # That build is static. The other needs a libgcc_s, which a bare system lacks.
        return ["x86_64-unknown-linux-musl"]
    return [f"x86_64-manylinux_{version.replace('.', '_')}" for version in GLIBC_VERSIONS]


def prepare_library(
    library: Library, target: Target, root: Path, store: Store, progress: Progress, *, slim: bool
) -> dict[str, Any]:
    """Fill `root` with the library under app/, and its licences. `slim` drops what only debuggers read."""
    site = root / "app"
    for platform in _platforms(library, target):
        options = ["--python-version", PYTHON, "--python-platform", platform]
        done = install_wheel(library, site, options, store, progress)
        if not done.returncode or not re.search(r"(?i)wheels", done.stderr):
            break
    if done.returncode:
        reason = " ".join(done.stderr.split())
        raise Refused(
            Problem(f"{library.name} {library.version} cannot be had for {target.name}", hint=reason)
        )
    (about,) = site.glob("*.dist-info")
    needed: set[str] = set()
    for name, path in list(files_under(site)):
        content = path.read_bytes()
        is_script = name.startswith("bin/") and sys.executable.encode() in content[:4096] + content[-4096:]
        is_note = name == ".lock" or (path.parent == about and path.name in _INSTALLERS_NOTES)
        if is_script or is_note or (slim and name.endswith(_FOR_DEVELOPERS)):
            path.unlink()
            continue
        needed.update(elf.needed_libraries(content))
        if slim and content.startswith(elf.MAGIC):
            path.write_bytes(elf.stripped(content))
        if path.is_relative_to(about) and _LICENCE.search(inner := path.relative_to(about).as_posix()):
            write_file(root / "licenses" / library.name / inner.removeprefix("licenses/"), content)
    record = io.StringIO()
    names = sorted([*(name for name, _ in files_under(site)), f"{about.name}/RECORD"])
    csv.writer(record, lineterminator="\n").writerows((name, "", "") for name in names)
    write_file(about / "RECORD", record.getvalue().encode())
    metadata = BytesHeaderParser().parsebytes((about / "METADATA").read_bytes())
    if not (root / "licenses").exists():
        # Its metadata is then all that states its terms.
        write_file(root / "licenses" / library.name / "METADATA", (about / "METADATA").read_bytes())
    return {
        "hashes": library.hashes,
        "requires": metadata.get_all("Requires-Dist", []),
        "glibc": _glibc((about / "WHEEL").read_text("utf-8")),
        "sharedLibraries": sorted(needed),
    }


def _glibc(wheel_file: str) -> str | None:
    """The oldest glibc that a wheel's tags promise."""
    if re.search(r"manylinux(1|20\d\d)_", wheel_file):
        return GLIBC_VERSIONS[0]
    return min(
        (f"2.{minor}" for minor in re.findall(r"manylinux_2_(\d+)", wheel_file)), key=numbers, default=None
    )

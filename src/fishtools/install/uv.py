"""Runs uv, which resolves, installs and builds. It never touches the Python that fst runs on."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..errors import Failure
from . import bundle

_CREDENTIALS = re.compile(r"(?<=://)[^/\s@]+@")


def without_credentials(text: str) -> str:
    return _CREDENTIALS.sub("***@", text)


def run_program(argv: Sequence[str | Path], cwd: Path | str, env: Mapping[str, str]) -> str:
    """A program's output. Raises Failure with what it said."""
    try:
        done = subprocess.run(
            argv,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        raise Failure(f"{Path(argv[0]).name} cannot be started: {error.strerror}") from None
    if done.returncode:
        said = done.stderr.strip().removeprefix("error: ").removeprefix("fatal: ")
        lines = [line.strip() for line in without_credentials(said).splitlines() if line.strip()]
        raise Failure("\n    ".join(lines[-25:]) or f"{Path(argv[0]).name} exited with {done.returncode}")
    return done.stdout


class Uv:
    """`find_links` are folders of wheels. A name that one of them holds is never taken from an index."""

    def __init__(
        self,
        find_links: Sequence[str | os.PathLike[str]] = (),
        offline: bool = False,
        index_url: str | None = None,
    ) -> None:
        self.find_links = [os.fspath(place) for place in find_links]
        self.offline = offline or os.environ.get("UV_OFFLINE", "").lower() in ("1", "true", "yes", "on")
        # A bundle's machine seldom has an index, and waiting for one that is not there is slow.
        self.offline |= bool(bundle.running()) and not (index_url or os.environ.get("UV_DEFAULT_INDEX"))
        self.index_url = index_url

    def wheels_at_hand(self) -> list[Path]:
        return [
            wheel for place in self.find_links if "://" not in place for wheel in Path(place).glob("*.whl")
        ]

    def run(self, *arguments: str | Path, files: Mapping[str, str] | None = None) -> str:
        """Run in an empty folder with `files`, where no project's uv settings apply, only the user's own."""
        from uv import find_uv_bin

        try:
            program = find_uv_bin()
        except FileNotFoundError:
            raise Failure(
                "uv is missing from this installation of Fishtools. Install Fishtools again"
            ) from None
        # With --find-links, an index's package of the same name would win by a higher version.
        settings = "".join(
            f'[[index]]\nurl = {json.dumps(place, ensure_ascii=False)}\nformat = "flat"\n'
            for place in self.find_links
        )
        env = {
            name: value
            for name, value in os.environ.items()
            if name not in ("UV_NO_CONFIG", "UV_CONFIG_FILE")
        }
        env |= {
            "UV_PYTHON": sys.executable,
            "UV_PYTHON_DOWNLOADS": "never",
            "NO_COLOR": "1",
            "UV_NO_WRAP": "1",
        }
        # In the environment, since it may hold a password.
        env |= {"UV_DEFAULT_INDEX": self.index_url} if self.index_url else {}
        env |= {"UV_OFFLINE": "1"} if self.offline else {}
        # uv would take a folder's wheel from its cache, by name, even after the file was rebuilt or altered.
        env |= {"UV_NO_CACHE": "1"} if self.find_links else {}
        with tempfile.TemporaryDirectory() as folder:
            for name, text in {"uv.toml": settings, **(files or {})}.items():
                Path(folder, name).write_text(text, "utf-8")
            return run_program([program, *arguments], folder, env)

    def install(self, pins: Sequence[str], folder: Path, *options: str) -> None:
        """Install exactly these wheels into a folder, checking each hash that a pin has."""
        self.run(
            *("pip", "install", "--quiet", "--target", folder, "--no-deps", "--only-binary", ":all:"),
            *("--link-mode", "copy", "-r", "pins.txt", *options),
            *["--require-hashes"] * all("--hash=" in pin for pin in pins),
            files={"pins.txt": "\n".join(pins)},
        )
        (folder / ".lock").unlink(missing_ok=True)

    def build_wheel(self, source: Path, folder: Path) -> Path:
        """Build a project into an empty folder."""
        self.run("build", "--quiet", "--wheel", "--no-sources", "--out-dir", folder, source)
        return next(folder.glob("*.whl"))

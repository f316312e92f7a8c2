"""Running fst as other users, who are only numbers: the machine gets no accounts."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from tests.support.cli import FST, REPOSITORY, wait_until
from tests.support.processes import processes_in

TEAM = 61100
needs_root = pytest.mark.skipif(
    os.geteuid() != 0 or not shutil.which("bwrap"), reason="it takes root and bubblewrap to be other users"
)


def _within_reach(*paths):
    """Mounts that lead past closed folders, such as root's home, in the child's own view of the disk."""
    closed = {folder for path in paths for folder in path.parents if not folder.stat().st_mode & 0o001}
    mounts = []
    # Outer ones first, since a mount hides those below it.
    for path in sorted({*closed, *paths}):
        mounts += [word for folder in reversed(path.parents) for word in ("--dir", folder)]
        mounts += ["--bind", path, path] if path in paths else ["--tmpfs", path]
    return mounts


class User:
    """Works in `project`, and reaches all that is beside it."""

    def __init__(self, uid, project, umask=0o022):
        self.uid, self.project, self.umask = uid, project, umask
        self.home = project.parent / f"home-{uid}"
        self.home.mkdir(exist_ok=True)
        os.chown(self.home, uid, uid)

    def start(self, *argv, **options):
        sources = (Path(REPOSITORY, name) for name in ("src", "contrib", "tests"))
        needed = (sys.base_prefix, sys.prefix, *sources, self.project.parent)
        view = ["bwrap", "--dev-bind", "/", "/", *_within_reach(*(Path(path).resolve() for path in needed))]
        drop = ["setpriv", f"--reuid={self.uid}", f"--regid={self.uid}", f"--groups={TEAM}"]
        return subprocess.Popen(
            list(map(str, [*view, "--chdir", self.project, *drop, *argv])),
            env=os.environ
            | {"HOME": str(self.home), "XDG_CACHE_HOME": str(self.home), "UV_CACHE_DIR": str(self.home)},
            umask=self.umask,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            **options,
        )

    def run(self, *argv, code=0):
        process = self.start(*argv)
        stdout, stderr = process.communicate(timeout=180)
        assert process.returncode == code, stdout + stderr
        return subprocess.CompletedProcess(argv, code, stdout, stderr)

    def fst(self, *arguments, code=0):
        return self.run(*FST, *arguments, code=code)

    @contextmanager
    def in_background(self, *arguments):
        """Runs fst until the block ends. Yields a function that waits for some words, and gives all it has said."""
        log = self.home / "said"
        log.unlink(missing_ok=True)
        process = self.start("sh", "-c", 'exec "$@" >"$HOME/said" 2>&1', "sh", *FST, *arguments)
        try:
            yield lambda words: wait_until(
                lambda: log.exists() and words in (said := log.read_text()) and said
            )
        finally:
            for own in processes_in(self.project):
                if own.ppid() == process.pid:
                    own.terminate()
            process.communicate(timeout=60)

    def json(self, *arguments, code=0):
        return json.loads(self.fst(*arguments, "--json", code=code).stdout)

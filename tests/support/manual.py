"""Follows a page of the manual as a reader would.

A block fenced as `LANGUAGE file=PATH` is saved there. In a `console` block, each `$ ` line is run, and the
lines below it must appear in its output, in order; `...` stands for any text.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

from markdown_it import MarkdownIt

REPOSITORY = Path(__file__).parents[2]
DOCS = REPOSITORY / "docs"


def fences(page):
    """Each fenced block's info words and text."""
    tokens = MarkdownIt().parse(page.read_text("utf-8"))
    return [(token.info.split(), token.content) for token in tokens if token.type == "fence"]


def follow(page, folder):
    """Returns how many commands were run."""
    commands = 0
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for info, text in fences(page):
        if info[1:] and info[1].startswith("file="):
            target = folder / info[1].removeprefix("file=")
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text(text, "utf-8")
        for session in re.split(r"(?m)^\$ ", text)[1:] if info == ["console"] else ():
            command, *expected = session.splitlines()
            if command.startswith("cd "):
                folder = folder / command.removeprefix("cd ")
                continue
            options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            done = subprocess.run(
                command, shell=True, cwd=folder, env=os.environ | {"PATH": path}, text=True, **options
            )
            _expect(command, expected, done)
            commands += 1
    return commands


def _expect(command, expected, done):
    assert expected or done.returncode == 0, f"$ {command}\n{done.stdout}"
    lines = iter(" ".join(line.split()) for line in done.stdout.splitlines())
    for wanted in filter(str.strip, expected):
        pattern = ".*".join(map(re.escape, " ".join(wanted.split()).split("...")))
        assert any(re.fullmatch(pattern, line) for line in lines), (
            f"$ {command}\nlacks {wanted!r}:\n{done.stdout}"
        )

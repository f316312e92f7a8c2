"""Files as they cross between machines, and the paths in values that name them."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ...errors import Failure
from ...pack.parts import Entry, Files
from .wire import Piece

_PIECE_BYTES = 1 << 19
_DRAFT = ".fst-{}.part"


def pieces(files: Files) -> Iterator[tuple[Piece, bytes]]:
    for name, entry in files.items():
        if entry.source is None or entry.link:
            yield Piece(name, "link" if entry.link else "folder"), os.fsencode(entry.link or "")
            continue
        with entry.open() as file:
            is_first, is_last = True, False
            while not is_last:
                is_last = len(data := file.read(_PIECE_BYTES)) < _PIECE_BYTES
                yield Piece(name, "program" if entry.executable else "file", is_first, is_last), data
                is_first = False


def listed(top: Path, folder: Path, besides: Container[str] = ()) -> Files:
    """The regular files and the folders from `top` down, by their names in `folder`. `hash` tells of changes."""
    files: Files = {}
    pending = [top]
    while pending:
        path = pending.pop()
        name = path.relative_to(folder).as_posix()
        if name in besides or path.match(_DRAFT.format("*")) or path.is_symlink():
            continue
        if path.is_dir():
            files[name] = Entry(None)
            pending += path.iterdir()
        elif path.is_file():
            status = path.stat()
            stamp = f"{status.st_size} {status.st_mtime_ns}"
            files[name] = Entry(path, stamp, status.st_size, bool(status.st_mode & 0o100))
    files.pop(".", None)
    return files


def draft_of(path: Path, writer: object) -> Path:
    return path.with_name(_DRAFT.format(writer))


def write_piece(
    folder: Path,
    piece: Piece,
    data: bytes,
    writer: object,
    check: Callable[[Path], None] = lambda draft: None,
) -> Path:
    """A file appears with its last piece, once checked. `writer` sets apart those who write at the same time."""
    path = folder / piece.name
    if (
        not Path(os.path.realpath(path.parent), path.name).is_relative_to(os.path.realpath(folder))
        or path.name == ".."
    ):
        raise Failure(f'The file "{piece.name}" would lie outside {folder}')
    if piece.is_first:
        (path if piece.kind == "folder" else path.parent).mkdir(parents=True, exist_ok=True)
    if piece.kind == "folder":
        return path
    draft, mode = draft_of(path, writer), 0o777 if piece.kind == "program" else 0o666
    if piece.is_first:
        draft.unlink(missing_ok=True)
    if piece.kind == "link":
        draft.symlink_to(os.fsdecode(data))
    else:
        with open(draft, "ab", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
    if piece.is_last:
        check(draft)
        draft.replace(path)
    return path


def texts_in(value: Any) -> Iterator[str]:
    """Every key and scalar, as text."""
    if type(value) is dict:
        yield from value
        value = list(value.values())
    if type(value) is list:
        for item in value:
            yield from texts_in(item)
    else:
        yield str(value)


def rewritten(value: Any, rewrite: Callable[[str], str]) -> Any:
    if type(value) is dict:
        return {rewrite(key): rewritten(item, rewrite) for key, item in value.items()}
    if type(value) in (list, tuple):
        return [rewritten(item, rewrite) for item in value]
    return rewrite(value) if type(value) is str else value


def path_pattern(paths: Iterable[str]) -> re.Pattern[str]:
    """Finds these paths in text, also as the start of a deeper one, but not inside another name."""
    choices = "|".join(map(re.escape, sorted(paths, key=len, reverse=True))) or "(?!)"
    return re.compile(rf"(?<![\w.])(?:{choices})(?![\w-]|\.\w)")


def with_paths(value: Any, moves: Mapping[str, str]) -> Any:
    pattern = path_pattern(moves)
    return rewritten(value, lambda text: pattern.sub(lambda found: moves[found[0]], text))

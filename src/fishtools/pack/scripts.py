"""Finds what a Python script imports, or a template includes, from its own folder. It needs those elsewhere too."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .collecting import Collector

# Not parsed, since the script may be for a newer Python than this one.
_IMPORT = re.compile(r"(?m)(?:^|[;:])[ \t]*(?:from[ \t]+(\w+)[\w.]*[ \t]+import\b|import[ \t]+([\w., \t]+))")
_INCLUSION = re.compile(r"(?s)\{%[-+]?\s*(?:include|extends|import|from)\b(.{0,1000}?)%\}")
_QUOTED = re.compile(r"""["']([^"'\0]+)["']""")
# What is left of an inclusion without its quoted names, if it calculates none.
_ONLY_NAMES = re.compile(r"[\s\[\](),]*(?:(?:ignore|with|without|import|as)\s|[-+]?$)")
_TEMPLATE_SUFFIXES = (".j2", ".jinja", ".jinja2")
# A template can have any name, so other files are searched for inclusions too, up to this size.
_LARGEST_UNMARKED = 1 << 20


def imported_names(source: Path) -> Iterator[str]:
    for package, modules in _IMPORT.findall(source.read_text("utf-8-sig", "replace")):
        yield from [package] if package else re.findall(r"(?:^|,)\s*(\w+)", modules)


def add_with_imports(collector: Collector, path: Path) -> None:
    for needed in with_imports(path):
        collector.add(needed)


def with_all_it_may_read(path: Path) -> Iterator[Path]:
    """The files to watch for a change. A template that calculates a name may read all of its folder."""
    yield from with_imports(path)
    if _included_by(path)[1]:
        yield path.parent


def with_imports(path: Path) -> Iterator[Path]:
    """A `$file`, with the modules and packages beside it that a script imports, or the files that a template does."""
    yield path
    yield from _included_by(path)[0]
    if path.suffix != ".py" or not path.is_file():
        return
    script = Path(os.path.realpath(path))
    pending, seen = [script], set[str]()
    while pending:
        for name in sorted(set(imported_names(pending.pop())) - seen):
            seen.add(name)
            package, module = script.with_name(name), script.with_name(f"{name}.py")
            if (package / "__init__.py").is_file():
                yield package
                pending += filter(Path.is_file, package.rglob("*.py"))
                continue
            # A folder with no __init__.py may be data that happens to have a library's name.
            for source in filter(Path.is_file, [module] if module.exists() else package.glob("*.py")):
                yield source
                pending.append(source)


def _may_be_template(path: Path) -> bool:
    if path.suffix == ".py" or not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    return path.suffix in _TEMPLATE_SUFFIXES or path.stat().st_size <= _LARGEST_UNMARKED


def _included_by(template: Path) -> tuple[list[Path], bool]:
    """The files that it names, and whether it calculates a name. Each starts in the first template's folder."""
    found, calculates = [template], False
    for source in filter(_may_be_template, found):
        for tag in _INCLUSION.findall(source.read_text("utf-8-sig", "replace")):
            calculates |= not _ONLY_NAMES.match(_QUOTED.sub("", tag))
            for name in _QUOTED.findall(tag):
                path = template.parent.joinpath(*name.split("/"))
                if ".." not in name.split("/") and path not in found and os.path.isfile(path):
                    found.append(path)
    return found[1:], calculates

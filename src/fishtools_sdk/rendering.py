"""Jinja2 templates, in a sandbox. Import this module where it is used, since Jinja2 is slow to load."""

import json
import posixpath
import shlex
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from ._errors import ActionError
from .words import phrase

__all__ = ["Sandbox", "render_file"]

_MOST_CHARACTERS = 16 * 1024 * 1024
_TRUTH = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)


class _Undefined(jinja2.StrictUndefined):
    """It fails inside a list or mapping too, which would print it as the word Undefined."""

    def __repr__(self) -> str:
        return str(self)


def _bool(value: object) -> bool:
    if (word := str(value).lower()) not in _TRUTH:
        raise ValueError(phrase("the filter bool takes only true, yes, on, 1 and their opposites"))
    return _TRUTH[word]


def _to_json(value: object, indent: int | None = None, sort_keys: bool = False) -> str:
    return json.dumps(value, indent=indent, sort_keys=sort_keys, default=_not_json)


def _not_json(value: object) -> None:
    # An undefined value raises its own error here, which has its name.
    raise ValueError(phrase("{value!r} is not JSON", value=value))


# The filters that templates written for Ansible use most.
_FILTERS: dict[str, Callable[..., Any]] = {
    "basename": lambda path: posixpath.basename(str(path)),
    "bool": _bool,
    "dirname": lambda path: posixpath.dirname(str(path)),
    "quote": lambda value: shlex.quote(str(value)),
    "ternary": lambda condition, yes, no: yes if condition else no,
    "to_json": _to_json,
    "to_nice_json": lambda value, indent=4: _to_json(value, indent, sort_keys=True),
}


class Sandbox(ImmutableSandboxedEnvironment):
    """A Jinja2 environment that lays out text as Ansible does, and in which an undefined name is an error."""

    def __init__(self, loader: jinja2.BaseLoader | None = None) -> None:
        super().__init__(
            loader=loader,
            undefined=_Undefined,
            trim_blocks=True,
            keep_trailing_newline=True,
            finalize=lambda value: "" if value is None else value,
        )
        self.filters.update(_FILTERS)

    def getattr(self, obj: Any, attribute: str) -> Any:
        """A mapping's field comes before its method, so `order.items` is data."""
        if isinstance(obj, Mapping) and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)


class _Files(jinja2.FileSystemLoader):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, encoding="utf-8-sig")
        self.used: set[str] = set()

    def get_source(
        self, environment: jinja2.Environment, template: str
    ) -> tuple[str, str, Callable[[], bool]]:
        try:
            source = super().get_source(environment, template)
        except UnicodeDecodeError:
            raise ValueError(phrase("{template} is not UTF-8 text", template=template)) from None
        self.used.add(source[1])
        return source


def render_file(template: Path, values: Mapping[str, Any], cancelled: Callable[[], bool] = bool) -> str:
    """The text of a template, which may include the files beside and below it. A value is never a template.

    A fault is an ActionError with the file and the line.
    """
    files = _Files(template.parent)
    pieces, size = [], 0
    try:
        for piece in Sandbox(files).get_template(template.name).generate(values):
            pieces.append(piece)
            if (size := size + len(piece)) > _MOST_CHARACTERS:
                raise ValueError(phrase("its text is over the limit of 16 MiB"))
            if cancelled():
                raise ValueError(phrase("it was cancelled"))
    except Exception as error:
        # Jinja2 gives each template a frame in the traceback.
        frames = [
            frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in files.used
        ]
        place = f"{frames[-1].filename}:{frames[-1].lineno}" if frames else template
        raise ActionError(
            phrase("Cannot render {place}: {error}", place=place, error=_cause(error, template))
        ) from None
    return "".join(pieces)


def _cause(error: Exception, template: Path) -> str:
    if isinstance(error, jinja2.TemplateNotFound):
        return phrase('there is no file "{name}" in {parent}', name=error.name, parent=template.parent)
    if isinstance(error, jinja2.TemplateError) and error.message:
        return error.message
    return str(error) or type(error).__name__

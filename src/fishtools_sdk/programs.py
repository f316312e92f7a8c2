"""What the actions that run a program share: their inputs, and a failure that keeps its output."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, NotRequired, cast

from ._errors import ActionError
from ._markers import AsText, LiteralOnly, LoggedByName, Schema
from ._process import OMITTED, ProcessOutput, without_final_break
from .words import phrase

__all__ = [
    "Argument",
    "CommandLine",
    "LocalScript",
    "Parse",
    "ParsedOutput",
    "ShScript",
    "Variables",
    "arguments",
    "as_text",
    "command_line",
    "finish",
    "last_lines",
    "showing",
    "variables",
]

Parse = Literal["text", "lines", "number", "json"] | None
"""The type of the input `parse`: how standard output becomes the output `value`."""

# Scalars are typed as `Any` with a schema, since a union with numbers would make every run load the converter.
_SCALAR = ["string", "number", "boolean"]
Argument = Annotated[
    Any, AsText, Schema(type=[*_SCALAR, "array"], items={"type": _SCALAR, **AsText.keywords})
]
"""Text, a number, a boolean, or a list of those to splice in. See `arguments`."""
CommandLine = Annotated[list[Argument], Schema({"x-command": True}, minItems=1)]
"""A program and its arguments. The check keeps `${{ }}` out of the text of one that is code, as after `sh -c`."""
Variables = Annotated[dict[str, Annotated[Any, AsText, Schema(type=[*_SCALAR, "null"])]] | None, LoggedByName]
"""Environment variables, where null removes one. See `variables`."""

_WITH_VALUES = Schema(
    properties={"parts": {"type": "array", "items": {"type": "string"}}, "values": {"type": "array"}},
    required=["parts", "values"],
    additionalProperties=False,
)
ShScript = Annotated[str | dict[str, Any], LiteralOnly, _WITH_VALUES, Schema({"x-script": "sh"})]
"""A script for sh: its text, or its parts and values. See `fishtools_sdk.scripts`."""
LocalScript = Annotated[ShScript, Schema({"x-script": "local"})]
"""A script for the machine's own shell, which on Windows is PowerShell."""

_VALUE_SCHEMAS = {
    "text": {"type": "string"},
    "lines": {"type": "array", "items": {"type": "string"}},
    "number": {"type": "number"},
    "json": {},
}
_LABEL = phrase("The program's stdout")
_LINE_BREAK = re.compile(r"\r?\n")
_NUMBER = re.compile(r"[-+]?(?:([0-9]{1,4000})|(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]+)?)")


class ParsedOutput(ProcessOutput):
    """The output of a program action that has the input `parse`."""

    value: NotRequired[
        Annotated[
            Any,
            Schema(
                {"x-typedBy": {"input": "parse", "schemas": _VALUE_SCHEMAS}},
                description="Its standard output, as `parse` reads it.",
            ),
        ]
    ]


def as_text(value: Any) -> str:
    """A value as `$format` writes it."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def arguments(items: Iterable[Argument]) -> list[str]:
    """The items as text, with those of inner lists spliced in."""
    return [as_text(word) for item in items for word in (item if isinstance(item, list) else [item])]


def command_line(argv: Iterable[Argument]) -> list[str]:
    """The `arguments` of an input that must name a program."""
    if not (words := arguments(argv)):
        raise ActionError(phrase('"argv" names no program: it holds only empty lists'))
    return words


def variables(env: Mapping[str, Any] | None) -> dict[str, str | None]:
    """The input of type `Variables` as the `env` of `run_process`."""
    return {name: None if value is None else as_text(value) for name, value in (env or {}).items()}


def last_lines(text: str, count: int) -> str:
    """The end of a stream, for an error's details. A line that was redrawn counts once, in its last state."""
    lines = text.rstrip().split("\n")[-count:]
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)


def showing(show: bool) -> dict[str, Any]:
    """The keywords that give the input `show` to `run_process` or `capture`."""
    return {"show": True} if show else {}


def finish(output: ProcessOutput, parse: Parse, failure: ActionError | None = None) -> ParsedOutput:
    """The output with its `value`. Raises `failure`, or what keeps a good exit from being parsed, with it."""
    finished = cast(ParsedOutput, output)
    try:
        if parse and "stdout" not in output:
            raise ActionError(
                phrase("{label} cannot be parsed: {stdout}", label=_LABEL, stdout=output[OMITTED]["stdout"])
            )
        if parse:
            finished["value"] = _parsed(output["stdout"], parse)
    except ActionError as error:
        finished.setdefault(OMITTED, {})["value"] = error.message
        # A program that failed seldom prints what it should, and its exit code says more.
        failure = failure or (None if output["exit_code"] else error)
    if failure:
        failure.output = finished
        raise failure
    return finished


def _parsed(stdout: str, parse: Parse) -> Any:
    if parse == "json":
        from .decoding import parse_json

        return parse_json(stdout.encode("utf-8", "surrogatepass"), _LABEL)
    if parse == "number":
        return _number(stdout.strip())
    text = without_final_break(stdout)
    if parse == "lines":
        return _LINE_BREAK.split(text) if stdout else []
    return text


def _number(text: str) -> int | float:
    match = _NUMBER.fullmatch(text)
    if match and match[1]:
        return int(text)
    if match and math.isfinite(number := float(text)):
        return number
    # The whole text or none of it, since a part of a secret could not be masked.
    found = (
        phrase("is empty")
        if not text
        else phrase('is "{text}"', text=text)
        if len(text) <= 200
        else phrase("is longer")
    )
    raise ActionError(
        phrase("{label} must be one number, as parse: number asks, but it {found}", label=_LABEL, found=found)
    )

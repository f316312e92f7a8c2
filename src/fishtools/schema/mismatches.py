"""What is wrong with a value that its validator has refused."""

from __future__ import annotations

import re
from typing import Any

from attrs import frozen

from fishtools_sdk.words import joined, listed, phrase, term

from ..values import Path, as_text, dotted, in_words, kind_of

_FORMATS = {
    "date": phrase("a date, like 2030-01-31"),
    "date-time": phrase("a date and time, like 2030-01-31T09:30:00Z"),
}


@frozen(slots=False, eq=False, repr=False)
class Mismatch:
    path: Path
    # Never holds the value, which may be a secret.
    requirement: str
    # The schema keyword that it breaks, where a caller needs to know.
    rule: str = ""

    def at(self, label: str) -> str:
        return (
            f'{label} "{dotted(self.path)}" {self.requirement}'
            if self.path
            else f"{label} {self.requirement}"
        )


def explain(error: Any) -> Mismatch:
    if isinstance(error, OverflowError):
        return Mismatch((), phrase("holds a number that is too large"))
    path, rule, value = tuple(error.path[1:]), error.rule_definition, error.value
    if error.rule == "required":
        return Mismatch((*path, next(name for name in rule if name not in value)), phrase("is required"))
    if error.rule == "additionalProperties":
        named, patterns = (error.definition.get(key, ()) for key in ("properties", "patternProperties"))
        unknown = [
            name for name in value if name not in named and not any(re.search(p, name) for p in patterns)
        ]
        if unknown:
            return Mismatch((*path, unknown[0]), phrase("is not a known field"))
    if error.rule == "type":
        kinds = [rule] if isinstance(rule, str) else rule
        return Mismatch(
            path,
            phrase("must be {wanted}, not {given}", wanted=in_words(*kinds), given=in_words(kind_of(value))),
            "type",
        )
    if error.rule == "enum":
        return Mismatch(path, phrase("must be one of: {choices}", choices=listed(map(as_text, rule))))
    if error.rule == "pattern" and (examples := error.definition.get("examples")):
        either = joined(term("between choices", " or "), examples)
        return Mismatch(path, phrase("must be written like {examples}", examples=either))
    if error.rule == "format":
        return Mismatch(
            path,
            phrase("must be {wanted}", wanted=_FORMATS.get(rule) or phrase("a valid {format}", format=rule)),
        )
    if error.rule == "anyOf":
        forms = [
            form for form in rule if type(form) is not dict or form.get("type") in (None, kind_of(value))
        ]
        if type(value) is str and len(forms) == 1 and type(forms[0]) is dict and "enum" in forms[0]:
            return Mismatch(
                path, phrase("must be one of: {choices}", choices=listed(map(as_text, forms[0]["enum"])))
            )
        return Mismatch(path, phrase("fits none of the forms that are allowed"))
    return Mismatch(path, error.message.removeprefix(error.name).strip())

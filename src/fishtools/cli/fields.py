"""The fields of a schema, as a table for people."""

from __future__ import annotations

from collections.abc import Iterator

from ..schema.shape import Shape
from ..values import as_text, encode
from .streams import out


def type_name(shape: Shape) -> str:
    if choices := shape.keyword("enum"):
        return " | ".join(as_text(choice) for choice in choices if choice is not None)
    kinds = set(shape.types or ()) - {"null"}
    if kinds == {"array"} and shape.item().types and "array" not in (shape.item().types or ()):
        return f"list of {type_name(shape.item())}"
    names = {
        "string": "secret" if shape.secret else "path" if shape.is_path else "text",
        "array": "list",
        "object": "mapping",
    }
    return (
        " | ".join(
            names.get(kind, kind) for kind in sorted(kinds - {"integer"} if "number" in kinds else kinds)
        )
        or "any"
    )


def _rows(shape: Shape, prefix: str, depth: int) -> Iterator[tuple[str, str, str, str]]:
    fields = {name: shape.field(name) for name in shape.names if not name.startswith("$")}
    if not fields and prefix and shape.field("").names:
        fields = {"NAME": shape.field("")}
    for name, field in fields.items():
        default = shape.defaults.get(name)
        need = (
            "required"
            if name in shape.required
            else ""
            if default is None or field.secret
            else encode(default)
        )
        yield (
            prefix + name,
            type_name(field),
            need,
            field.keyword("description") or field.keyword("title", ""),
        )
        if depth:
            yield from _rows(field, f"{prefix}{name}.", depth - 1)


def show_fields(heading: str, shape: Shape, *, defaults: bool = True) -> None:
    rows = [row if defaults else (*row[:2], row[3]) for row in _rows(shape, "", 2)]
    if rows:
        out.line()
        out.table((heading, "Type", *(["Default"] if defaults else []), "About"), rows)

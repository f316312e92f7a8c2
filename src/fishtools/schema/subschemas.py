"""A schema with the root that its `$ref`s start from."""

from __future__ import annotations

from typing import Any
from urllib.parse import unquote


class Subschema:
    def __init__(self, schema: Any = True, root: Any = None) -> None:
        self.schema = schema
        self.root = schema if root is None else root


def resolve_pointer(root: Any, reference: str) -> Any:
    """The subschema that a local `$ref` names, or None."""
    if reference != "#" and not reference.startswith("#/"):
        return None
    for part in reference.split("/")[1:]:
        key = unquote(part).replace("~1", "/").replace("~0", "~")
        if isinstance(root, list):
            root = {str(index): item for index, item in enumerate(root)}
        root = root.get(key) if isinstance(root, dict) else None
    return root if isinstance(root, dict | bool) else None

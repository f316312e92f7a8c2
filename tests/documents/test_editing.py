import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fishtools.documents import parse
from fishtools.documents.editing import (
    REMOVE,
    Document,
    edit_yaml,
    items_at,
    means_the_same,
    new_node,
    parts,
    put,
    put_items,
    remove,
    rename_key,
)
from fishtools.documents.nodes import Mapping, Sequence, node_at
from fishtools.schema.reading import untyped

AWKWARD = """\
# header
---
id: 'demo'   # beside
version: 3.10
empty:
steps:
# about a
- id: a
  with: { text: "x",  n: 007 }  # flow

# about b
- id: b
  with:
      script: |
        echo 1  # not a comment

        echo 2
      # under b
      folded: >-
        one
        two

-   id: c
    list: [
      one,  # first
      two
    ]
    kept: |+
      text

    plain: a, b
      and more
-
  - nested
  -
  - [a: b]
中文: 值
# footer
last: |
  no newline"""


def edited(text, *changes):
    return edit_yaml(text.encode(), "f.yaml", changes).decode()


def test_only_the_changed_value_differs():
    assert edited(AWKWARD + "\n", (("id",), "it's")) == AWKWARD.replace("'demo'", "'it''s'") + "\n"


def test_a_flow_mapping_keeps_its_spacing_and_its_other_values():
    text = edited("a: { x: 3.10,  y: 'q' }  # c\n", (("a", "z"), "no"), (("a", "y"), "r"))
    assert text == "a: { x: 3.10,  y: 'r', z: \"no\" }  # c\n"


def test_an_empty_mapping_grows_as_a_block_and_shrinks_back():
    grown = edited("plugins: {}  # mine\n", (("plugins", "db", "path"), "db.py"))
    assert grown == "# mine\nplugins:\n  db:\n    path: db.py\n"
    assert edited(grown, (("plugins", "db"), REMOVE)) == "# mine\nplugins: {}\n"


def test_a_file_of_comments_alone_keeps_them():
    assert edited("# nothing yet", (("a",), 1)) == "# nothing yet\na: 1\n"
    assert edited("", (("a",), None)) == "a: null\n"


def test_several_lines_become_a_block_scalar():
    assert edited("a: x\n", (("a",), "one\n  two\n")) == "a: |\n  one\n    two\n"


@pytest.mark.parametrize(
    ("before", "value", "after"),
    [
        ("a: >-  # c\n    one b\n    two\n", "one new two", "a: >-  # c\n    one new\n    two\n"),
        ("a: one b\n  two  # c\n", "one new two", "a: one new\n  two  # c\n"),
        ("a: one b\n  two\n", "one b: two", 'a: "one b: two"\n'),
        ("a: |\n  one\n", "one\n\ttwo\n", "a: |\n  one\n  \ttwo\n"),
        ("a: |  # c\n  one\n", "one\ntwo\n", "a: |  # c\n  one\n  two\n"),
        ("a: one  # c\n", "one\ntwo", "a: |-  # c\n  one\n  two\n"),
        ("a: |\n  one\n", "ls -l", "a: ls -l\n"),
        ("a: one\n", '"x" in item', "a: '\"x\" in item'\n"),
    ],
)
def test_an_edited_text_keeps_its_lines_and_its_comment_and_needs_no_backslashes(before, value, after):
    assert edited(before, (("a",), value)) == after


def test_a_comment_never_comes_between_a_dash_and_its_first_key():
    document = Document(b"steps:\n  - foreach: names  # all\n", "f.yaml")
    grown = put(document.root, ("steps", 0, "foreach"), new_node({"items": "names"}))
    assert document.written(grown) == b"steps:\n  - foreach:  # all\n      items: names\n"


def test_a_moved_item_takes_its_comments_along():
    text = "steps:\n  # about a\n  - id: a  # beside\n    # under a\n\n  - id: b\n    then: []\n"
    document = Document(text.encode(), "f.yaml")
    a, b = items_at(document.root, "steps")
    swapped = put_items(document.root, ("steps",), [b, a])
    assert document.written(swapped).decode() == (
        "steps:\n  - id: b\n    then: []\n\n  # about a\n  - id: a  # beside\n    # under a\n"
    )
    nested = put_items(remove(document.root, ("steps", 0)), ("steps", 0, "then"), [a])
    assert document.written(nested).decode() == (
        "steps:\n  - id: b\n    then:\n      # about a\n      - id: a  # beside\n        # under a\n"
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_encoding_and_line_ends_stay(encoding):
    content = "# 注释\r\na: 1\r\n".encode(encoding)
    assert edit_yaml(content, "f.yaml", [(("b",), "值")]) == "# 注释\r\na: 1\r\nb: 值\r\n".encode(encoding)


def test_json_stays_json_with_its_indent_and_numbers():
    content = b'{\n\t"a": 3.10,\n\t"b": null\n}\n'
    written = edit_yaml(content, "f.json", [(("c",), ["true"])])
    assert written == b'{\n\t"a": 3.10,\n\t"b": null,\n\t"c": [\n\t\t"true"\n\t]\n}\n'


TEXTS = st.text(max_size=8) | st.text("a1 \n:#-,'\"[{\t.", max_size=6) | st.sampled_from(["no", "3.10", "~"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS | st.just("$ref"), inner, max_size=3),
    max_leaves=5,
)


def all_paths(node, path=()):
    for key, item in parts(node):
        yield (*path, key)
        yield from all_paths(item, (*path, key))


def random_edit(data, root):
    path = data.draw(st.sampled_from([*all_paths(root), ("new",)]))
    node = node_at(root, path)
    kind = data.draw(st.sampled_from(["set", "add", "remove", "move", "rename"]))
    if kind == "remove" and len(root.entries) > 1:
        return remove(root, path)
    if kind == "rename" and node and isinstance(path[-1], str):
        return rename_key(root, path, path[-1] + data.draw(TEXTS) + "_")
    if kind == "move" and isinstance(path[-1], int):
        rest = remove(root, path)
        lists = [place for place in all_paths(rest) if isinstance(node_at(rest, place), Sequence)]
        target = data.draw(st.sampled_from(lists))
        items = list(items_at(rest, *target))
        items.insert(data.draw(st.integers(0, len(items))), node)
        return put_items(rest, target, items)
    if kind == "add" and isinstance(node, Mapping | Sequence):
        path += (data.draw(TEXTS) if isinstance(node, Mapping) else len(node.items),)
    return put(root, path, new_node(data.draw(VALUES)))


@pytest.mark.parametrize("label", ["f.yaml", "f.json"])
@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(data=st.data())
def test_any_edits_read_back_as_they_were_made(label, data):
    content = AWKWARD.encode()
    if label == "f.json":
        content = json.dumps(untyped(parse(content, "f.yaml"))).encode()
    document = Document(content, label)
    root = document.root
    for _ in range(data.draw(st.integers(1, 5))):
        root = random_edit(data, root)
    loaded = parse(document.written(root), label)
    assert means_the_same(loaded, root)
    assert untyped(loaded) == untyped(root)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(data=st.data())
def test_setting_any_scalar_keeps_every_comment(data):
    document = Document(AWKWARD.encode(), "f.yaml")
    scalars = [path for path in all_paths(document.root) if not list(parts(node_at(document.root, path)))]
    path = data.draw(st.sampled_from([path for path in scalars if path[-1] != "script"]))
    written = document.written(put(document.root, path, new_node(data.draw(VALUES)))).decode()
    assert [comment for comment in re.findall("# .*", AWKWARD) if comment not in written] == []

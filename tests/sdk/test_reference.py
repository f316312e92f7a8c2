import ast
from pathlib import Path

import pytest
from tests.sdk.reference import MODULES, PAGE, definition, methods, page, public_names

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("module", MODULES)
def test_every_public_name_has_a_docstring(module):
    missing = []
    for name in public_names(module):
        node, docstring = definition(module, name)
        members = {
            f"{name}.{method}": ast.get_docstring(forms[-1]) for method, forms in methods(node).items()
        }
        missing += [each for each, text in ({name: docstring} | members).items() if not text]
    assert missing == []


def test_reference_page_says_what_the_code_does():
    assert PAGE.read_text("utf-8") == page(), "Run: python -m tests.sdk.reference"


def test_official_plugins_import_only_public_names():
    public = {f"fishtools_sdk.{it}".removesuffix(".__init__"): public_names(it) for it in MODULES}
    imported = [
        (node.module, alias.name)
        for file in ROOT.glob("contrib/*/fishtools_*/**/*.py")
        for node in ast.walk(ast.parse(file.read_text("utf-8")))
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("fishtools_sdk")
        for alias in node.names
    ]
    assert len(imported) > 100
    assert [
        (module, name) for module, name in imported if name not in [*public.get(module, ()), *MODULES]
    ] == []

"""Problems are data: each has a code and a literal template, so that none is known by its English."""

import ast
import re
from collections import defaultdict
from pathlib import Path
from string import Formatter

import pytest

import fishtools

ROOT = Path(fishtools.__file__).parent
MAKERS = {"problem": 2, "refusal": 2, "phrase": 1}


def calls():
    for file in sorted(ROOT.rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))) if file != ROOT / "errors.py" else ():
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in MAKERS:
                yield f"{file.relative_to(ROOT)}:{node.lineno}", node


@pytest.fixture(scope="module")
def made():
    return list(calls())


def test_code_and_template_are_literals_and_name_their_arguments(made):
    faults = []
    for place, call in made:
        if [type(argument) for argument in call.args] != [ast.Constant] * MAKERS[call.func.id]:
            faults.append(f"{place} has a code or template that is not a literal")
            continue
        keywords = {keyword.arg: keyword.value for keyword in call.keywords}
        if isinstance(keywords.pop("hint", None), ast.JoinedStr | ast.BinOp):
            faults.append(f"{place} builds its hint as text; use phrase()")
        template = call.args[-1].value
        named = {name for _, name, _, _ in Formatter().parse(template) if name} if keywords else set()
        if keywords.keys() != named - {"subject"}:
            faults.append(f"{place} gives {sorted(keywords)} to a template with {sorted(named)}")
    assert len(made) > 100
    assert faults == []


def test_each_code_has_one_template(made):
    templates = defaultdict(set)
    for _, call in made:
        if call.func.id != "phrase":
            templates[ast.literal_eval(call.args[0])].add(ast.literal_eval(call.args[1]))
    assert [code for code in templates if not re.fullmatch(r"[a-z-]+\.[a-z-]+", code)] == []
    assert {code: texts for code, texts in templates.items() if len(texts) > 1} == {}

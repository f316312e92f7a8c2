import json
import re
from pathlib import Path

import pytest
from tests.workflow.expressions.world import value_of

from fishtools.workflow.expressions import budget
from fishtools.workflow.expressions.check import parsing
from fishtools.workflow.expressions.functions.table import GROUPS

PAGE = (Path(__file__).parents[3] / "docs/expressions.md").read_text("utf-8")


@pytest.mark.parametrize("group", GROUPS)
def test_page_lists_every_function_as_the_code_defines_it(group):
    rows = "".join(f"| `{function.usage}` | {function.help} |\n" for function in GROUPS[group])
    assert f"### {group}\n\n| Call | Gives |\n|---|---|\n{rows}\n" in PAGE


def test_examples_give_what_the_page_says():
    table = PAGE.partition("| Expression | Value |\n|---|---|\n")[2].partition("\n\n")[0]
    examples = re.findall(r"(?m)^\| `(.*)` \| `(.*)` \|$", table)
    assert len(examples) == len(table.splitlines()) > 0
    for source, value in examples:
        assert value_of(source) == json.loads(value), source


def test_page_states_the_limits():
    limits = (
        f"{budget.SECONDS} seconds",
        f"{budget.MEGABYTES} MB",
        f"{budget.ITEM} bytes",
        f"{budget.DIGITS:,} digits",
        f"{parsing.MAX_LENGTH:,} characters",
        f"{parsing.MAX_DEPTH} deep",
    )
    assert [limit for limit in limits if limit not in PAGE] == []

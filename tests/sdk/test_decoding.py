import ast
import gc
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

from fishtools_sdk.decoding import parse_python, without_warnings


def test_python_is_parsed_though_another_parse_comes_between():
    """A collection in the middle of a parse is where another thread gets its turn."""
    between = []

    def parse_another(phase, info):
        if not between:
            between.append(ast.parse("other"))

    gc.collect()
    gc.callbacks.append(parse_another)
    try:
        tree = parse_python(str([*range(20_000)]), "eval")
    finally:
        gc.callbacks.remove(parse_another)
    assert between
    assert ast.literal_eval(tree) == [*range(20_000)]


def test_an_unknown_escape_is_kept_without_a_warning():
    with warnings.catch_warnings(action="error"):
        assert ast.literal_eval(parse_python(r'"\d"', "eval")) == r"\d"


def test_a_slip_is_a_syntax_error():
    with pytest.raises(SyntaxError):
        parse_python("1 +", "eval")


def test_threads_that_ignore_warnings_leave_the_filters_as_they_were():
    def ignore(seconds):
        with without_warnings():
            time.sleep(seconds)

    before = list(warnings.filters)
    with ThreadPoolExecutor(2) as pool:
        # The first to come in is the first to leave, which is what `catch_warnings` cannot bear.
        list(pool.map(ignore, [0.05, 0.1]))
    assert warnings.filters == before

"""Rules for every test, the plugins' included."""

import ast
import gc
import os
import threading

import pytest
from hypothesis import HealthCheck, settings

from fishtools_sdk.words import ENGLISH, language_of

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Tests read English, whatever the developer's locale.
if language_of(os.environ) != ENGLISH:
    os.environ["FISHTOOLS_LANG"] = ENGLISH

# pytest parses each of fst's modules as it is first imported, which two threads may do at once. Before Python
# 3.11.8, one of them can then fail (CPython's gh-106905).
_parse, _parsing = ast.parse, threading.RLock()


def _parse_in_turn(*arguments, **named):
    with _parsing:
        return _parse(*arguments, **named)


ast.parse = _parse_in_turn


def pytest_addoption(parser):
    parser.addoption(
        "--through-host", action="store_true", help="make every test's runs in a background host"
    )


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "outside_data: reads recorded samples that are not part of the project"
    )


@pytest.fixture(autouse=True)
def way(request):
    """How the command line makes its runs. `tests.support.hosting.both_ways` tries each."""
    chosen = getattr(request, "param", None)
    if chosen == "alone" or not (chosen or request.config.getoption("--through-host")):
        yield
        return
    from tests.support.hosting import hosts_on_demand

    with hosts_on_demand() as hosts:
        yield
        assert not chosen or any(host.report()["runsMade"] for host in hosts)


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def no_collections():
    """For tests of growth: a full garbage collection costs what the whole test process holds."""
    gc.disable()
    yield
    gc.enable()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """CI installs every program that the tests need, so a skip there is a fault."""
    report = yield
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("outside_data"):
        report.outcome = "failed"
        report.longrepr = f"Skipped in CI: {report.longrepr[-1]}"
    return report

"""Outputs as numerical code gives them."""

import subprocess
import sys

import pytest

PLUGIN = """
from typing import Any, TypedDict

import numpy
import pydantic

from fishtools_sdk import Plugin, Step

plugin = Plugin("ml")


class Metrics(TypedDict):
    loss: float
    counts: dict[int, int]
    weights: numpy.ndarray


class Layer(pydantic.BaseModel):
    size: int
    inner: list["Layer"] = []


class Model(pydantic.BaseModel):
    loss: float
    top: Layer


@plugin.action
async def train(step: Step) -> Metrics:
    step.log("epoch", {"loss": numpy.float32(0.5), "best": numpy.float64("inf"), "ok": numpy.bool_(True)})
    weights = numpy.array([[1, -numpy.inf]], "float32")
    return {"loss": numpy.float32("nan"), "counts": {numpy.int64(1): numpy.int8(2), 3: 4}, "weights": weights}


@plugin.action
async def describe() -> Model:
    return Model(loss=float("nan"), top=Layer(size=1, inner=[Layer(size=2)]))


@plugin.action
async def odd(how: str) -> dict[str, Any]:
    return {
        "time": {"value": numpy.array(["2027-01-02T03:04"], "datetime64[ns]")},
        "clash": {"value": {1: "a", "1": "b"}},
        "huge": {"value": numpy.broadcast_to(0, (10**6, 10**6))},
        "complex": {"value": numpy.complex64(1)},
    }[how]
"""


@pytest.fixture
def ml(fst):
    fst.add(fst.write("ml.py", PLUGIN))
    return fst


def test_numpy_values_integer_keys_and_nan_become_json(ml):
    result = ml.call("ml:train")
    assert result.output == {"loss": "NaN", "counts": {"1": 2, "3": 4}, "weights": [[1.0, "-Infinity"]]}
    assert ml.events(result, "log")[0]["data"] == {"loss": 0.5, "best": "Infinity", "ok": True}
    assert ml.call("ml:odd", {"how": "time"}).output == {"value": ["2027-01-02T03:04:00.000000000"]}


def test_pydantic_model_is_an_output_with_a_schema(ml):
    inner = [{"size": 2, "inner": []}]
    assert ml.call("ml:describe").output == {"loss": "NaN", "top": {"size": 1, "inner": inner}}


def test_what_json_would_lose_is_refused(ml):
    for how, cause in {
        "clash": 'both "1"',
        "huge": "too large",
        "complex": "complex, which is not JSON",
    }.items():
        assert cause in ml.call("ml:odd", {"how": how}).error["message"]


def test_gate_does_not_pass_on_nan(ml):
    when = "{ left: { $ref: steps.fit.output.loss }, op: lt, right: 0.1 }"
    steps = f"[{{ id: fit, action: ml:train }}, {{ id: gate, when: {when}, stop: {{ reason: good }} }}]"
    result = ml.run(ml.write("workflows/gate.yaml", f"schemaVersion: 1\nid: gate\nsteps: {steps}"))
    assert result.error["message"] == '"lt" cannot compare NaN with a number'


def test_reading_a_value_imports_neither_library():
    code = (
        "import sys; from fishtools.values import printable; printable({1: object()}); "
        "print({'numpy', 'pydantic'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"

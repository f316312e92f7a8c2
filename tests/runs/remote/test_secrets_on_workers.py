import sys

from tests.runs.remote.driving import call, outputs, write
from tests.support.workflows import record_text

ON = "pipes.child"


def test_secret_step_on_a_worker_is_hidden_here_with_the_steps_inside_it(piped):
    show = call("std:exec", argv=[sys.executable, "-c", "print('hun' + 'ter2')"])
    write(piped, {"parallel": {"steps": [show | {"id": "a", "secret": True}]}}, name="inner")
    steps = show | {"runOn": ON, "secret": True}, call("inner.json", ON)
    result = piped.run(write(piped, *steps))
    assert outputs(result)["s0"]["exit_code"] == outputs(result)["s1/s0"]["a"]["exit_code"] == "***"
    assert "hunter2" not in record_text(result)

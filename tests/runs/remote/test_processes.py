"""A step's programs are interrupted and accounted for on a worker as they are at home."""

import sys

from tests.runs.remote.driving import call, during, write
from tests.support.trainer import TRAINER


def test_an_interrupt_lets_python_on_a_worker_save_its_checkpoint(far, tmp_path):
    project = far.fst.root / "fishtools.yaml"
    project.write_text(project.read_text().replace('"500ms"', '"10s"'))
    name = write(far.fst, call("std:exec", far.on, argv=[sys.executable, "-c", TRAINER, str(tmp_path)]))
    result = during(far.fst, name, lambda _: (tmp_path / "training").exists(), lambda run: run.interrupt())
    assert result.status == "cancelled" and (tmp_path / "checkpoint").exists()


def test_a_daemon_that_a_worker_ends_is_named(far):
    result = far.fst.run(write(far.fst, call("std:shell", far.on, script="sleep 600 & sleep 0.3")))
    [warning] = [event for event in far.fst.events(result, "log") if event["level"] == "warning"]
    assert "sleep (process" in warning["message"] and warning["worker"] in far.workers

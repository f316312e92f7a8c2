import sys

from tests.servers.driving import interfere, workflow
from tests.servers.listening import is_running
from tests.servers.sshd import needs_sshd
from tests.support.trainer import TRAINER

pytestmark = needs_sshd


def test_an_interrupt_lets_python_save_its_checkpoint_and_then_ends_the_rest(fst, sshd):
    script = 'sleep 100 & echo $! > pid; "$@"; touch next'
    argv = ["sh", "-c", script, "sh", sys.executable, "-c", TRAINER, "."]
    name = workflow(fst, {"action": "ssh:exec", "with": {"argv": argv, "cwd": str(sshd.home)}})
    result = interfere(fst, name, (sshd.home / "training").exists, lambda run: run.interrupt())
    assert result.status == "cancelled"
    assert (sshd.home / "checkpoint").exists() and not (sshd.home / "next").exists()
    assert not is_running(int((sshd.home / "pid").read_text()))

"""Background hosts for tests of the command line."""

import json
import subprocess
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path

import psutil
import pytest
from tests.support import cli
from tests.support.own_processes import has_ended

from fishtools.cli.background.life import ask
from fishtools.project import Project

both_ways = pytest.mark.parametrize("way", ["alone", "through a host"], indirect=True)
# In a host, an app service outlives its run, and a killed command's run is cancelled.
only_alone = pytest.mark.parametrize("way", ["alone"], indirect=True)

_RUNNING = ("run", "call", "resume")


class Host:
    """A host that was started in `folder` with these variables, as a user would."""

    def __init__(self, folder, variables, *options):
        self.root = Project.find(Path(folder)).root
        command = [*cli.FST, "host", "start", "--json", *options]
        done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        self.process = psutil.Process(json.loads(done.stdout)["pid"])
        self.pid = self.process.pid

    def report(self):
        return ask(self.root, "host-status")

    @property
    def has_ended(self):
        return has_ended(self.process)

    def kill(self):
        with suppress(psutil.NoSuchProcess):
            self.process.kill()
        cli.wait_until(lambda: self.has_ended)


@contextmanager
def hosts_on_demand():
    """Start a host in each project just before the first command that makes a run there."""
    hosts = {}

    def start(words, cwd, variables):
        place = list(takewhile(lambda word: word not in _RUNNING, words))
        if place != words and place[::2] in ([], ["-C"]):
            root = Project.find(Path(cwd, *place[1:])).root
            hosts[root] = hosts.get(root) or Host(root, variables)

    cli.before_each_command.append(start)
    try:
        yield hosts.values()
    finally:
        cli.before_each_command.remove(start)
        for host in hosts.values():
            host.kill()

import shlex
from typing import NamedTuple

import pytest
from tests.runs.remote.driving import HERE, TOKEN, set_up
from tests.servers.dask import DaskCluster, needs_bwrap, without
from tests.servers.sshd import Sshd, needs_sshd
from tests.support import notes

from fishtools.testing import Harness


class Far(NamedTuple):
    """A project whose workers cannot see it. `disk` has all that they write, and `pids` are their servers."""

    fst: Harness
    on: object
    workers: set
    disk: object
    pids: list


def _dask(fst, folder):
    with DaskCluster(folder / "cluster", hidden=fst.root.parent) as cluster:
        cluster.start_workers(one=[], two=[])
        set_up(fst, {"token": TOKEN}, dask={"config": {"address": cluster.address}})
        pids = [cluster.process(name).pid for name in ("scheduler", "one", "two")]
        yield Far(fst, "dask.cluster", {"one", "two"}, cluster.folder, pids)
        fst.close()


def _ssh(fst, folder):
    (temporary := folder / "server" / "tmp").mkdir(parents=True)
    apart = shlex.join(["env", f"TMPDIR={temporary}", *without(fst.root.parent)])
    with Sshd(folder / "server", ForceCommand=f'{apart} sh -c "$SSH_ORIGINAL_COMMAND"') as server:
        config = {"connections": {"gpu1": server.connection}}
        set_up(fst, {"token": TOKEN}, ssh={"config": config})
        on = {"service": "ssh.host", "with": {"connection": "gpu1"}}
        yield Far(fst, on, {"gpu1"}, server.folder, [server.process.pid])
        fst.close()


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(_dask, marks=needs_bwrap, id="dask"),
        pytest.param(_ssh, marks=[needs_bwrap, needs_sshd], id="ssh"),
    ],
)
def far(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("far").resolve()
    fst = Harness(folder / "here" / "project")
    with fst._runner:
        yield from request.param(fst, folder)


@pytest.fixture(scope="module")
def shared_project(tmp_path_factory):
    fst = Harness(tmp_path_factory.mktemp("piped").resolve())
    with fst._runner:
        yield set_up(fst, {"token": TOKEN}, pipes={"path": str(HERE / "pipes.py")})
        fst.close()


@pytest.fixture
def piped(shared_project):
    """A project with the executor pipes.child, whose workers are new in each test."""
    notes.clear()
    yield set_up(shared_project, {"token": TOKEN}, pipes={"path": str(HERE / "pipes.py")})
    shared_project.close()

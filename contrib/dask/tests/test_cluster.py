"""What is particular to Dask. tests/runs/remote has what holds for every executor."""

import asyncio
import ipaddress
import json
import os
import socket

import psutil
import pytest
from distributed import Client
from tests.runs.remote.driving import call, during, outputs, pids_in, said, set_up, wait_for_the_end_of, write
from tests.servers.dask import DaskCluster, needs_bwrap
from tests.servers.driving import failure
from tests.servers.listening import wait_until
from tests.support.cli import fst_process, start_fst
from tests.support.workflows import ref

from fishtools.testing import Harness

pytestmark = needs_bwrap
ON = "dask.cluster"


def asking(**resources):
    return {"service": ON, "with": {"resources": resources}}


def each(step, items, concurrency):
    return step | {"foreach": {"items": list(items), "concurrency": concurrency}}


def workers_of(result):
    return {step["callPath"]: step.get("worker") for step in result.record["steps"]}


def wait_until_tidy(cluster):
    def leftovers(dask_scheduler):
        return [*dask_scheduler.tasks, *dask_scheduler.extensions["queues"].queues]

    with Client(cluster.address, set_as_default=False) as client:
        wait_until(lambda: not client.run_on_scheduler(leftovers))


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    fst = Harness(tmp_path_factory.mktemp("dask").resolve() / "here" / "project")
    with fst._runner:
        yield fst
        fst.close()


def use(project, **config):
    return set_up(project, dask={"config": config})


@pytest.fixture(scope="module")
def cluster(project, tmp_path_factory):
    with DaskCluster(tmp_path_factory.mktemp("cluster"), hidden=project.root.parent) as cluster:
        cluster.start_workers(one=["--resources", "GPU=1", "--nthreads=2"], two=[])
        yield cluster
        project.close()


@pytest.fixture
def own_cluster(project, tmp_path):
    """One that a test may break."""
    with DaskCluster(tmp_path / "cluster", hidden=project.root.parent) as cluster:
        yield cluster
        project.close()


def test_the_default_cluster_is_local_and_takes_no_work_from_any_port(project):
    fst = use(project, local={"workers": 2, "resources": {"GPU": 1}})
    before = {port.laddr for port in psutil.Process().net_connections()}
    result = fst.run(write(fst, each(call("far:where", asking(GPU=1), seconds=0.3), range(4), 4)))
    assert len({item["pid"] for item in outputs(result)["s0"]} - {os.getpid()}) == 2
    assert set(workers_of(result).values()) == {None, "local-1", "local-2"}
    opened = {port.laddr for port in psutil.Process().net_connections() if port.status == "LISTEN"} - before
    for address in opened:
        assert ipaddress.ip_address(address.ip).is_loopback
        with socket.create_connection(address) as visitor:
            # A Dask port would begin its handshake at once.
            assert fst.wait(lambda _, visitor=visitor: asyncio.to_thread(_answer, visitor)).startswith(
                b"HTTP/1.1 404"
            )
    assert "has no worker with TPU=1" in failure(fst.run(write(fst, call("far:where", asking(TPU=1)))))


def _answer(visitor):
    visitor.sendall(b"GET /json/identity.json HTTP/1.1\r\nHost: localhost\r\n\r\n")
    return visitor.recv(100)


def test_a_call_holds_the_resources_that_it_asks_for(project, cluster):
    fst = use(project, address=cluster.address, worker_timeout=0.5)
    span = call("std:shell", asking(GPU=ref("item")), script="date +%s.%N; sleep 0.2; date +%s.%N")
    result = fst.run(write(fst, each(span, [1, 1, 1], 3)))
    spans = sorted(tuple(map(float, item["stdout"].split())) for item in outputs(result)["s0"])
    assert spans[0][1] <= spans[1][0] and spans[1][1] <= spans[2][0]
    assert set(workers_of(result).values()) == {None, "one"}
    result = fst.run(write(fst, call("far:where", asking(GPU=2))))
    assert failure(result) == "The Dask cluster has had no worker with GPU=2 for 0.5 s"
    assert said(fst.events(result)) == "Waiting up to 0.5 s for a Dask worker with GPU=2"


def test_many_items_keep_their_order_and_slow_ones_hold_up_none_that_were_sent_ahead(project, cluster):
    fst = use(project, address=cluster.address)
    items = [{"n": n, "wait": 1.5 if n in (200, 203) else 0} for n in range(400)]
    result = fst.run(
        write(fst, each(call("far:where", ON, value=ref("item.n"), seconds=ref("item.wait")), items, 200))
    )
    assert [item["value"] for item in outputs(result)["s0"]] == list(range(400))
    last = [event["callPath"] for event in fst.events(result, "step.succeeded")[-3:-1]]
    assert sorted(last) == ["s0[200]", "s0[203]"]


def test_the_cluster_is_left_with_no_task_and_no_queue(project, cluster):
    fst = use(project, address=cluster.address)
    steps = each(call("far:where", ON, seconds=60), range(20), 20), call("std:fail", message="enough")
    steps = [{"id": f"p{n}"} | step for n, step in enumerate(steps)]
    outputs(fst.run(write(fst, each(call("far:where", ON), range(50), 50))))
    assert failure(fst.run(write(fst, {"parallel": {"steps": steps}}))) == "enough"
    with Client(cluster.address, set_as_default=False) as client:
        assert fst.wait(lambda _: asyncio.to_thread(lambda: client.submit(abs, -1).result(10))) == 1
    fst.close()
    wait_until_tidy(cluster)


def test_killing_fst_ends_its_calls_on_the_workers(project, cluster, tmp_path):
    fst, pids = use(project, address=cluster.address, timeout=4), tmp_path / "pids"
    with start_fst("run", write(fst, call("far:tree", ON, pids=str(pids))), cwd=fst.root) as process:
        try:
            wait_until(pids.exists, 60)
            worker = psutil.Process(pids_in(pids)[0]).ppid()
        finally:
            process.kill()
    wait_for_the_end_of([worker, *pids_in(pids)])
    wait_until_tidy(cluster)


def test_a_lost_worker_fails_its_call_by_name_and_dask_never_repeats_it(project, own_cluster, tmp_path):
    own_cluster.start_workers(one=[], two=[], three=[])
    fst = use(project, address=own_cluster.address, timeout=2)
    killed = []

    def kill_its_worker(run):
        killed.append(run.record.progress.steps["s0"].worker)
        own_cluster.kill(killed[-1])

    # The run goes on afterwards, on every worker that is left, so a repeat would have its chance.
    log, later = tmp_path / "once", each(call("far:where", ON, seconds=0.5), range(4), 4)
    name = write(fst, call("far:effect", ON, log=str(log), hold=1) | {"allowFailure": True}, later)
    result = during(fst, name, lambda _: pids_in(log), kill_its_worker)
    [lost] = fst.events(result, "step.failed")
    assert lost["error"]["message"] == f"The worker {killed[0]} was lost: it has left the cluster"
    assert len(outputs(result)["s1"]) == 4 and len(pids_in(log)) == 1
    wait_for_the_end_of(pids_in(log))

    log = tmp_path / "asked"
    name = write(fst, call("far:effect", ON, log=str(log), hold=1) | {"retry": {"attempts": 2}})
    result = during(fst, name, lambda _: pids_in(log), kill_its_worker)
    assert outputs(result)["s0"] == {"number": 2}
    [survivor] = {"one", "two", "three"} - set(killed)
    assert workers_of(result) == {"s0": survivor}

    # A worker that falls silent, as behind a broken network.
    log = tmp_path / "frozen"
    name = write(fst, call("far:effect", ON, log=str(log), hold=1))
    result = during(fst, name, lambda _: pids_in(log), lambda _: own_cluster.process(survivor).suspend())
    assert failure(result) == f"The worker {survivor} was lost: it has not answered for 2 s"
    own_cluster.process(survivor).resume()
    wait_for_the_end_of(pids_in(log))


def test_a_lost_scheduler_fails_the_calls_and_ends_their_processes(project, own_cluster, tmp_path):
    own_cluster.start_workers(one=[])
    fst, pids = use(project, address=own_cluster.address), tmp_path / "pids"
    name = write(fst, each(call("far:tree", ON, pids=str(pids)), range(3), 3))
    result = during(fst, name, lambda _: pids.exists(), lambda _: own_cluster.kill("scheduler"))
    assert f"the Dask scheduler at {own_cluster.address} is gone" in failure(result)
    wait_for_the_end_of(pids_in(pids))


@pytest.mark.parametrize("listens", [False, True], ids=["refusing", "silent"])
def test_an_unreachable_cluster_is_exit_1_within_its_timeout(project, listens):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        if listens:
            held.listen()
        address = f"tcp://127.0.0.1:{held.getsockname()[1]}"
        fst = use(project, address=address, timeout=1)
        done = fst_process("run", write(fst, call("far:where", ON)), "--json", cwd=fst.root)
    assert done.returncode == 1
    message = json.loads(done.stdout)["error"]["message"]
    assert f"Cannot reach the Dask scheduler at {address}: no answer within 1 s" in message
    assert "Traceback" not in done.stderr


def test_tls_works_and_neither_the_scheduler_nor_a_stray_worker_needs_fishtools(project, tmp_path):
    from distributed import Security

    for name in ("ours", "strange"):
        made = Security.temporary()
        (tmp_path / f"{name}.pem").write_text(made.tls_ca_file)
        (tmp_path / f"{name}.key").write_text(made.tls_client_key)

    def files(name):
        return {
            "ca_file": f"{tmp_path}/{name}.pem",
            "cert": f"{tmp_path}/{name}.pem",
            "key": f"{tmp_path}/{name}.key",
        }

    (tmp_path / "fishtools_dask.py").write_text("raise ModuleNotFoundError('No module named fishtools_dask')")
    bare = {"PYTHONPATH": str(tmp_path)}
    options = [f"--tls-{key.replace('_', '-')}={path}" for key, path in files("ours").items()]
    with DaskCluster(tmp_path / "cluster", options=options, scheme="tls", env=bare) as cluster:
        cluster.start_workers(bare, stray=["--resources", "STRAY=1"])
        cluster.start_workers(good=["--resources", "GOOD=1"])
        fst = use(project, address=cluster.address, tls=files("ours"))
        assert workers_of(fst.run(write(fst, call("std:set", asking(GOOD=1), value=1)))) == {"s0": "good"}
        message = failure(fst.run(write(fst, call("std:set", asking(STRAY=1), value=1))))
        assert message.startswith("The Dask worker stray cannot take calls (ModuleNotFoundError")
        assert "Install this version of Fishtools beside Dask on every worker" in message
        fst = use(project, address=cluster.address, tls=files("strange"), timeout=2)
        assert "certificate" in failure(fst.run("job")).lower()
        fst.close()

import asyncio
import os
import time

import anyio
import psutil
import pytest

pytestmark = pytest.mark.anyio

DEAF = "trap '' TERM; echo ready; sleep 300"


async def started(run, script):
    ready = asyncio.Event()
    call = asyncio.create_task(run.sh(script, on_chunk=lambda _: ready.set()))
    await ready.wait()
    return call


async def cancel(call):
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call


async def test_cancel_leaves_no_descendant(run, family):
    call = asyncio.create_task(run.sh(family.foreground))
    await family.complete()
    await cancel(call)
    assert family.alive() == []


async def test_timeout_leaves_no_descendant_and_is_a_result(run, family):
    call = asyncio.create_task(run.sh("echo early\n" + family.foreground, timeout=3))
    await family.complete()
    result = await call
    assert (result.ended, result.exit_code, result.stdout) == ("timeout", -15, "early\n")
    assert family.alive() == []


async def test_background_children_outlive_their_call_and_end_with_the_run(run, family):
    assert (await run.sh(family.background)).exit_code == 0
    assert len(family.alive()) == family.SIZE
    await run.close()
    assert family.alive() == []


async def test_ending_one_call_spares_other_calls_and_other_runs(new_run, new_family):
    run, other_run = new_run(), new_run()
    ended, sibling, stranger = new_family(), new_family(), new_family()
    call = asyncio.create_task(run.sh(ended.foreground))
    await asyncio.gather(ended.complete(), run.sh(sibling.background), other_run.sh(stranger.background))
    await cancel(call)
    assert [len(family.alive()) for family in (ended, sibling, stranger)] == [0, 12, 12]
    await run.close()
    assert [len(family.alive()) for family in (ended, sibling, stranger)] == [0, 0, 12]


async def test_error_in_the_output_callback_ends_the_tree_and_gets_out(run, family):
    def refuse(chunk):
        raise ValueError(chunk)

    with pytest.raises(ValueError, match="bad line"):
        await run.sh(family.background + "echo bad line; sleep 300", on_chunk=refuse)
    assert family.alive() == []


async def test_clean_up_runs_undisturbed_and_its_output_is_logged(new_run):
    run = new_run(grace=100)
    call = await started(run, "trap 'sleep 0.2 && echo saved; exit' TERM; echo ready; while :; do :; done")
    async with asyncio.timeout(20):
        await cancel(call)
    assert run.recorder.chunks[-1] == ("stdout", b"saved\n")


async def test_process_that_ignores_term_gets_the_whole_grace_period(new_run):
    call = await started(new_run(grace=0.5), DEAF)
    began = time.monotonic()
    await cancel(call)
    assert time.monotonic() - began >= 0.5


async def test_second_signal_ends_the_grace_period_and_a_second_cancel_does_not(new_run):
    run = new_run(grace=1000)
    call = await started(run, DEAF)
    for _ in range(2):
        call.cancel()
        await asyncio.sleep(0.1)
    assert not call.done()
    run.grace.end()
    await asyncio.wait([call], timeout=20)
    assert call.cancelled()


async def test_anyio_scope_ends_the_tree_without_spinning(new_run, family):
    run = new_run(grace=1)
    async with anyio.create_task_group() as group:
        group.start_soon(run.sh, family.foreground)
        await family.complete()
        busy = time.process_time()
        group.cancel_scope.cancel()
    assert family.alive() == []
    assert time.process_time() - busy < 0.45


async def test_cancelled_close_still_ends_everything(run, family):
    await run.sh(family.background)
    closing = asyncio.create_task(run.close())
    await asyncio.sleep(0.05)
    await cancel(closing)
    assert family.alive() == []


async def test_many_calls_are_cancelled_together(run):
    before = set(psutil.Process().children(recursive=True))
    calls = [asyncio.create_task(run.sh(DEAF)) for _ in range(100)]
    await asyncio.sleep(0.2)
    descendants = set(psutil.Process().children(recursive=True)) - before
    await asyncio.gather(*map(cancel, calls))
    await run.close()
    assert len(descendants) > 100
    assert not any(map(is_alive, descendants))


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


async def test_background_child_that_floods_its_pipe_does_not_hang_the_call(run):
    async with asyncio.timeout(20):
        result = await run.sh("(while :; do echo more; done) & echo done >&2")
    assert (result.exit_code, result.stderr) == (0, "done\n")


async def test_background_childs_later_output_is_logged(run, tmp_path):
    heard = asyncio.Event()
    script = "(until [ -e go ]; do sleep 0.01; done; echo late) &"
    result = await run.sh(script, on_chunk=lambda _: heard.set())
    (tmp_path / "go").touch()
    await asyncio.wait_for(heard.wait(), 20)
    assert (result.stdout, run.recorder.chunks) == ("", [("stdout", b"late\n")])


async def test_hosts_own_limits_and_variables_stay_unmarked(run):
    def own():
        with open("/proc/self/limits") as file:
            return [line for line in file if "locks" in line], dict(os.environ)

    before = own()
    await run.exec(["true"])
    assert own() == before

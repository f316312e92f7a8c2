import asyncio

from hypothesis import given, settings
from hypothesis import strategies as st
from tests.support.processes import processes_in
from tests.support.workflows import write_workflow


def test_cancelling_at_any_point_leaves_no_task_process_or_service(fst, graph, world):
    graph({"r": {"scope": "run"}, "s": {"scope": "step", "needs": ["r"]}})
    write_workflow(
        fst,
        """
        steps:
          - { id: leave, action: std:exec, with: { argv: [sh, -c, "sleep 600 &"] } }
          - id: g
            parallel:
              steps:
                - { id: use, action: graph:s, foreach: { items: [1, 2, 3], concurrency: 2 } }
                - { id: hold, action: graph:s, with: { hold: true }, dependsOn: [use], retry: { attempts: 2 } }
                - { id: wait, action: std:exec, with: { argv: [sh, -c, "setsid sleep 600 & sleep 600"] } }
        finally: [{ id: tidy, action: graph:s }]
        """,
    )

    @settings(max_examples=30)
    @given(st.integers(1, 20), st.integers(0, 6))
    def cancel_at(seq, turns):
        async def cancel(app):
            before, reached = asyncio.all_tasks(), asyncio.Event()
            running = await app.start("main", on_event=lambda event: event["seq"] == seq and reached.set())
            await reached.wait()
            for _ in range(turns):
                await asyncio.sleep(0)
            running.cancel()
            result = await running.wait()
            await asyncio.sleep(0)
            return result.status, asyncio.all_tasks() - before

        assert fst.wait(cancel) == ("cancelled", set())
        assert {instance.state for instance in world.instances} == {"gone"}
        assert processes_in(fst.root) == []

    cancel_at()

import pytest
from tests.support.services import until

pytestmark = pytest.mark.anyio

BAD = [
    ("cron: 61 * * * *", 'setting "triggers.job.cron" is not a cron line: bad minute'),
    ("cron: 1 2 3", "is not a cron line: wrong number of fields"),
    ("cron: 0 0 * * 1#1/2,x", "is not a cron line"),
    ("cron: 0 0 30 2 *", "bad day-of-month"),
    ("cron: 0 0 */20 * 1#2", "names a time that never comes"),
    ("timezone: europe/berln\ncron: 0 0 * * *", 'Did you mean "Europe/Berlin"?'),
    ("timezone: Shanghai\ncron: 0 0 * * *", 'Did you mean "Asia/Shanghai"?'),
    ("timezone: GMT+8\ncron: 0 0 * * *", "Write a name such as Europe/Berlin."),
    ("timezone: Europe\ncron: 0 0 * * *", 'names no time zone: "Europe"'),
    ("timezone: UTC\nevery: 1h", 'only goes with "cron"'),
    ("every: often", "is not a duration"),
    ("every: 0", "must be from 50ms to 366d"),
    ("watch: nowhere", "nowhere, which does not exist"),
    ("after: ehco", 'Did you mean "echo"?'),
    ("after: echo", "would loop for ever: echo -> echo"),
    ("inputs: { count: many }\nevery: 1h", '"triggers.job.inputs.count" must be a whole number'),
    ("inputs: { count: -1 }\nevery: 1h", '"triggers.job.inputs.count" must be bigger'),
    ("inputs: { cuont: 1 }\nevery: 1h", 'Did you mean "count"?'),
    ("inputs_from: { count: time }\nevery: 1h", "gives text, but echo takes a whole number"),
    ("inputs_from: { files: paths }\nevery: 1h", 'only a trigger with "watch" has'),
    ("inputs_from: { txet: time }\nevery: 1h", 'Did you mean "text"?'),
    ("webhook: { secret: short }", "must be longer than or equal to 16"),
    ("overlap: sometimes\nevery: 1h", "must be one of: skip, queue, allow"),
]


async def problems(site, **options):
    async with site.host(**options) as app:
        return app.autostart_problems()


@pytest.mark.parametrize(("lines", "said"), BAD)
async def test_a_bad_setting_is_named_with_its_line(site, lines, said):
    site.configure("job:\n  workflow: echo\n  " + lines.replace("\n", "\n  "))
    [problem] = await problems(site)
    assert "fishtools.yaml:7  " in problem
    assert said in problem


async def test_every_problem_is_named_at_once(site):
    site.workflow(
        "needy",
        ("std:print", {"message": "x"}),
        inputs={"type": "object", "required": ["size"], "properties": {"size": {}}},
    )
    site.workflow("broken", ("std:prnt", {}))
    site.configure("""
        a: { workflow: ehco, cron: nonsense }
        b: { workflow: needy, every: 1h }
        c: { workflow: broken, every: 1h }
        d: { workflow: echo }
        e: { workflow: echo, every: 1h, cron: "@daily" }
        """)
    found = await problems(site)
    assert [problem.split()[0] for problem in found] == [
        f"fishtools.yaml:{line}" for line in (5, 5, 6, 7, 8, 9)
    ]
    assert 'names no workflow: "ehco"' in found[1]
    assert '"triggers.b.inputs.size" is required by needy' in found[2]
    assert "workflows/broken.json:1" in found[3]


async def test_triggers_that_follow_each_other_in_a_ring_are_refused(site):
    site.configure("""
        there: { workflow: other, after: echo }
        back: { workflow: workflows/echo.yaml, after: other, statuses: [failed] }
        """)
    found = await problems(site)
    assert len(found) == 2
    assert all("would loop for ever" in problem for problem in found)


async def test_a_problem_in_a_config_file_names_that_file(site):
    site.configure("job: { workflow: echo, every: 1h }")
    config = site.write("site/extra.yaml", "triggers:\n  triggers:\n    job:\n      every: never\n")
    [problem] = await problems(site, config=config)
    assert problem.startswith(f"{config}:4  ")


async def test_a_live_host_keeps_the_good_triggers_beside_a_bad_one(site):
    site.configure("""
        good: { workflow: echo, every: 100ms }
        bad: { workflow: gone, every: 100ms }
        """)
    async with site.host():
        await until(lambda: site.given("good") and site.row("bad"))
        assert site.row("bad")["status"] == "invalid"
        assert "fishtools.yaml:6" in site.service()["problems"][0]


async def test_inputs_take_the_workflows_types_and_paths_start_at_their_file(site, monkeypatch):
    monkeypatch.setenv("JOB_COUNT", "7")
    monkeypatch.setenv("JOB_TOKEN", "hunter2hunter2")
    site.configure("""
        job:
          workflow: echo
          every: 100ms
          inputs: { text: 3.10, count: { $env: JOB_COUNT }, token: { $env: JOB_TOKEN } }
        """)
    config = site.write("site/extra.yaml", "triggers: { triggers: { job: { inputs: { folder: data } } } }")
    async with site.host(config=config):
        await until(lambda: site.given())
    given = site.given()[0]
    assert (given["text"], given["count"], given["folder"]) == ("3.10", 7, str(site.root / "site/data"))
    files = [path for path in (site.root / ".fishtools").rglob("*") if path.is_file()]
    assert not [path for path in files if b"hunter2" in path.read_bytes()]


async def test_a_trigger_can_be_added_as_it_is_typed_to_a_live_host_that_has_none(site):
    typed = ["workflow=echo", "every=100ms", "inputs.text=3.10", "inputs.count=3"]
    async with site.host() as app:
        await app.configure_plugin("triggers", assignments=[f"triggers.job.{pair}" for pair in typed])
        await until(lambda: site.given())
        async with app.maintenance():
            await app.configure_plugin("triggers", unset=["triggers.job"])
        # The host's poll may be looking for services to start, which a change waits for too.
        await until(lambda: not app.runtime.presence.has_reading_host)
        assert (site.service()["state"], app.runtime.presence.holders()) == ("stopped", [])
    assert (site.given()[0]["text"], site.given()[0]["count"]) == ("3.10", 3)

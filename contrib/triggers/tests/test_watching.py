import asyncio
import shutil
from pathlib import Path

import pytest
from tests.support.services import until

pytestmark = pytest.mark.anyio


@pytest.fixture
def inbox(site):
    (site.root / "inbox").mkdir()
    return site.root / "inbox"


def watch(site, path="inbox", more="", debounce="100ms"):
    site.configure(
        f"files: {{ workflow: echo, watch: {path}, debounce: {debounce}, inputs_from: {{ files: paths }}, {more} }}"
    )


def batches(site):
    return [
        [Path(path).relative_to(site.root).as_posix() for path in given["files"]] for given in site.given()
    ]


async def test_a_burst_of_changes_is_one_run_with_the_files_that_match(site, inbox):
    watch(site, more="match: ['**/*.csv']", debounce="500ms")
    async with site.host():
        for name in ("a.csv", "notes.txt", ".hidden.csv", ".git/x.csv", "deep/数据 1.csv", "a.csv"):
            site.write(f"inbox/{name}", "x")
            await asyncio.sleep(0.02)
        await until(lambda: site.given())
    assert batches(site) == [["inbox/a.csv", "inbox/deep/数据 1.csv"]]


async def test_a_folder_that_is_moved_in_brings_its_files(site, inbox):
    site.write("staging/deep/a.csv", "x")
    watch(site)
    async with site.host():
        (site.root / "staging").rename(inbox / "batch")
        await until(lambda: site.given())
    assert batches(site) == [["inbox/batch/deep/a.csv"]]


async def test_a_single_file_is_still_watched_after_an_editor_replaces_it(site):
    site.write("data.txt", "0")
    watch(site, "data.txt")
    async with site.host():
        for count in (1, 2):
            site.write("beside.txt", "x")
            site.write("data.txt", str(count))
            await until(lambda count=count: len(site.given()) == count)
    assert batches(site) == [["data.txt"]] * 2


@pytest.mark.parametrize(
    ("more", "files"), [("", ["inbox/new"]), ("deletions: true", ["inbox/new", "inbox/old"])]
)
async def test_deletions_count_only_when_asked(site, inbox, more, files):
    site.write("inbox/old", "x")
    await asyncio.sleep(0.02)
    watch(site, more=more, debounce="300ms")
    async with site.host():
        (inbox / "old").unlink()
        site.write("inbox/new", "x")
        await until(lambda: site.given())
    assert batches(site) == [files]


async def test_a_folder_that_is_deleted_and_made_again_is_watched_again(site, inbox):
    watch(site)
    async with site.host():
        shutil.rmtree(inbox)
        await until(lambda: site.service()["problems"])
        site.write("inbox/a", "x")
        await until(lambda: site.given() and not site.service()["problems"])
    assert batches(site) == [["inbox/a"]]


@pytest.mark.parametrize("runs_dir", [None, "records"])
async def test_run_records_set_nothing_off(site, runs_dir):
    watch(site, ".", "ignore: [.staged]")
    await asyncio.sleep(0.02)
    async with site.host(runs_dir=runs_dir) as app:
        await app.run("other")
        site.write("a.txt", "x")
        await until(lambda: site.events("succeeded"))
        await asyncio.sleep(0.6)
    assert [event["event"] for event in site.events()] == ["started", "succeeded"]


async def test_files_of_a_skipped_tick_go_to_the_next_run(site, inbox):
    watch(site, more="inputs: { seconds: 60 }")
    async with site.host() as app:
        site.write("inbox/first", "x")
        await until(lambda: site.events("started"))
        site.write("inbox/second", "x")
        await until(lambda: site.events("skipped"))
        await app.close()
    watch(site)
    async with site.host():
        site.write("inbox/third", "x")
        await until(lambda: site.given())
    assert batches(site) == [["inbox/second", "inbox/third"]]


async def test_changes_in_downtime_are_recorded_and_caught_up(site, inbox):
    site.write("inbox/before", "x")
    await asyncio.sleep(0.02)
    watch(site, more="catch_up: true")
    async with site.host():
        pass
    site.write("inbox/meanwhile", "x")
    await asyncio.sleep(0.15)
    async with site.host():
        await until(lambda: site.given())
    async with site.host():
        pass
    assert [event["files"] for event in site.events("missed")] == [1]
    assert batches(site) == [["inbox/meanwhile"]]


async def test_a_workflow_that_writes_what_it_watches_does_not_run_for_ever(site, inbox):
    site.workflow("feeds", ("std:write_file", {"path": "inbox/out", "text": "x"}))
    site.configure("files: { workflow: feeds, watch: inbox, debounce: 100ms }", max_chain=3)
    async with site.host():
        for rounds in (1, 2):
            site.write("inbox/a", "x")
            await until(
                lambda rounds=rounds: (
                    sum("max_chain" in e["reason"] for e in site.events("skipped")) == rounds
                )
            )
            assert len(site.events("started")) == 3 * rounds

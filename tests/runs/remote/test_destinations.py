"""Where the files of a step go when it runs on a worker."""

import os

from tests.runs.remote.driving import call, outputs, write


def test_a_final_slash_means_a_folder_on_a_worker_too(piped, tmp_path):
    (tmp_path / "a").write_text("a")
    copy = call("std:copy", "pipes.child", source=str(tmp_path / "a"), destination=f"{tmp_path}/new/")
    outputs(piped.run(write(piped, copy)))
    assert os.listdir(tmp_path / "new") == ["a"]


def test_what_a_worker_writes_to_stdout_is_in_the_steps_log(piped):
    result = piped.run(
        write(piped, call("std:write_file", "pipes.child", path="/dev/stdout", text="hello\n"))
    )
    assert [event["message"].strip() for event in piped.events(result, "log")] == ["hello"]

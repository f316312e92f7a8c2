import time

import pytest


def test_set_returns_its_value(fst):
    assert fst.call("std:set", {"value": {"a": [1, None]}}).output == {"value": {"a": [1, None]}}


def test_print_is_recorded_for_the_user(fst):
    [event] = fst.events(fst.call("std:print", {"message": "hello", "data": {"n": 1}}), "log")
    assert (event["message"], event["audience"], event["data"]) == ("hello", "user", {"n": 1})


def test_fail_fails_with_its_message_and_details(fst):
    error = fst.call("std:fail", {"message": "No GPU", "details": {"found": 0}}).error
    assert (error["message"], error["details"]) == ("No GPU", {"found": 0})


def test_sleep_waits(fst):
    fst.call("std:set", {"value": 1})
    began = time.monotonic()
    assert fst.call("std:sleep", {"seconds": 0.2}).status == "succeeded"
    assert time.monotonic() - began >= 0.2


@pytest.mark.parametrize("columns", ["[name, size]", "{ name: name, size: size }"])
def test_files_flow_from_step_to_step(fst, columns):
    fst.write(
        "workflows/files.yaml",
        f"""
        schemaVersion: 1
        id: files
        steps:
          - {{ id: save, action: "std:write_json", with: {{ path: out/a.json, value: [1] }} }}
          - {{ id: load, action: "std:read_json", with: {{ path: {{ $ref: steps.save.output.path }} }} }}
          - {{ id: find, action: "std:glob", with: {{ path: out, exclude: ["*.tmp"] }} }}
          - id: show
            action: std:table
            with: {{ rows: {{ $ref: steps.find.output.files }}, columns: {columns} }}
        outputs:
          value: {{ $ref: steps.load.output.value }}
          table: {{ $ref: steps.show.output.text }}
        """,
    )
    assert fst.run("files").output == {
        "value": [1],
        "table": "| name | size |\n| --- | ---: |\n| a.json | 8 |\n",
    }

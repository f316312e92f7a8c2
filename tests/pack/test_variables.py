"""The project's envFile, and what a bundle makes of variables, vars and expressions."""

import json
import subprocess
import sys

import pytest
from tests.pack.projects import write_files
from tests.pack.test_previews import preview, root

from fishtools import Refused, open_project
from fishtools.pack.settings import PackedSettings
from fishtools.records.masking import MASK

__all__ = ["root"]
pytestmark = pytest.mark.anyio

PLUGIN = """
import attrs
from fishtools_sdk import Plugin

@attrs.frozen
class Settings:
    word: str

plugin = Plugin("echo", config=Settings)

@plugin.action
def say(settings: Settings) -> dict[str, str]:
    return {"word": settings.word}
"""
PROJECT = (
    "envFile: workflows/data/local.conf\nplugins:\n  echo: {path: echo.py, config: {word: {$env: WORD}}}\n"
)


@pytest.fixture
def env_file(root):
    write_files(root, {"fishtools.yaml": PROJECT, "echo.py": PLUGIN, "workflows/data/rows.csv": "a\n"})
    return root / "workflows/data/local.conf"


def catalog_of(root):
    return open_project(root).runtime.read_plugins().catalog


async def word(app):
    return (await app.call("echo:say", {})).output["word"]


async def test_a_setting_reads_the_env_file_as_it_is_now_and_the_real_environment_wins(
    root, env_file, monkeypatch
):
    async with open_project(root) as app:
        with pytest.raises(Refused, match="reads the variable WORD, which is not set"):
            await word(app)
        for written in ("one", "two"):
            env_file.write_text(f"WORD={written}\n")
            assert await word(app) == written
    monkeypatch.setenv("WORD", "real")
    async with open_project(root) as app:
        assert await word(app) == "real"


async def test_a_program_inherits_the_env_file_below_the_steps_own_variables(root, env_file):
    env_file.write_text("WORD=file\nOTHER=file\n")
    async with open_project(root) as app:
        done = await app.call("std:shell", {"script": 'echo "$WORD $OTHER"', "env": {"OTHER": "step"}})
    assert done.output["stdout"] == "file step\n"


def test_an_input_file_reads_variables_and_a_typed_value_does_not(root, env_file):
    env_file.write_text("COUNT=3\nAPI_TOKEN=tk-9fQ2zz81LmP\n")
    inputs = "inputs: {count: integer, note: string, more: object}\n"
    text = (
        inputs
        + "steps: [{std:print: hi}]\noutputs: {all: '${{ [inputs.count, inputs.note, inputs.more] }}'}\n"
    )
    write_files(
        root, {"workflows/main.yaml": text, "in.yaml": "count: {$env: COUNT}\nnote: {$env: API_TOKEN}\n"}
    )

    def run():
        command = [sys.executable, "-m", "fishtools", "run", "main", "--json", "--input", "in.yaml"]
        return subprocess.run(
            [*command, "-i", "more={$env: COUNT}"], cwd=root, capture_output=True, text=True
        )

    done = run()
    assert json.loads(done.stdout)["output"]["all"] == [3, MASK, {"$env": "COUNT"}]
    env_file.write_text("COUNT=3\n")
    (fault,) = json.loads(run().stdout)["problems"]
    assert (fault["file"], fault["line"]) == ("in.yaml", 2)
    assert fault["message"] == 'the input "note" reads the variable API_TOKEN, which is not set'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_values_arrive_as_they_were_typed(root, env_file, encoding):
    lines = ["WORD=pa$$w0rd${HOME}", "# note", "", 'export QUOTED="a $b # é"', "EMPTY=", "PATH=mine"]
    env_file.write_bytes("\r\n".join(lines).encode(encoding))
    assert catalog_of(root).added_variables == {"WORD": "pa$$w0rd${HOME}", "QUOTED": "a $b # é", "EMPTY": ""}


@pytest.mark.parametrize("line", [b'B="hunter2', b"hunter2", b"B hunter2", b"B=hunter2\xff", b"B=hunter2\0"])
def test_a_broken_line_is_refused_with_its_number_and_is_not_quoted(root, env_file, line):
    env_file.write_bytes(b"A=1\n\n\n" + line + b"\nC=3\n")
    with pytest.raises(Refused, match=r"workflows/data/local\.conf:4  is not") as refusal:
        catalog_of(root)
    assert "hunter2" not in str(refusal.value)


async def test_the_env_file_is_never_packed_but_its_name_and_the_variables_are_listed(root, env_file):
    env_file.write_text("WORD=plain\n")
    steps = "steps:\n  - std:set: {value: {$file: ./data}}\n  - std:print: ${{ env.REGION }}\n"
    write_files(root, {"workflows/main.yaml": steps})
    packed = await preview(root)
    assert packed["workflows"][0]["id"] == "main"
    assert packed["files"] == ["workflows/data/rows.csv"]
    assert "the variable REGION, for the workflow main" in [need["message"] for need in packed["needs"]]
    assert b"envFile: workflows/data/local.conf" in PackedSettings(catalog_of(root), [], {}).content
    write_files(root, {"workflows/main.yaml": steps.replace("./data", "./data/local.conf")})
    with pytest.raises(Refused, match="holds settings or state of this machine"):
        await preview(root)


async def test_a_file_that_is_named_after_its_one_secret_is_left_out(root):
    files = {
        "d/db_password": "tk-9fQ2zz81LmP\n",
        "d/token.txt": "tk-9fQ2zz81LmP",
        "d/version": "tk-9fQ2zz81LmP",
    }
    write_files(root / "workflows", files | {"main.yaml": "steps:\n  - std:set: {value: {$file: ./d}}\n"})
    assert (await preview(root))["files"] == ["workflows/d/version"]


@pytest.mark.parametrize(
    ("place", "calls", "is_packed"),
    [
        ("vars: {a: %s}", "len(inputs.a)", False),
        ("vars: {a: %s}", "[match('x', one) for one in [inputs.a]]", True),
        ("outputs: {a: %s}", "find_all('x', inputs.a)", True),
        ("finally: [{std:set: {value: %s}}]", "capture('(x)', inputs.a)", True),
    ],
)
async def test_a_read_only_bundle_has_regex_only_if_it_calls_for_it(root, place, calls, is_packed):
    text = "inputs: {a: string}\nsteps: [{std:print: hi}]\n" + place % json.dumps(f"${{{{ {calls} }}}}")
    write_files(root, {"workflows/main.yaml": text})
    for read_only in (True, False):
        names = [part["name"] for part in (await preview(root, readOnly=read_only))["parts"]]
        assert ("regex" in names) == (is_packed or not read_only)


def with_value(value, vars="{}"):
    return f"inputs: {{a: string}}\nvars: {vars}\nsteps:\n  - std:set:\n      value: {value}\n"


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (with_value("1", "{db_password: hunter2hunter2}"), 2),
        (with_value("""{password: "${{ 'hunter2x' if inputs.a == 'b' else inputs.a }}"}"""), 4),
        (with_value("${{ 'postgres://me:hunter2x@db/' + inputs.a }}"), 4),
        ("inputs: {a: string}\nsteps:\n  - run: psql postgres://me:hunter2x@${{ inputs.a }}/db\n", 3),
    ],
)
async def test_a_secret_in_a_var_an_expression_or_a_script_is_refused(root, text, line):
    write_files(root, {"workflows/main.yaml": text})
    with pytest.raises(Refused, match=rf"main\.yaml:{line} .*so it cannot be packed"):
        await preview(root)


@pytest.mark.parametrize(
    "text",
    [
        with_value("""{password: "${{ env.A if inputs.a == 'production' else env.B }}"}"""),
        with_value("{token: the, secret: my-tls-cert}"),
        "inputs: {a: string}\nsteps:\n  - run: PGPASSWORD=${{ inputs.a }} psql\n",
    ],
)
async def test_what_only_looks_like_a_written_secret_is_packed(root, text):
    write_files(root, {"workflows/main.yaml": text})
    assert (await preview(root))["workflows"][0]["id"] == "main"

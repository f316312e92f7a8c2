import json
import re
import shlex
import sys
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.support import notes
from tests.support.cli import fst_process
from tests.support.workflows import record_text, run, write_workflow

from fishtools.runlog.masking import MASK, Masker, StreamMasker

# Secrets and the text around them share no letter, so any letter of a secret that shows is a leak.
secrets = st.text("XYZÉ \"'\\/%+&\n", min_size=1, max_size=6).map(lambda middle: f"Q{middle}W")
fillers = st.text("ab \n", max_size=5)
spellings = st.sampled_from([str, json.dumps, repr, quote, quote_plus, shlex.quote])
SECRET_INPUT = "inputs: { type: object, properties: { password: { type: string, writeOnly: true } } }\n"


def masker_of(*values):
    masker = Masker()
    masker.add(list(values))
    return masker


@given(st.lists(secrets, min_size=1, max_size=3), st.data())
def test_no_part_of_a_secret_shows_however_it_is_spelt_or_chunked(known, data):
    pieces = data.draw(
        st.lists(fillers | st.builds(lambda spell, secret: spell(secret), spellings, st.sampled_from(known)))
    )
    text = "".join(pieces)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(text)), max_size=12)))
    stream = StreamMasker(masker_of(*known))
    chunks = [
        stream.feed(text[start:end])[0] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)
    ]
    for masked in ("".join(chunks) + stream.feed("", last=True)[0], masker_of(*known).text(text)):
        assert not re.search("[QWXYZÉ]", masked)
        assert masked.count("a") == text.count("a")


def test_overlapping_secrets_leave_nothing_of_either():
    assert masker_of("abcd", "cdef").text("-abcdef-") == f"-{MASK}-"


def test_text_that_only_starts_like_a_secret_is_let_go():
    stream = StreamMasker(masker_of("secret"))
    assert [stream.feed(chunk)[0] for chunk in ("a sec", "ond\n")] == ["a ", "second\n"]


def test_secret_reaches_the_plugin_and_the_caller_whole_and_no_file(lab):
    result = run(
        lab,
        """
        steps:
          - { id: login, action: lab:login }
          - { id: use, action: lab:use, with: { password: { $ref: steps.login.output.token } } }
          - { id: table, action: std:table, with: { rows: [{ $ref: steps.use.output }] } }
        outputs: { said: { $ref: steps.use.output.value }, user: { $ref: steps.login.output.user } }
        """,
    )
    assert notes.calls[1] == 'tok/en+9 "é'
    assert result.output == {"said": 'was tok/en+9 "é', "user": "ada"}
    assert result.record["output"] == {"said": "was ***", "user": "ada"}
    assert {"output.said", "steps.0.output.token"} <= set(result.record["masked"])
    assert "en+9" not in record_text(result)


def test_secret_is_masked_in_errors_tables_and_across_a_process_s_chunks(lab):
    halves = (
        "import sys, time; s = sys.argv[1]; print(s[:5], end='', flush=True); time.sleep(.1); print(s[5:])"
    )
    password = {"$ref": "inputs.password"}
    body = {
        "inputs": {"type": "object", "properties": {"password": {"type": "string", "writeOnly": True}}},
        "steps": [
            {"id": "a", "action": "std:exec", "with": {"argv": [sys.executable, "-c", halves, password]}},
            {"id": "b", "action": "std:table", "with": {"rows": [{"cell": password}]}},
            {"id": "c", "action": "lab:use", "with": {"password": password, "fail": True}},
        ],
    }
    result = run(lab, body, {"password": "hunt3r*two@x"})
    assert result.error["message"] == "ValueError: bad password '***'"
    assert not re.search("hunt3|two", record_text(result))


def test_masking_never_touches_ids_keys_or_statuses(lab):
    for word in ("succeeded", "value", "use"):
        result = run(
            lab,
            SECRET_INPUT
            + "steps: [{ id: use, action: lab:use, with: { password: { $ref: inputs.password } } }]",
            {"password": word},
        )
        (step,) = result.record["steps"]
        assert (result.status, step["callPath"], step["status"], step["output"]) == (
            "succeeded",
            "use",
            "succeeded",
            {"value": "was ***"},
        )


@pytest.mark.parametrize(
    "steps",
    [
        "[{ id: a, action: lab:use, with: { password: { $ref: inputs.plain } } }]",
        "[{ id: a, workflow: inner.yaml, with: { given: { $ref: inputs.plain } } }]",
        "[{ id: a, action: lab:use, foreach: { items: [{ $ref: inputs.plain }] }, "
        "with: { password: { $ref: item } } }]",
    ],
)
def test_value_that_is_bound_to_a_secret_field_later_is_masked_from_the_start(lab, steps):
    inner = "steps: [{ id: a, action: lab:use, with: { password: { $ref: inputs.given } } }]"
    write_workflow(lab, "inputs: { properties: { given: {} } }\n" + inner, "inner")
    result = run(lab, f"inputs: {{ properties: {{ plain: {{}} }} }}\nsteps: {steps}", {"plain": "hunter2"})
    assert notes.calls == ["hunter2"] and "hunter2" not in record_text(result)


def test_token_read_from_a_file_is_masked_in_the_step_that_reads_it(lab):
    lab.write("token.txt", "hunter2")
    read = "{ id: read, action: std:read_file, with: { path: token.txt } }"
    result = run(
        lab,
        f"steps: [{read}, {{ id: a, action: lab:use, with: {{ password: {{ $ref: steps.read.output.text }} }} }}]",
    )
    assert notes.calls == ["hunter2"] and "hunter2" not in record_text(result)


def test_token_that_a_sub_workflow_reads_is_masked_there_and_its_other_calls_are_not(lab):
    lab.write("token.txt", "hunter2")
    lab.write("motto.txt", "plain words")
    takes = "inputs: { properties: { path: {} } }\n"
    read = "{ id: read, action: std:read_file, with: { path: { $ref: inputs.path } } }"
    write_workflow(
        lab,
        f"{takes}steps: [{{ id: g, parallel: {{ steps: [{read}] }} }}]\n"
        "outputs: { text: { $ref: steps.g.output.read.text } }",
        "inner",
    )
    write_workflow(
        lab,
        f"{takes}steps: [{{ id: sub, workflow: inner.yaml, with: {{ $ref: inputs }} }}]\n"
        "outputs: { $ref: steps.sub.output }",
        "middle",
    )
    body = """
        steps:
          - { id: motto, workflow: middle.yaml, with: { path: motto.txt } }
          - { id: login, workflow: middle.yaml, foreach: { items: [token.txt] }, with: { path: { $ref: item } } }
          - { id: a, action: lab:use, with: { password: { $ref: steps.login.output.0.text } } }
        """
    text = record_text(run(lab, body))
    assert notes.calls == ["hunter2"] and "hunter2" not in text and "plain words" in text


def test_environment_is_logged_by_name_only(fst):
    code = "import os; print(len(os.environ['KEY']))"
    result = fst.call("std:exec", {"argv": [sys.executable, "-c", code], "env": {"KEY": "hunter2"}})
    assert result.output["stdout"].strip() == "7"
    assert fst.events(result, "step.started")[0]["input"]["env"] == {"KEY": MASK}
    assert "hunter2" not in record_text(result)


def test_hundreds_of_secrets_are_all_masked_while_more_are_added():
    masker = Masker()
    for number in range(300):
        masker.add(f"令牌/{number}\udc80.")
        text = f"a 令牌/{number // 2}\udc80. b 令牌/{number}\udc80. c 令牌\\/{number // 3}\udc80\\."
        assert masker.text(text) == "a *** b *** c ***"


OWN_SECRETS = """
    import attrs
    from fishtools_sdk import Plugin, Secret, Step

    IN_MODULE = Secret("hush-" + "module")

    @attrs.frozen
    class Settings:
        made: Secret = attrs.field(factory=lambda: "hush-" + "factory")
        plain: Secret | None = "hush-" + "setting"

    plugin = Plugin("own", config=Settings)

    @plugin.action
    async def tell(config: Settings, step: Step, token: Secret = "hush-" + "input") -> dict[str, str]:
        return {"all": f"{IN_MODULE} {config.made} {config.plain} {token}"}
    """
PLAIN_SUBPROCESS = """
    import subprocess, sys
    from fishtools_sdk import Plugin, Secret

    plugin = Plugin("plain")

    @plugin.action
    def echo(token: Secret | None = None) -> None:
        code = "import sys; print('out', sys.argv[1], flush=True); sys.stderr.write('err ' + sys.argv[1])"
        subprocess.run([sys.executable, "-c", code, token or Secret("hush-late")])
    """


def test_secrets_in_a_plugin_s_module_and_defaults_are_masked(fst):
    fst.add(fst.write("own.py", OWN_SECRETS))
    result = fst.call("own:tell")
    assert result.output == {"all": "hush-module hush-factory hush-setting hush-input"}
    assert result.record["output"] == {"all": "*** *** *** ***"}


@pytest.mark.parametrize("given", [("-i", "token=hush-given"), ()])
def test_process_that_a_plugin_starts_by_itself_shows_no_secret(fst, given):
    fst.add(fst.write("plain.py", PLAIN_SUBPROCESS))
    done = fst_process("call", "plain:echo", *given, "--json", cwd=fst.root)
    assert json.loads(done.stdout)["status"] == "succeeded"
    assert "out ***" in done.stderr and "err ***" in done.stderr and "hush" not in done.stderr


def test_secret_that_was_taken_for_a_path_is_masked_in_the_error(fst):
    body = (
        SECRET_INPUT + "steps: [{ id: a, action: std:read_file, with: { path: { $ref: inputs.password } } }]"
    )
    assert "hunter" not in record_text(run(fst, body, {"password": "hunter//two/./x"}))


def test_login_in_a_url_is_masked_though_no_schema_marks_it(fst):
    result = fst.call("std:set", {"value": ["postgres://bob:hunter2@db/x", "http://db:80/a@b", "bob"]})
    assert result.record["output"] == {"value": ["postgres://***@db/x", "http://db:80/a@b", "bob"]}
    assert "hunter2" in result.output["value"][0] and "hunter2" not in record_text(result)

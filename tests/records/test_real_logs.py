"""Masking against what real programs write."""

import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psycopg
import pytest
from tests.servers.postgresql import Postgres, needs_postgres
from tests.servers.sshd import Sshd, needs_sshd
from tests.support.workflows import record_text, ref, run

from fishtools.records.masking import MASK, Masker, StreamMasker

COMMON = ["a", "1", "22", "test", "root", "admin", "pass", "key", "user", "postgres", "password", "123456"]
ABSENT = ["administrator", "Password123!", '{"user": "all", "port": 22}', "postgres://app:status@libc/amd64"]
pytestmark = [needs_postgres, needs_sshd]


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="module")
def log(postgres, tmp_path_factory):
    with suppress(psycopg.Error):
        psycopg.connect(host="127.0.0.1", port=postgres.port, user=postgres.user, password="wrong")
    with Sshd(tmp_path_factory.mktemp("sshd"), LogLevel="DEBUG2") as sshd:
        subprocess.run(["ssh-keyscan", "-p", str(sshd.port), "127.0.0.1"], capture_output=True, check=True)
    usage = subprocess.run([sys.executable, "-m", "pytest", "--help"], capture_output=True, text=True).stdout
    files = Path(__file__).with_name("dpkg-log.txt"), postgres.folder / "log", sshd.log
    return "".join(file.read_text() for file in files) + usage


def masked_by_lines(masker, log):
    stream = StreamMasker(masker)
    lines = [stream.feed(line)[0] for line in log.splitlines(keepends=True)]
    assert all(line.endswith("\n") for line in lines), "a whole line was held back"
    return "".join(lines)


def test_real_logs_stay_whole_when_they_hold_no_secret(log):
    masker = Masker()
    masker.add(ABSENT)
    assert masked_by_lines(masker, log) == masker.text(log) == log


@pytest.mark.parametrize("secret", COMMON)
def test_common_secret_takes_nothing_from_real_logs_but_the_word_itself(log, secret):
    masker, joins = Masker(), "[0-9]" if secret.isdigit() else "[A-Za-z]"
    masker.add(secret)
    expected = re.sub(f"(?:(?<!{joins})|(?<= -p))(?:{secret})+(?!{joins})", MASK, log)
    assert masked_by_lines(masker, log) == masker.text(log) == expected


def test_secret_that_postgresql_cuts_short_is_masked(fst, postgres):
    token = "xk3Jq9Lm2Zt7Vb4Nc8Rw1Yh6Pd5Sf0GaUe3Io9Tn2Mx7Qz4Bv8Kl1Cj6Hr5Ws0DyEp2u"
    postgres.rows("CREATE TABLE logins (value text CHECK (false))")
    fst.add("postgres", {"connections": {"default": postgres.connection}})
    insert = {"sql": "INSERT INTO logins VALUES (:value)", "params": {"value": ref("inputs.value")}}
    body = {
        "inputs": {"properties": {"value": {"type": "string", "writeOnly": True}}},
        "steps": [{"id": "insert", "action": "postgres:execute", "with": insert}],
    }
    text = record_text(run(fst, body, {"value": token}))
    assert "Failing row contains (***...)" in text and token[:8] not in text

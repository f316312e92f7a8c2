import asyncio
import base64
import gzip
import json
import socket
import ssl
import time
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest
from tests.servers.driving import command, failure, output, recorded, workflow
from tests.servers.listening import free_port
from tests.servers.site import certificate, curl, redirect, request

from fishtools_http.responses import require_success
from fishtools_sdk import ActionError


def test_values_stay_text_in_queries_and_bodies(fst, site):
    text = "a&b=c #中文+%"
    output(request(fst, f"{site.url}/x?sig=a%2fb&flag", query={"q": text, "n": ["1", "true"], "no": None}))
    output(request(fst, site.url, json={"q": text}))
    output(request(fst, site.url, form={"q": text}, method="put"))
    output(request(fst, site.url, text=text, headers={"X-Name": "中"}))
    get, as_json, as_form, as_text = site.seen
    assert get["path"].startswith("/x?sig=a%2fb&flag&")
    assert parse_qs(urlsplit(get["path"]).query) == {"sig": ["a/b"], "q": [text], "n": ["1", "true"]}
    assert (as_json["method"], json.loads(as_json["body"])) == ("POST", {"q": text})
    assert (as_form["method"], parse_qs(as_form["body"])) == ("PUT", {"q": [text]})
    assert (as_text["body"], as_text["x-name"].encode("latin-1").decode()) == (text, "中")
    assert len(site.peers) == 1


def test_unquoted_query_values_are_sent_as_typed(fst, site):
    fst.write(
        "inputs.yaml",
        f'{{ url: "{site.url}", query: {{ id: 007, version: [3.10], all: true }}, headers: {{ V: 3.10 }} }}',
    )
    assert command(fst, "call", "http:request", "--input", "inputs.yaml").returncode == 0
    assert site.seen[0]["path"] == "/?id=007&version=3.10&all=true"
    assert site.seen[0]["v"] == "3.10"


def test_bound_numbers_and_booleans_are_sent_as_text(fst, site):
    site.pages["/job"] = 200, {"Content-Type": "application/json"}, b'{"id": 7, "loss": 0.5, "done": true}'
    job = {"$ref": "steps.s0.output.body"}
    name = workflow(
        fst,
        {"action": "http:request", "with": {"url": f"{site.url}/job"}},
        {"action": "http:request", "with": {"url": site.url, "query": job, "form": job, "headers": job}},
    )
    output(fst.run(name))
    sent = site.seen[-1]
    assert sent["path"].removeprefix("/?") == sent["body"] == "id=7&loss=0.5&done=true"
    assert (sent["id"], sent["loss"], sent["done"]) == ("7", "0.5", "true")


def test_a_later_step_reads_the_answer_of_a_request_that_failed(fst, site):
    site.pages["/job"] = 409, {"Content-Type": "application/json"}, b'{"existing": "job-7"}'
    name = workflow(
        fst,
        {"action": "http:request", "allowFailure": True, "with": {"url": f"{site.url}/job"}},
        {
            "action": "http:request",
            "with": {"url": site.url, "text": {"$ref": "steps.s0.output.body.existing"}},
        },
    )
    output(fst.run(name))
    assert site.seen[-1]["body"] == "job-7"


@pytest.mark.parametrize(("action", "inputs"), [("http:request", {}), ("http:download", {"path": "file"})])
def test_retry_after_paces_a_steps_retry(fst, site, action, inputs):
    times = []

    def busy_at_first(_):
        times.append(time.monotonic())
        return (429, {"Retry-After": 1}, b"") if len(times) == 1 else (200, {}, b"ok")

    site.pages["/"] = busy_at_first
    output(
        fst.run(
            workflow(fst, {"action": action, "retry": {"attempts": 2}, "with": {"url": site.url, **inputs}})
        )
    )
    assert times[1] - times[0] >= 1


def test_the_body_follows_its_content_type(fst, site):
    site.pages["/json"] = 200, {"Content-Type": "application/problem+json"}, b'\xef\xbb\xbf{"a": [1]}'
    site.pages["/gbk"] = 200, {"Content-Type": "text/plain; charset=gbk"}, "中文".encode("gbk")
    site.pages["/nan"] = 200, {"Content-Type": "application/json"}, b"[NaN, -Infinity]"
    site.pages["/broken"] = 200, {"Content-Type": "application/json"}, b"[1,"
    assert output(request(fst, f"{site.url}/json"))["body"] == {"a": [1]}
    assert output(request(fst, f"{site.url}/json", parse="text"))["body"] == '{"a": [1]}'
    assert output(request(fst, f"{site.url}/gbk"))["body"] == "中文"
    assert output(request(fst, f"{site.url}/nan"))["body"] == ["NaN", "-Infinity"]
    assert "not valid JSON" in failure(request(fst, f"{site.url}/broken"))


def test_an_error_status_fails_unless_asked_for(fst, site):
    site.pages["/gone"] = 404, {}, b"No such job"
    result = request(fst, f"{site.url}/gone")
    assert failure(result) == f"GET {site.url}/gone answered 404 Not Found"
    assert result.error["details"] == {"status": 404, "body": "No such job"}
    assert output(request(fst, f"{site.url}/gone", check=False))["status"] == 404


def test_a_body_past_the_limit_is_refused(fst, site):
    site.pages["/big"] = 200, {"Content-Encoding": "gzip"}, gzip.compress(b"x" * 17 * 2**20, 1)
    assert "http:download" in failure(request(fst, f"{site.url}/big"))


def test_a_connection_adds_its_base_and_credentials_for_its_own_host_only(fst, site, serve):
    other = serve()
    api = {"base_url": f"{site.url}/v1/", "token": "hunter2\n", "secret_headers": {"X-Key": "hunter3"}}
    basic = {"base_url": f"{site.url}/hook", "user": "me", "password": "hunter4"}
    fst.configure("http", {"connections": {"api": api, "basic": basic}})
    result = request(fst, "/jobs?a=1", connection="api", headers={"X-Mine": "hunter5"})
    output(request(fst, "", connection="basic"))
    first, second = site.seen
    assert (first["path"], first["authorization"], first["x-key"]) == (
        "/v1/jobs?a=1",
        "Bearer hunter2",
        "hunter3",
    )
    assert (second["path"], base64.b64decode(second["authorization"][6:])) == ("/hook", b"me:hunter4")
    assert "hunter" not in recorded(result.run_dir)
    assert "not on the host" in failure(request(fst, other.url, connection="api"))
    assert other.seen == []


def test_no_credential_follows_a_redirect_to_another_host(fst, site, serve):
    other = serve()
    fst.configure("http", {"connections": {"default": {"token": "hunter2", "headers": {"X-Key": "hunter3"}}}})
    headers = {"Cookie": "id=hunter4", "Private-Token": "hunter5"}
    output(request(fst, redirect(site, "/same"), headers=headers))
    assert (site.seen[1]["path"], str(site.seen[1]).count("hunter")) == ("/same", 4)
    assert output(request(fst, redirect(site, redirect(other, "/on")), headers=headers))["body"] == "ok"
    assert "not sent on" in failure(
        request(fst, redirect(site, other.url, 307), json={"password": "hunter6"})
    )
    assert (len(other.seen), "hunter" in str(other.seen)) == (2, False)


def test_redirects_are_bounded_and_optional(fst, site):
    site.pages["/loop"] = 302, {"Location": "/loop"}, b""
    assert "more than 10 redirects" in failure(request(fst, f"{site.url}/loop"))
    assert output(request(fst, f"{site.url}/loop", follow_redirects=False, check=False))["status"] == 302
    output(request(fst, redirect(site, "/moved", 308), json=[1]))
    assert (site.seen[-1]["path"], site.seen[-1]["body"]) == ("/moved", "[1]")


def test_a_write_is_not_turned_into_a_read_by_a_redirect(fst, site):
    site.pages["/jobs"] = 302, {"Location": "/jobs/"}, b""
    for url, method in (
        (redirect(site, "/moved", 301), "POST"),
        (redirect(site, "/moved"), "PUT"),
        (f"{site.url}/jobs", "POST"),
    ):
        assert "turn it into a GET" in failure(request(fst, url, method=method, json=[1]))
    assert "GET" not in [seen["method"] for seen in site.seen]
    for status in (302, 303):
        assert output(request(fst, redirect(site, "/result", status), json=[1]))["body"] == "ok"


def test_a_cookie_is_neither_kept_nor_recorded(fst, site):
    site.pages["/login"] = 200, {"Set-Cookie": "session=hunter2; Path=/"}, b""
    result = request(fst, f"{site.url}/login")
    assert output(result)["headers"]["set-cookie"].startswith("session=hunter2")
    output(request(fst, site.url))
    assert "hunter2" not in recorded(result.run_dir) + str(site.seen)


def test_certificates_are_verified(fst, serve, site, tmp_path):
    authority, context = certificate(tmp_path, "right")
    misnamed_authority, misnamed_context = certificate(tmp_path, "misnamed", "DNS:elsewhere.invalid")
    secure, misnamed = serve(context), serve(misnamed_context)
    connections = {
        "trusting": {"ca_file": authority},
        "misnamed": {"ca_file": misnamed_authority},
        "careless": {"verify": False},
        "broken": {"ca_file": "missing.pem"},
    }
    fst.configure("http", {"connections": connections})
    assert "certificate is not trusted" in failure(request(fst, secure.url))
    assert "mismatch" in failure(request(fst, misnamed.url, connection="misnamed"))
    assert "missing.pem" in failure(request(fst, secure.url, connection="broken"))
    assert secure.seen == misnamed.seen == []
    output(request(fst, secure.url, connection="trusting"))
    output(request(fst, secure.url, connection="careless"))
    assert "not encrypted" in failure(request(fst, redirect(secure, site.url), connection="trusting"))


def test_a_client_certificate_is_presented(fst, serve, tmp_path):
    authority, context = certificate(tmp_path, "server")
    mine, _ = certificate(tmp_path, "client")
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_verify_locations(mine)
    known = {"ca_file": authority, "client_cert": mine, "client_key": f"{mine}.key"}
    fst.configure("http", {"connections": {"default": {"ca_file": authority}, "known": known}})
    url = serve(context).url
    assert url in failure(request(fst, url))
    output(request(fst, url, connection="known"))


def test_a_refused_connection_exits_1_and_the_next_use_reconnects(fst, serve):
    port = free_port()
    fst.configure("http", {"connections": {"default": {"base_url": f"http://me:hunter2@127.0.0.1:{port}"}}})
    ended = command(fst, "call", "http:request", "-i", "url=/", "-v")
    assert (ended.returncode, "Connection refused" in ended.stderr) == (1, True), ended.stderr
    [run_dir] = (fst.root / ".fishtools/runs").glob("*/")
    assert "hunter2" not in ended.stderr + recorded(run_dir)
    failure(request(fst, "/"))
    serve(port=port)
    output(request(fst, "/"))


def test_a_silent_server_times_out(fst, site):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        assert "timed out after 0.2 s" in failure(request(fst, url, timeout=0.2))


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"url": "jobs"}, "must start with http"),
        ({"url": "http://127.0.0.1:port/"}, "port"),
        ({"url": "http://127.0.0.1:99999/"}, "over 65535"),
        ({"headers": {"X-Key": "hunter2\r\nX-More: 1"}}, "line break"),
        ({"headers": {"X Key": "hunter2"}}, "not a valid header name"),
        ({"json": 1, "text": ""}, "one body"),
        ({"query": {"a": [{"b": 1}]}}, "query"),
        ({"text": "\udce9"}, "cannot be sent"),
    ],
)
def test_a_request_that_cannot_be_sent_says_why(fst, site, inputs, message):
    fst.write("inputs.json", json.dumps({"url": site.url} | inputs))
    ended = command(fst, "call", "http:request", "--input", "inputs.json")
    assert (ended.returncode in (1, 2), message in " ".join(ended.stderr.split())) == (True, True), (
        ended.stderr
    )
    assert (site.seen, "hunter2" in ended.stderr) == ([], False)


def test_a_redirect_that_sets_a_cookie_gets_it_back_as_from_curl(fst, nginx):
    site = nginx("""location = /gate {
        if ($cookie_pass = "") { add_header Set-Cookie "pass=hunter2-pass; Path=/"; return 302 /gate; }
        return 200 $http_cookie;
    }""")
    expected = curl("--location", "--cookie", "", f"{site.url}/gate").stdout.decode()
    result = request(fst, f"{site.url}/gate")
    assert output(result)["body"] == expected == "pass=hunter2-pass"
    assert "hunter2" not in recorded(result.run_dir)
    assert output(request(fst, f"{site.url}/gate", follow_redirects=False, check=False))["status"] == 302


def test_a_redirects_cookie_replaces_the_given_one_and_keeps_to_its_path_and_host(fst, site):
    site.pages["/login"] = 302, {"Location": "/home", "Set-Cookie": "id=new"}, b""
    site.pages["/narrow"] = 302, {"Location": "/home", "Set-Cookie": "id=new; Path=/narrow"}, b""
    site.pages["/away"] = 302, {"Location": "http://sub.example.test/", "Set-Cookie": "id=new"}, b""
    output(request(fst, f"{site.url}/login", headers={"Cookie": "id=old; theme=dark"}))
    assert site.seen[-1]["cookie"] == "id=new; theme=dark"
    output(request(fst, f"{site.url}/narrow"))
    assert "cookie" not in site.seen[-1]
    # As the proxy, the site answers for every name.
    fst.configure("http", {"connections": {"default": {"proxy": site.url}}})
    output(request(fst, "http://example.test/away", headers={"Cookie": "theme=dark"}))
    assert (site.seen[-1]["host"], "cookie" in site.seen[-1]) == ("sub.example.test", False)


@pytest.mark.parametrize("trusted", ["root", "middle"])
def test_an_authority_made_by_plain_openssl_is_trusted_as_by_curl(fst, serve, tmp_path, trusted):
    root, _ = certificate(tmp_path, "root")
    certificate(tmp_path, "middle", issuer=root)
    _, context = certificate(tmp_path, "leaf", issuer=root if trusted == "root" else f"{tmp_path}/middle.pem")
    authority, url = f"{tmp_path}/{trusted}.pem", serve(context).url
    fst.configure("http", {"connections": {"default": {"ca_file": authority}}})
    assert output(request(fst, url))["body"] == curl("--cacert", authority, url).stdout.decode() == "ok"


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": "120"}, 120),
        ({"Retry-After": "Mon, 01 Jan 2001 00:01:30 GMT", "Date": "Mon, 01 Jan 2001 00:00:00 GMT"}, 90),
        ({"Retry-After": "Mon Jan  1 00:00:00 2001"}, 0),
        ({"Retry-After": "soon"}, None),
        ({"Retry-After": "-1"}, None),
    ],
)
def test_retry_after_is_seconds_or_a_date_by_the_servers_clock(headers, seconds):
    asked = httpx.Request("GET", "http://127.0.0.1/")
    answer = httpx.Response(429, headers=headers, request=asked, stream=httpx.ByteStream(b""))
    with pytest.raises(ActionError) as raised:
        asyncio.run(require_success(answer))
    assert raised.value.retry_after == seconds

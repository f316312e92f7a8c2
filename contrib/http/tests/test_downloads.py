import gzip
import hashlib
import os
import random
import re
import socket
import time
from contextlib import suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer

import pytest
from tests.servers.driving import failure, interfere, output, workflow
from tests.servers.site import redirect, serving

OLD = random.Random(1).randbytes(300_000)
# It differs only at its ends, so that only the server's word for the version can tell a join.
NEW = b"new" + OLD[3:-3] + b"new"
OTHER = random.Random(2).randbytes(len(OLD))


class CuttingRelay(StreamRequestHandler):
    """Passes one request on to nginx, and at most the next of `allowances` bytes back."""

    def handle(self):
        relay = self.server
        head = b"".join(iter(lambda: self.rfile.readline().removeprefix(b"\r\n"), b""))
        relay.starts.append(int(match[1]) if (match := re.search(rb"range: bytes=(\d+)-", head)) else 0)
        with socket.create_connection(("127.0.0.1", relay.nginx_port)) as upstream, suppress(OSError):
            upstream.sendall(head + b"Connection: close\r\n\r\n")
            answer = upstream.makefile("rb").read()
            allowance = relay.allowances.pop(0) if relay.allowances else None
            relay.after_answer()
            self.wfile.write(answer[:allowance])


@pytest.fixture
def relay(nginx, servers):
    """nginx, behind a network that breaks."""
    site = nginx()
    relay = servers.enter_context(serving(ThreadingTCPServer(("127.0.0.1", 0), CuttingRelay)))
    relay.url = f"http://127.0.0.1:{relay.server_address[1]}/file"
    relay.nginx_port, relay.allowances, relay.starts, relay.after_answer = site.port, [], [], lambda: None

    def publish(content, modified):
        (site.root / "file").write_bytes(content)
        os.utime(site.root / "file", (modified, modified))

    relay.publish = publish
    publish(OLD, 1000)
    return relay


def download(fst, url, **inputs):
    return fst.call("http:download", {"url": url, "path": "out/file", **inputs})


def saved(fst, result):
    """The file's bytes, which the output must describe, with nothing left beside it."""
    summary = output(result)
    content = (fst.root / "out/file").read_bytes()
    assert (summary["bytes"], summary["sha256"]) == (len(content), hashlib.sha256(content).hexdigest())
    assert os.listdir(fst.root / "out") == ["file"]
    return content


def cut_then_ranges(first, headers, later, later_headers, most=None):
    """A page that is cut once, and then answers any range, whatever If-Range says."""
    answers = [(200, {"Content-Length": len(first), "Connection": "close", **headers}, first[:100_000])]

    def page(asked):
        if answers:
            return answers.pop()
        if "range" not in asked:
            return 200, later_headers, later
        start = int(asked["range"].removeprefix("bytes=").removesuffix("-"))
        piece = later[start:][:most]
        span = f"bytes {start}-{start + len(piece) - 1}/{len(later)}"
        return 206, {"Content-Range": span, **later_headers}, piece

    return page


def test_a_download_has_the_servers_exact_bytes(fst, site):
    content = gzip.compress(b"data")
    site.pages["/a.gz"] = 200, {"Content-Encoding": "gzip"}, content
    digest = hashlib.sha256(content).hexdigest()
    result = fst.call(
        "http:download", {"url": redirect(site, "/a.gz"), "path": "new/a.gz", "sha256": digest.upper()}
    )
    assert output(result) == {"path": str(fst.root / "new/a.gz"), "bytes": len(content), "sha256": digest}
    assert (fst.root / "new/a.gz").read_bytes() == content
    assert site.seen[-1]["accept-encoding"] == "identity"


@pytest.mark.parametrize(
    ("page", "inputs", "message"),
    [
        ((200, {"Content-Length": 100, "Connection": "close"}, b"half"), {}, "complete message body"),
        ((200, {"Content-Length": 100}, b"half"), {"timeout": 0.2}, "timed out"),
        ((500, {}, b"error page"), {}, "500"),
        ((200, {}, b"other"), {"sha256": "0" * 64}, "SHA-256"),
    ],
)
def test_a_failed_download_leaves_the_old_file(fst, site, page, inputs, message):
    site.pages["/a"] = page
    path = fst.write("out/a", "old")
    assert message in failure(fst.call("http:download", {"url": f"{site.url}/a", "path": "out/a", **inputs}))
    assert (os.listdir(path.parent), path.read_text()) == (["a"], "old")


def test_a_cancelled_download_leaves_nothing(fst, site):
    site.pages["/a"] = 200, {"Content-Length": 100}, b"half"
    name = workflow(fst, {"action": "http:download", "with": {"url": f"{site.url}/a", "path": "out/a"}})
    assert (
        interfere(fst, name, lambda: any(fst.root.glob("out/.*")), lambda run: run.cancel()).status
        == "cancelled"
    )
    assert os.listdir(fst.root / "out") == []


@pytest.mark.parametrize(("status", "body"), [(202, b"being made"), (204, b""), (206, b"half")])
def test_an_answer_that_is_not_the_file_replaces_nothing(fst, site, status, body):
    site.pages["/file"] = status, {}, body
    old = fst.write("file", "old")
    assert str(status) in failure(fst.call("http:download", {"url": f"{site.url}/file", "path": "file"}))
    assert old.read_text() == "old"


def test_a_cut_download_continues_for_as_long_as_it_gains(fst, relay):
    relay.allowances = [50_000] * 10
    assert saved(fst, download(fst, relay.url)) == OLD
    assert len(relay.starts) == 7
    assert relay.starts == sorted(set(relay.starts))


def test_a_download_that_failed_continues_in_the_next_run(fst, relay):
    old = fst.write("out/file", "old")
    relay.allowances = [200_000, 0]
    assert "The next try continues from the 199," in failure(download(fst, relay.url))
    assert old.read_text() == "old"
    assert saved(fst, download(fst, relay.url)) == OLD
    assert relay.starts[-1] > 190_000


def test_a_cancelled_download_continues_in_the_next_run(fst, site):
    site.pages["/a"] = 200, {"Content-Length": len(OLD), "ETag": '"1"'}, OLD[:-1]
    name = workflow(fst, {"action": "http:download", "with": {"url": f"{site.url}/a", "path": "out/file"}})

    def has_begun():
        return any(draft.stat().st_size > 90_000 for draft in fst.root.glob("out/.*/*"))

    assert interfere(fst, name, has_begun, lambda run: run.cancel()).status == "cancelled"
    # The next whole answer has other bytes, which shows that the kept ones are used.
    site.pages["/a"] = cut_then_ranges(OTHER, {"ETag": '"1"'}, OLD, {"ETag": '"1"'})
    assert saved(fst, download(fst, f"{site.url}/a")) == OLD
    assert len(site.seen) == 3 and "range" in site.seen[-1]


def test_a_file_that_changed_between_runs_starts_over(fst, relay):
    relay.allowances = [200_000, 0]
    failure(download(fst, relay.url))
    relay.publish(NEW, 2000)
    assert saved(fst, download(fst, relay.url)) == NEW


@pytest.mark.parametrize(
    ("before", "content", "after"),
    [(1000, NEW, 2000), (1000, OTHER, 1000), (time.time() + 3600, NEW, time.time() + 3600)],
    ids=["later", "with-its-date-kept", "within-the-second-of-its-date"],
)
def test_a_file_that_changes_during_the_cut_starts_over(fst, relay, before, content, after):
    relay.publish(OLD, before)
    relay.allowances, relay.after_answer = [100_000], lambda: relay.publish(content, after)
    assert saved(fst, download(fst, relay.url)) == content


@pytest.mark.parametrize(
    ("headers", "later_headers"),
    [
        ({"ETag": '"1"'}, {"ETag": '"2"'}),
        ({"ETag": '"1"'}, {}),
        ({"ETag": 'W/"1"'}, {"ETag": 'W/"1"'}),
        (
            {"Last-Modified": "Mon, 01 Jan 2001 00:00:00 GMT"},
            {"Last-Modified": "Tue, 02 Jan 2001 00:00:00 GMT"},
        ),
        ({}, {}),
    ],
)
def test_two_versions_are_not_joined_by_a_server_that_ignores_if_range(fst, site, headers, later_headers):
    site.pages["/a"] = cut_then_ranges(OLD, headers, NEW, later_headers)
    assert saved(fst, download(fst, f"{site.url}/a")) == NEW


@pytest.mark.parametrize("first", [OLD, NEW], ids=["changed", "unchanged"])
def test_a_digest_lets_a_download_continue_from_any_server(fst, site, first):
    site.pages["/a"] = cut_then_ranges(first, {}, NEW, {})
    assert saved(fst, download(fst, f"{site.url}/a", sha256=hashlib.sha256(NEW).hexdigest())) == NEW
    assert ["range" in seen for seen in site.seen] == [False, True] + [False] * (first == OLD)


def test_a_download_continues_through_a_redirect_and_in_short_ranges(fst, site, serve):
    store = serve()
    store.pages["/a"] = cut_then_ranges(OLD, {"ETag": '"1"'}, OLD, {"ETag": '"1"'}, most=80_000)
    assert saved(fst, download(fst, redirect(site, f"{store.url}/a"))) == OLD
    assert [seen.get("if-range") for seen in store.seen] == [None, '"1"', '"1"', '"1"']


def test_a_download_starts_three_times_at_most(fst, site):
    site.pages["/a"] = 200, {"Content-Length": 100, "Connection": "close", "ETag": '"1"'}, b"half"
    assert "complete message body" in failure(download(fst, f"{site.url}/a"))
    assert len(site.seen) == 3


def test_a_range_that_was_asked_for_is_saved_alone(fst, relay):
    assert saved(fst, download(fst, relay.url, headers={"Range": "bytes=10-19"})) == OLD[10:20]


def test_a_download_into_a_folder_is_named_after_the_url_that_was_asked_for(fst, site):
    site.pages["/files/my%20data.csv"] = 302, {"Location": "/other-name"}, b""
    for path in ("out/", "out"):
        result = download(fst, f"{site.url}/files/my%20data.csv?from=a/b#c", path=path)
        assert output(result)["path"] == str(fst.root / "out/my data.csv")
    for nameless in ("", "/files/", "/..%2Fescape", "/%2E%2E", "/a%5Cb"):
        assert "ends in no file name" in failure(download(fst, site.url + nameless, path="out/"))
    assert os.listdir(fst.root / "out") == ["my data.csv"]

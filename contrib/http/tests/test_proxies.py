import socket
import subprocess

import httpx
import pytest
from tests.servers.driving import failure, output, recorded
from tests.servers.listening import free_port, wait_until
from tests.servers.site import accepts, certificate, curl, request
from tests.servers.sshd import Sshd, needs_sshd

from fishtools_http.proxies import is_exempt

HOSTS = ("127.0.0.1", "10.1.2.3", "[::1]", "[fd00::5]", "a.test", "B.a.test.", "ba.test", "localhost")


@pytest.mark.parametrize(
    "no_proxy",
    [
        "*",
        "127.0.0.0/8",
        "10.1.2.9/24, 127.0.0.2",
        "10.1.2.4/30,10.0.0.0/33,2.3",
        "::1",
        "fd00::5,fe80::/16",
        "a.test",
        ".A.test.",
        "*.a.test",
        " localhost ,, b.a.test",
        "<local>,.,a.test/8,[,:",
    ],
)
def test_no_proxy_exempts_the_hosts_that_curl_exempts(serve, monkeypatch, no_proxy):
    site, proxy = serve(), serve()
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("NO_PROXY", no_proxy)
    for host in HOSTS:
        # Whichever way curl goes, it stays on 127.0.0.1.
        route = ["--connect-to", f"::127.0.0.1:{site.server_port}"]
        reached = curl(*route, "--write-out", " %{remote_port}", f"http://{host}/").stdout.split()[-1]
        assert int(reached) in (site.server_port, proxy.server_port)
        assert is_exempt(httpx.URL(f"http://{host}/"), no_proxy) == (int(reached) == site.server_port), host


@pytest.mark.parametrize(
    ("entry", "exempt", "other"),
    [
        # curl's manual has IPv6 ranges, but Debian 12's curl compares these addresses as text.
        ("fd00::/8", "http://[fd12::5]", "http://[fe00::5]"),
        ("fd00:0::5", "http://[fd00::5]", "http://[fd00::6]"),
        ("[::1]", "http://[::1]:81", "http://[::2]"),
        ("[::1]:81", "http://[::1]:81", "http://[::1]"),
        ("a.test:443", "https://a.test", "http://a.test"),
        ("https://a.test", "https://a.test", "http://a.test"),
    ],
)
def test_no_proxy_may_have_an_ipv6_range_brackets_a_port_or_a_scheme(entry, exempt, other):
    assert (is_exempt(httpx.URL(exempt), entry), is_exempt(httpx.URL(other), entry)) == (True, False)


@pytest.mark.parametrize(
    ("variables", "proxied"),
    [
        ({"NO_PROXY": "fd00::/8,[::1]"}, False),
        ({"ALL_PROXY": "socks4://127.0.0.1:{port}", "NO_PROXY": "127.0.0.0/8"}, False),
        ({"HTTPS_PROXY": "http://[broken"}, False),
        ({"http_proxy": "127.0.0.1:{port}", "ALL_PROXY": "socks5://[broken", "NO_PROXY": "fd00::/8"}, True),
        ({"ALL_PROXY": "http://127.0.0.1:{port}", "no_proxy": "a.test", "NO_PROXY": "*"}, True),
    ],
)
def test_the_variables_choose_the_route_as_for_curl(fst, serve, monkeypatch, variables, proxied):
    site, proxy = serve(), serve()
    for name, value in variables.items():
        monkeypatch.setenv(name, value.format(port=proxy.server_port))
    output(request(fst, site.url))
    curl(site.url)
    assert (len(proxy.seen), len(site.seen)) == ((2, 0) if proxied else (0, 2))


def test_each_redirect_chooses_its_own_route(fst, serve, monkeypatch):
    site, proxy = serve(), serve()
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    monkeypatch.setenv("NO_PROXY", f"127.0.0.1:{site.server_port}")
    behind = f"http://127.0.0.1:{free_port()}/behind"
    site.pages["/"] = 302, {"Location": behind}, b""
    output(request(fst, site.url))
    assert [seen["path"] for seen in proxy.seen] == [behind]


def test_a_connections_own_proxy_is_always_used(fst, site, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "*")
    fst.configure("http", {"connections": {"default": {"proxy": site.url}}})
    url = f"http://127.0.0.1:{free_port()}/behind"
    output(request(fst, url))
    assert site.seen[0]["path"] == url


def test_an_https_proxy_may_have_a_private_authority(fst, serve, monkeypatch, tmp_path):
    authority, _ = certificate(tmp_path, "root")
    proxy = serve(certificate(tmp_path, "proxy", issuer=authority)[1])
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    monkeypatch.setenv("SSL_CERT_FILE", authority)
    assert output(request(fst, f"http://127.0.0.1:{free_port()}/"))["body"] == "ok"


@needs_sshd
def test_a_socks_proxy_made_by_ssh_is_used(fst, site, monkeypatch, tmp_path):
    port = free_port()
    monkeypatch.setenv("ALL_PROXY", f"socks5h://127.0.0.1:{port}")
    assert "(through ALL_PROXY) failed: Connection refused" in failure(request(fst, site.url))
    with Sshd(tmp_path / "sshd") as bastion:
        config = fst.write("ssh_config", bastion.config_block("bastion"))
        with subprocess.Popen(["ssh", "-F", config, "-N", "-D", f"127.0.0.1:{port}", "bastion"]) as tunnel:
            try:
                wait_until(lambda: accepts(port))
                assert output(request(fst, site.url))["body"] == "ok"
                assert "SOCKS" in failure(request(fst, f"http://127.0.0.1:{free_port()}"))
            finally:
                tunnel.kill()


def test_a_silent_socks_proxy_times_out(fst, site, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{silent.getsockname()[1]}")
        assert "timed out after 0.2 s" in failure(request(fst, site.url, timeout=0.2))


@pytest.mark.parametrize("address", ["socks4://me:hunter2@127.0.0.1:1", "http://me:hunter2@127.0.0.1:port"])
def test_a_proxy_that_cannot_be_used_is_named_and_not_bypassed(fst, site, monkeypatch, address):
    monkeypatch.setenv("ALL_PROXY", address)
    result = request(fst, site.url)
    assert "(through ALL_PROXY) failed: the proxy is no http://" in failure(result)
    assert (site.seen, "hunter2" in recorded(result.run_dir)) == ([], False)

"""Where packages come from, given the settings that the user has for uv and for pip."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from tests.servers.index import private_authority, serving_index
from tests.support.cli import FST
from tests.support.wheels import library_wheel, plugin_wheel

from fishtools import Refused
from fishtools.install.bundle import file_hash
from fishtools.pack.libraries import Wheels
from fishtools.pack.pins import PinnedLibrary
from fishtools.pack.targets import WINDOWS

UV_USER, UV_SYSTEM = "user/uv/uv.toml", "system/uv/uv.toml"
# Stronger than any pip.conf that this machine has.
PIP = "pip.conf"
ONLINE = {"offline": False, "find_links": []}
CERTIFICATE_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")

needs_openssl = pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")


@pytest.fixture
def configure(tmp_path, monkeypatch):
    """Writes settings, by the name of a file or a variable, for a user who has none yet."""
    for name in [name for name in os.environ if name.startswith(("UV_", "PIP_"))]:
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("UV_CACHE_DIR", "uv-cache")
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "user"))
    monkeypatch.setenv("XDG_CONFIG_DIRS", str(tmp_path / "system"))

    def write(settings, **servers):
        for name, text in settings.items():
            text = text.format(**{key: server.url for key, server in servers.items()})
            if name.isupper():
                monkeypatch.setenv(name, text)
                continue
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
            if name == PIP:
                monkeypatch.setenv("PIP_CONFIG_FILE", PIP)

    return write


def stock(folder, version):
    plugin_wheel(folder / "fst-boat", "boat", version, requires=["tide[high]"], library="tide")
    library_wheel(folder / "tide", "tide", version, ["moon"])
    library_wheel(folder / "moon", "moon", version)
    return folder


@pytest.fixture
def serve(tmp_path):
    with contextlib.ExitStack() as stack:
        yield lambda version, **options: stack.enter_context(
            serving_index(stock(tmp_path / version, version), **options)
        )


@pytest.fixture
def private(serve):
    return serve("1.0")


@pytest.fixture
def stranger(serve):
    """It has higher versions of the same names."""
    return serve("9.0")


def default_index(server):
    return f'[[index]]\nname = "main"\nurl = "{{{server}}}"\ndefault = true\n'


SETUPS = {
    "UV_CONFIG_FILE": {
        "UV_CONFIG_FILE": "a.toml",
        "a.toml": default_index("private"),
        UV_USER: default_index("stranger"),
    },
    "user over system": {UV_USER: default_index("private"), UV_SYSTEM: default_index("stranger")},
    "system": {UV_SYSTEM: 'index-url = "{private}"'},
    "pip table": {UV_USER: 'index-url = "{stranger}"\n[pip]\nindex-url = "{private}"'},
    "variable over file": {"UV_DEFAULT_INDEX": "{private}", UV_USER: default_index("stranger")},
    "UV_INDEX": {"UV_INDEX": "corp={private}", "PIP_INDEX_URL": "{stranger}"},
    "UV_NO_CONFIG": {"UV_NO_CONFIG": "1", UV_USER: default_index("stranger"), "PIP_INDEX_URL": "{private}"},
    "relative path": {UV_USER: default_index("private").replace("{private}", "../../disk")},
    "uv over pip": {UV_USER: default_index("private"), "PIP_EXTRA_INDEX_URL": "{stranger}"},
    "PIP_INDEX_URL": {"PIP_INDEX_URL": "{private}", PIP: "[global]\nindex-url = {stranger}"},
    "pip.conf": {PIP: "[install]\nindex_url = {private}\n[global]\nindex-url = {stranger}"},
    "pip's user file": {
        "PIP_CONFIG_FILE": "",
        "user/pip/pip.conf": "[global]\nindex-url = {private}",
        "system/pip/pip.conf": "[global]\nindex-url = {stranger}",
    },
    "pip's extra index": {PIP: "[global]\nindex-url = {stranger}\nextra-index-url =\n  {private}"},
    "pip's missing folders": {
        PIP: "[global]\nindex-url = {private}\nfind-links = /missing\nextra-index-url = file:///missing/simple"
    },
    "pip's no-index": {
        PIP: "[global]\nindex-url = {stranger}\nno-index = yes\nfind-links = 1.0/fst-boat 1.0/tide 1.0/moon"
    },
}


def index_on_disk(folder):
    for project in folder.iterdir():
        links = [
            f'<a href="{wheel.name}#sha256={file_hash(wheel)}">{wheel.name}</a>'
            for wheel in project.iterdir()
        ]
        (project / "index.html").write_text("\n".join(links))
    return folder


@pytest.mark.parametrize("settings", SETUPS.values(), ids=SETUPS)
def test_packages_come_from_the_index_that_the_user_has_set(
    bench, configure, private, stranger, tmp_path, settings
):
    index_on_disk(stock(tmp_path / "disk", "1.0"))
    configure(settings, private=private, stranger=stranger)
    bench.install("fst-boat", **ONLINE)
    assert bench.versions("boat") == ("1.0", "1.0")
    assert not stranger.asked


@pytest.mark.parametrize("setup", ["UV_CONFIG_FILE", "pip.conf"])
def test_sync_and_pack_use_that_index_too(bench, configure, private, stranger, clone, tmp_path, setup):
    configure(SETUPS[setup], private=private, stranger=stranger)
    bench.install("fst-boat", **ONLINE)
    shutil.rmtree("uv-cache")
    fresh = clone()
    fresh.sync(locked=True, **ONLINE)
    assert fresh.versions("boat") == ("1.0", "1.0")
    library = PinnedLibrary("sun", "1.0", (file_hash(library_wheel(private.folder / "sun", "sun", "1.0")),))
    catalog = fresh.ask(lambda app: app.runtime.read_plugins().catalog)
    Wheels(catalog).prepare(library, WINDOWS, tmp_path / "part")
    assert (tmp_path / "part/app/sun/late.py").exists() and not stranger.asked


@pytest.mark.parametrize(
    "settings",
    [
        {"UV_CONFIG_FILE": "a.toml", "a.toml": '[[index]]\nurl = "{stranger}"'},
        {"UV_INDEX": "{stranger}"},
        {"PIP_INDEX_URL": "{stranger}"},
        {"PIP_NO_INDEX": "1"},
        {UV_USER: "no-index = true"},
    ],
)
def test_find_links_wins_over_every_setting(bench, configure, private, stranger, settings):
    configure(settings, stranger=stranger)
    bench.install("fst-boat", offline=False, find_links=list(private.folder.iterdir()))
    assert bench.versions("boat") == ("1.0", "1.0") and not stranger.asked


@pytest.mark.parametrize("settings", [default_index("stranger"), "no-index = true"])
def test_index_url_wins_over_the_settings(bench, configure, private, stranger, settings):
    configure({UV_USER: settings, "PIP_EXTRA_INDEX_URL": "{stranger}"}, stranger=stranger)
    bench.install("fst-boat", index_url=private.url, **ONLINE)
    assert bench.versions("boat") == ("1.0", "1.0") and not stranger.asked


def test_pips_extra_index_on_disk_supplies_what_the_main_one_lacks_and_no_older_version(
    bench, configure, private, tmp_path
):
    cache = index_on_disk(stock(tmp_path / "cache", "0.5"))
    shutil.rmtree(private.folder / "moon")
    configure({"PIP_INDEX_URL": private.url, "PIP_EXTRA_INDEX_URL": cache.as_uri()})
    bench.install("fst-boat", **ONLINE)
    assert bench.locked_libraries == {"tide": "1.0", "moon": "0.5"}


def test_higher_version_on_pips_extra_index_on_disk_wins_and_is_locked_with_its_hash(
    bench, configure, private, clone, tmp_path
):
    disk = index_on_disk(stock(tmp_path / "disk", "2.0"))
    configure({"PIP_INDEX_URL": private.url, "PIP_EXTRA_INDEX_URL": disk.as_uri()})
    bench.install("fst-boat", **ONLINE)
    assert bench.versions("boat") == ("2.0", "2.0")
    assert file_hash(next(disk.glob("moon/*.whl"))) in str(bench.lock)
    fresh = clone()
    fresh.sync(locked=True, **ONLINE)
    assert fresh.versions("boat") == ("2.0", "2.0")


@pytest.mark.parametrize("source", ["find-links", "extra index", "uv's index"])
def test_extra_index_on_disk_lets_no_stranger_outbid_a_private_source(
    bench, configure, private, stranger, tmp_path, source
):
    disk = index_on_disk(stock(tmp_path / "disk", "0.5")).as_uri()
    extras = f"{disk} {private.url}" if source == "extra index" else disk
    configure({"PIP_INDEX_URL": stranger.url, "PIP_EXTRA_INDEX_URL": extras})
    configure({"UV_INDEX": private.url} if source == "uv's index" else {})
    folders = list(private.folder.iterdir()) if source == "find-links" else []
    bench.install("fst-boat", offline=False, find_links=folders)
    assert bench.versions("boat") == ("1.0", "1.0") and not stranger.asked


def test_wrong_password_is_an_error_and_no_reason_to_try_the_next_index(bench, configure, serve, stranger):
    guarded = serve("1.0", login="me:p@ss%word").url
    configure({"PIP_INDEX_URL": stranger.url, "PIP_EXTRA_INDEX_URL": guarded.replace("//", "//me:hunter2@")})
    with pytest.raises(Refused, match="401") as refusal:
        bench.install("fst-boat", **ONLINE)
    assert "hunter2" not in str(refusal.value) and not stranger.asked
    configure({"PIP_EXTRA_INDEX_URL": guarded.replace("//", "//me:p%40ss%25word@")})
    bench.install("fst-boat", **ONLINE)
    assert bench.versions("boat") == ("1.0", "1.0")


@pytest.mark.parametrize(
    "settings",
    [
        {UV_USER: "[pip]\nno-annotate = true"},
        {UV_USER: '[pip]\nannotation-style = "line"\nno-strip-extras = true\nemit-index-annotation = true'},
        {UV_USER: '[pip]\nno-emit-package = ["moon"]\nno-deps = true\nprefix = "elsewhere"'},
        {
            UV_USER: 'upgrade = true\ncompile-bytecode = true\nexclude-dependencies = ["moon"]\nnative-tls = true'
        },
        {
            "UV_WORKING_DIR": "/",
            "UV_REQUIRE_HASHES": "1",
            "UV_COMPILE_BYTECODE": "1",
            "UV_MANAGED_PYTHON": "1",
        },
    ],
)
def test_settings_for_the_users_own_environments_leave_the_lock_alone(
    open_bench, configure, private, settings
):
    raft = plugin_wheel(private.folder, "raft", requires=["tide"])

    def lock_of(name):
        bench = open_bench(name)
        bench.install("fst-boat", index_url=private.url, **ONLINE)
        newer = library_wheel(private.folder / "moon", "moon", "2.0")
        bench.install(raft, index_url=private.url, **ONLINE)
        newer.unlink()
        assert not bench.installed("moon/__pycache__")
        return bench.lock

    plain = lock_of("plain")
    assert [(item["name"], item["version"], item.get("needs")) for item in plain["libraries"]] == [
        ("moon", "1.0", None),
        ("tide", "1.0", ["moon"]),
    ]
    configure(settings)
    assert lock_of("configured") == plain


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"UV_CONFIG_FILE": "gone.toml"}, r"gone\.toml cannot be read: No such file"),
        ({UV_USER: "\nindex-url = nowhere"}, r"user.uv.uv\.toml cannot be read: .*line 2"),
        ({UV_USER: '[[index]]\nname = "a"'}, r"user.uv.uv\.toml cannot be read: an index has no url"),
        ({PIP: "index-url = https://me:hunter2@127.0.0.1"}, r"pip\.conf cannot be read"),
    ],
)
def test_settings_that_cannot_be_read_are_named_and_never_skipped(bench, configure, settings, reason):
    configure(settings)
    with pytest.raises(Refused, match=reason) as refusal:
        bench.install("fst-boat", **ONLINE)
    assert "hunter2" not in str(refusal.value)


@pytest.fixture
def secure(serve, configure, tmp_path, monkeypatch):
    """pip's index, whose certificate comes from the CA in ca.pem."""
    for name in CERTIFICATE_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    server = serve("1.0", tls=private_authority(tmp_path)[1])
    configure({"PIP_INDEX_URL": server.url})
    return server


@needs_openssl
@pytest.mark.parametrize(
    "settings",
    [
        {PIP: "[global]\ncert = ca.pem"},
        {"SSL_CERT_FILE": "ca.pem"},
        {"REQUESTS_CA_BUNDLE": "ca.pem"},
        {"PIP_TRUSTED_HOST": "127.0.0.1"},
        {"SSL_CERT_FILE": "ca.pem", "PIP_CERT": "other/ca.pem"},
    ],
)
def test_private_ca_is_trusted_once_it_is_named(bench, configure, secure, tmp_path, settings):
    (tmp_path / "other").mkdir()
    private_authority(tmp_path / "other")
    with pytest.raises(Refused, match="certificate"):
        bench.install("fst-boat", **ONLINE)
    configure(settings)
    bench.install("fst-boat", **ONLINE)
    assert bench.versions("boat") == ("1.0", "1.0")


@needs_openssl
@pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")
def test_private_ca_in_the_systems_store_is_trusted(bench, secure, tmp_path):
    store = [
        "--tmpfs",
        "/etc/ssl/certs",
        "--ro-bind",
        tmp_path / "ca.pem",
        "/etc/ssl/certs/ca-certificates.crt",
    ]
    bench.write("fishtools.yaml", "")
    done = subprocess.run(
        ["bwrap", "--dev-bind", "/", "/", *store, *FST, "plugin", "add", "fst-boat"],
        cwd=bench.root,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert bench.locked_libraries == {"moon": "1.0", "tide": "1.0"}

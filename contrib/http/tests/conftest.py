import os
from contextlib import ExitStack

import pytest
from tests.servers.site import running_nginx, running_site


@pytest.fixture(autouse=True)
def no_ambient_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def servers(fst):
    fst.add("http")
    with ExitStack() as stack:
        yield stack
        fst.close()


@pytest.fixture
def serve(servers):
    return lambda tls=None, port=0: servers.enter_context(running_site(tls, port))


@pytest.fixture
def site(serve):
    return serve()


@pytest.fixture
def nginx(servers, tmp_path):
    return lambda config="": servers.enter_context(running_nginx(tmp_path / "nginx", config))

import pytest
from tests.servers.sshd import Sshd


@pytest.fixture(autouse=True)
def ssh_folder(tmp_path, monkeypatch):
    """An empty ~/.ssh, and no agent."""
    folder = tmp_path / "home/.ssh"
    folder.mkdir(parents=True)
    monkeypatch.setenv("HOME", str(folder.parent))
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    return folder


@pytest.fixture
def sshd(request, fst, tmp_path):
    """A server that is the connection "default". Its parameter, if any, is more of sshd_config."""
    with Sshd(tmp_path / "sshd", **getattr(request, "param", {})) as server:
        fst.add("ssh", {"connections": {"default": server.connection}})
        yield server
        fst.close()

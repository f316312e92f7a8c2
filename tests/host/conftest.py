import pytest
from tests.support.services import World, plugin_source


@pytest.fixture
def world():
    world = World()
    yield world
    assert world.violations == []


@pytest.fixture
def graph(fst, world):
    """Installs a plugin with these services."""

    def install(services, actions=None):
        fst.add(fst.write("graph.py", plugin_source(services, actions)))

    return install

import shutil

import pytest
from tests.support import notes
from tests.support.workflows import LAB

from fishtools.testing import Harness


@pytest.fixture(scope="session")
def lab_cache(tmp_path_factory):
    """A project that has made the lab plugin's manifest, to spare each test that subprocess."""
    harness = Harness(tmp_path_factory.mktemp("lab").resolve())
    harness.add(LAB)
    harness.close()
    return harness.root / ".fishtools" / "cache"


@pytest.fixture
def lab(fst, lab_cache):
    """The `fst` harness, with the lab plugin and a short grace period."""
    notes.clear()
    shutil.copytree(lab_cache, fst.root / ".fishtools" / "cache")
    fst.write("fishtools.yaml", f"plugins:\n  lab:\n    path: '{LAB}'\ntimeouts:\n  grace: 300ms\n")
    return fst

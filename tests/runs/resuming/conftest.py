import shutil

import pytest
from tests.support import notes
from tests.support.resuming import LEDGER, configure

from fishtools.testing import Harness


@pytest.fixture(scope="session")
def ledger_cache(tmp_path_factory):
    harness = Harness(tmp_path_factory.mktemp("ledger").resolve())
    harness.add(LEDGER)
    harness.close()
    return harness.root / ".fishtools" / "cache"


@pytest.fixture
def ledger(fst, ledger_cache):
    """The `fst` harness, with the ledger plugin."""
    notes.clear()
    shutil.copytree(ledger_cache, fst.root / ".fishtools" / "cache")
    configure(fst)
    return fst

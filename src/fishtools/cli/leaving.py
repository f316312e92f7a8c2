"""How a process of fst's ends: quickly, but never at the cost of what a plugin has left open."""

import gc
import sys
from typing import NoReturn

from ..host.importing import ever_bound

# Python empties, at exit, only those modules that something still holds. Emptying one closes its files.
_held_modules: list[object] = []


def leave(code: int) -> NoReturn:
    """Call `gc.freeze` once this module is imported, so that no collection takes the list that holds the modules."""
    if ever_bound:
        _held_modules.extend(sys.modules.values())
    else:
        # The collections at exit would find nothing to close, since fst's own code leaves nothing to them.
        gc.freeze()
    sys.exit(code)

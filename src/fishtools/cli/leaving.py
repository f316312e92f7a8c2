"""How a process of fst's ends: quickly, but never at the cost of what a plugin has left open."""

import gc
import sys
from typing import NoReturn

from ..host.importing import ever_imported

_held: list[object] = []


def leave(code: int) -> NoReturn:
    """Call `gc.freeze` once this module is imported, so that no collection takes what this holds."""
    if ever_imported:
        # Python empties only those modules that something still holds. Emptying one closes its files.
        _held.extend(sys.modules.values())
    else:
        # fst's own code leaves nothing to close, so freeing its objects one by one would only take time.
        _held.extend(getattr(module, "__dict__", {}).copy() for module in list(sys.modules.values()))
        gc.freeze()
    sys.exit(code)

"""The `fst` entry point. It trims the interpreter's start-up before any library is imported."""

import gc
import os
import sys

# structlog and dependency-injector import these whenever they are installed, at up to 250 ms.
_UNASKED = {
    "structlog": ("rich", "better_exceptions", "colorama", "twisted", "greenlet"),
    "dependency_injector": (
        "fastapi",
        "starlette",
        "werkzeug",
        "fast_depends",
        "pydantic",
        "pydantic_settings",
        "yaml",
    ),
}


class _HideUnasked:
    """Hides each library's optional imports from that library alone, and only while it is being imported."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        for library, unasked in _UNASKED.items():
            if name in unasked and getattr(getattr(sys.modules.get(library), "__spec__", None), "name", None):
                frame = sys._getframe(1)
                while frame.f_back and frame.f_code.co_filename.startswith("<frozen"):
                    frame = frame.f_back
                if _is_importing(library, frame.f_globals.get("__name__", "")):
                    raise ModuleNotFoundError(f"No module named {name!r}", name=name)


def _is_importing(library: str, importer: str) -> bool:
    # Compiled modules leave no frame of their own, so the importer is then whoever imported them.
    return importer.partition(".")[0] == library or importer == "fishtools.host.scope"


def hide_unasked_imports() -> None:
    sys.meta_path.insert(0, _HideUnasked())


def _reopen_closed_streams() -> None:
    """Otherwise the run record could become descriptor 1, and take in whatever is printed."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def main() -> None:
    # Imports make many objects and no garbage.
    gc.disable()
    _reopen_closed_streams()
    hide_unasked_imports()
    from .main import execute

    gc.freeze()
    gc.set_threshold(50_000, 20, 20)
    gc.enable()
    code = execute(sys.argv[1:])
    # Spares the collections at exit.
    gc.freeze()
    sys.exit(code)

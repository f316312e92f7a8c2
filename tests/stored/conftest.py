from tests.pack.conftest import full, lab_root, once, room

__all__ = ["full", "lab_root", "once", "room"]

"""Sizes of bundles and their parts, for people."""


def size_text(count: int | None, unknown: str = "") -> str:
    if count is None:
        return unknown
    return f"{count / 1e6:.1f} MB" if count >= 1e5 else f"{count / 1e3:.1f} kB"

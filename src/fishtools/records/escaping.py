"""Keeps text from becoming Markdown."""

from __future__ import annotations

import re

from fishtools_sdk.words import say

from .text import harmless

LONGEST_VALUE = 2000

_MARKUP = re.compile(r"[\\`*_\[\]<>#|~&!$@]|:(?=//)|(?<=www)\.")


def escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)


def inline(text: str) -> str:
    return escaped(" ".join(harmless(say(text)[:LONGEST_VALUE]).split()))


def fence_for(text: str) -> str:
    return "`" * (max(map(len, re.findall("`{3,}", text))) + 1) if "```" in text else "```"

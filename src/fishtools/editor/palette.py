"""What can be added to a workflow, and the words by which people look for it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from fishtools_sdk.words import phrase, say

from ..workflow.language.table import KINDS, OPTIONS, RUN_ACTION
from .answers import PaletteEntry

LOOP = "loop"
# What other tools, and everyday speech, call each entry. The language's own aliases are added to these.
_WORDS = {
    LOOP: "for each every foreach repeat iterate map matrix batch rolling 循环 遍历 批量",  # english
    "steps": "group block sequence 分组 步骤组",  # english
    "branch": "if else elif then condition conditional switch case 如果 条件 分支",  # english
    "parallel": "concurrent concurrently fork together 并行 并发",  # english
    "stop": "exit return end break quit 停止 结束",  # english
    "when": "if unless only skip condition conditional 如果 条件",  # english
    "foreach": "for each every repeat iterate batch 循环 遍历",  # english
    "cache": "unchanged memoize reuse 缓存",  # english
    "lock": "exclusive 锁",
    "hold": "reserve device devices gpu npu 占用",  # english
    "retry": "retries again attempts backoff 重试",  # english
    "until": "while poll wait loop 轮询 直到",  # english
    "timeout": "deadline limit 超时",  # english
    "allowFailure": "try catch except ignore continue error errors 忽略",  # english
    "undo": "revert 回滚",
    "runOn": "remote 远程",
    "secret": "mask hide 保密 机密 脱敏",  # english
    RUN_ACTION: "run bash sh command 脚本 命令",  # english
    "std:ask": "question prompt approval approve confirm input 提问 询问 审批 确认",  # english
}


def _entry(
    kind: str, name: str, title: str, operation: dict[str, str], aliases: Iterable[str] = ()
) -> PaletteEntry:
    words = [*_WORDS.get(name, "").split(), *aliases] if kind != "workflow" else []
    return {"kind": kind, "name": name, "title": title, "operation": operation, "words": words}


def step_entry(kind: str, name: str, title: str) -> PaletteEntry:
    return _entry(kind, name, title, {"op": "add_step", kind: name})


def flow_entries() -> Iterator[PaletteEntry]:
    yield step_entry("kind", LOOP, phrase("Run steps once for each item of a list."))
    yield from (
        step_entry("kind", kind.key, kind.schema["description"]) for kind in KINDS if not kind.is_call
    )


def option_entries() -> Iterator[PaletteEntry]:
    """Each is given to the step that a new one would follow."""
    for option in OPTIONS:
        operation = {"op": "add_option", "key": option.key}
        yield _entry("option", option.key, option.schema["description"], operation, option.aliases)


def matching(entries: Iterable[PaletteEntry], text: str) -> list[PaletteEntry]:
    """The entries that have the text as their name, then as their words, then as a part of their name or title."""
    wanted = text.strip().casefold()
    typed = re.findall(r"[\w-]+", wanted)

    def distance(entry: PaletteEntry) -> int | None:
        name, words = entry["name"].casefold(), [word.casefold() for word in entry["words"]]
        short, title = name.rpartition(":")[2], re.findall(r"\w+", entry["title"].casefold())
        said = " ".join((say(entry["title"]), *words)).casefold()
        tests = (
            wanted in (name, short),
            bool(typed) and all(word in words for word in typed),
            name.startswith(wanted) or short.startswith(wanted),
            len(wanted) > 2 and any(word.startswith(wanted) for word in words),
            wanted in name,
            # Chinese has no spaces to show where its words begin.
            not wanted.isascii() and all(part in said for part in wanted.split()),
            bool(typed)
            and all(any(own.startswith(word) for own in (short, *words, *title)) for word in typed),
            bool(words) and any(word in (name, *words) for word in typed),
        )
        return next((at for at, passes in enumerate(tests) if passes), None)

    found = [(far, entry) for entry in entries if (far := distance(entry)) is not None]
    return [entry for _, entry in sorted(found, key=lambda pair: pair[0])]

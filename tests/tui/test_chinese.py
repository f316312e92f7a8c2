"""The workbench in a real terminal, under a Chinese locale that need not be installed."""

import re

import pytest
from rich.console import Console
from tests.support.terminal import terminal_in

from fishtools.records.text import display_width
from fishtools.tui.scrolling import wrapped

BACKUP = """
title: Save
steps:
  - {id: first, std:set: 1}
  - {id: second, when: steps.first.output.value == 2, std:set: 2}
  - {id: third, std:fail: Cancel}
"""


@pytest.fixture
def terminal(folder, monkeypatch):
    folder.workflow("backup", BACKUP)
    for name in ("FISHTOOLS_LANG", "LANGUAGE", "LC_ALL", "LC_MESSAGES"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("LANG", "zh_CN.UTF-8")
    with terminal_in(folder.root) as terminal:
        terminal.open(showing="动作")
        yield terminal


def test_editing_and_running_are_in_chinese_and_the_users_words_stay(terminal):
    terminal.sees("backup Save")
    terminal.keys("/编辑工作流", "Enter")
    terminal.sees("R 重命名")
    terminal.keys("Enter")
    terminal.sees("a 添加 Enter 编辑 d 删除")
    terminal.sees("收尾：")
    terminal.keys("a", "每一项各")
    terminal.sees("▸ loop 对列表中")
    terminal.keys("Escape")
    terminal.sees("收尾：")
    terminal.keys("r")
    terminal.sees("backup 失败，耗时")
    terminal.sees("Cancel")
    screen = terminal.tmux("capture-pane", "-p")
    rows = re.findall(r"(?m)^(.*?[✓✗-] (成功|已跳过|失败) +)(?:first|second|third)", screen)
    assert [status for _, status in rows] == ["成功", "已跳过", "失败"]
    assert len({display_width(lead) for lead, _ in rows}) == 1


def test_chinese_fills_its_rows_and_none_starts_with_punctuation():
    rows = wrapped("按 a 在这里添加一个步骤，然后保存。", 22, Console())
    assert [row.plain for row in rows] == ["按 a 在这里添加一个步", "骤，然后保存。"]

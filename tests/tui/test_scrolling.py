"""Long results in the transcript."""

import re

from rich.console import Console

from fishtools.tui.lines import result
from fishtools.tui.scrolling import Pager, wrapped


def test_tabs_in_a_result_are_drawn_as_spaces():
    rows = wrapped(result({"text": "name\tsize\nlogs\t12"}), 40, Console())
    shown = "\n".join(getattr(row, "plain", None) or getattr(row, "text", "") for row in rows)
    assert "\t" not in shown and re.search("logs +12", shown)


async def test_reader_keeps_their_place_in_a_result_when_the_terminal_gets_narrower(folder, anyio_backend):
    lines = "\n".join(f"r{number:03} " + "word " * 12 for number in range(400))
    async with folder.opened(size=(100, 24)) as user:
        user.bench.note([result(lines)])
        await user.sees("r399")
        [pager] = [pager for pager in user.bench.screen.query(Pager) if pager.size.width > 90]
        pager.action_roll(-100)
        await user.stops_seeing("r399")
        top = re.search(r"r\d{3}", user.screen)[0]
        await user.pilot.resize_terminal(50, 24)
        await user.until(lambda: "word " * 12 not in user.screen)
        assert abs(int(re.search(r"r(\d{3})", user.screen)[1]) - int(top[1:])) <= 2

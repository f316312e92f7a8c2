"""The end of a program's stderr, for its error."""

_LINES = 20
_CHARACTERS = 16_000


class StderrTail:
    """Listens to the stream, since a result leaves out one that is very long."""

    def __init__(self) -> None:
        self._text = ""
        self._cut = False

    def hear(self, stream: str, text: str) -> None:
        if stream == "stderr":
            self._cut |= len(self._text) + len(text) > _CHARACTERS
            self._text = (self._text + text[-_CHARACTERS:])[-_CHARACTERS:]

    def last_lines(self) -> str:
        lines = self._text.rstrip().splitlines()
        if self._cut:
            # Only whole lines: the host would not know the second half of a secret, so could not mask it.
            lines[:1] = ["(events.jsonl has the rest)"]
        return "\n".join(lines[-_LINES:])

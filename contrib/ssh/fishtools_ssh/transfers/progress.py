from fishtools_sdk import Step
from fishtools_sdk.files import size_text
from fishtools_sdk.words import phrase


class Progress:
    """How far one stage of a copy has come, in bytes."""

    def __init__(self, step: Step, verb: str, total: int) -> None:
        self._step = step
        self._verb = verb
        self._total = total
        self._done = 0

    def add(self, count: int) -> None:
        self._done += count
        if self._total:
            self._step.progress(
                self._done,
                self._total,
                phrase(
                    "{verb} {done} of {total}",
                    verb=self._verb,
                    done=size_text(self._done),
                    total=size_text(self._total),
                ),
            )

"""Dates and times, which expressions hold as ISO 8601 text. Nothing here reads the clock or the local time zone."""

from __future__ import annotations

import re
from datetime import datetime, timedelta

from fishtools_sdk.words import phrase

from ..budget import Budget, Fault

# The directives that mean the same on every platform.
DIRECTIVES = "YymdHMSfjaAbBuVGz%"


def _moment(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise Fault(phrase('the text is not a date such as "2027-01-02" or "2027-01-02T13:30:00Z"')) from None


def add_days(budget: Budget, date: str, days: int) -> str:
    moved = _moment(date) + timedelta(days=days)
    return moved.date().isoformat() if len(date) <= len("2027-01-02") else moved.isoformat()


def days_between(budget: Budget, start: str, end: str) -> int:
    first, last = _moment(start), _moment(end)
    if first.tzinfo and last.tzinfo:
        first = first.astimezone(last.tzinfo)
    return (last.date() - first.date()).days


def seconds_between(budget: Budget, start: str, end: str) -> float:
    first, last = _moment(start), _moment(end)
    if (first.tzinfo is None) != (last.tzinfo is None):
        raise Fault(phrase("only one of the two times has a time zone"))
    return (last - first).total_seconds()


def format_date(budget: Budget, date: str, layout: str) -> str:
    moment = _moment(date)
    budget.allow(16 * len(layout))

    def written(directive: re.Match[str]) -> str:
        if not directive[1] or directive[1] not in DIRECTIVES:
            raise Fault(
                phrase(
                    "a date's format may have only {allowed}",
                    allowed=" ".join(f"%{letter}" for letter in DIRECTIVES),
                )
            )
        budget.work(100)
        return moment.strftime(directive[0])

    return re.sub(r"(?s)%(.?)", written, layout)

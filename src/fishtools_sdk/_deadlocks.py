"""Finds tickets that wait for each other in a circle, across queues and processes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress

from ._tickets import Ticket, live_tickets, paths_in, queue_of

Queues = dict[str, list[Ticket]]


def circle_closed_by(own: Ticket) -> list[Ticket]:
    """The other waiters of a circle that this ticket was the last to join, and so must leave."""
    found = _circle(own)
    # Queues are read one after another, so a circle counts only if it is still the same at a second look.
    return found if found and found == _circle(own) else []


def _circle(own: Ticket) -> list[Ticket]:
    queues = _queues_held_up_by(own)
    if queue_of(own.path) not in queues:
        return []
    waits_for = _stuck(queues)
    waited_for_by: dict[str, list[str]] = {}
    for path, others in waits_for.items():
        for other in others:
            waited_for_by.setdefault(other, []).append(path)
    circle = _reached(own.path, waits_for) & _reached(own.path, waited_for_by)
    # A waiter that holds nothing frees nothing by leaving.
    members = [one for tickets in queues.values() for one in tickets if one.path in circle and one.within]
    members.sort(key=lambda ticket: (ticket.since, ticket.path))
    return members[:-1] if members and members[-1].path == own.path else []


def _queues_held_up_by(own: Ticket) -> Queues:
    """The queues of the holds around this ticket, then of those around their waiters, and so on."""
    queues: Queues = {}
    pending = list(own.within)
    while pending:
        if (queue := queue_of(pending.pop())) not in queues:
            queues[queue] = []
            # Another user's project may be closed to this one.
            with suppress(PermissionError):
                queues[queue] = live_tickets(paths_in(queue))
            pending += [path for ticket in queues[queue] if ticket.taken is None for path in ticket.within]
    return queues


def _stuck(queues: Queues) -> dict[str, list[str]]:
    """Each ticket that can never have its turn, with the like that it waits for."""
    stuck = {one.path: one for tickets in queues.values() for one in tickets if one.among and not one.taken}
    while True:
        inside: dict[str, list[str]] = {}
        for ticket in stuck.values():
            for path in ticket.within:
                inside.setdefault(path, []).append(ticket.path)
        waits_for: dict[str, list[str]] = {}
        for tickets in queues.values():
            # For each thing that will never be free, the waiters that this is down to.
            kept: dict[str, list[str]] = {}
            for ticket in tickets:
                if ticket.taken and ticket.path in inside:
                    kept |= dict.fromkeys(ticket.taken, inside[ticket.path])
                elif ticket.among and ticket.path in stuck:
                    lost = [name for name in ticket.among if name in kept]
                    if len(ticket.among) - len(lost) < ticket.count_wanted:
                        waits_for[ticket.path] = [path for name in lost for path in kept[name]]
                        kept = {name: [ticket.path] for name in ticket.among} | kept
        if len(waits_for) == len(stuck):
            return waits_for
        stuck = {path: stuck[path] for path in waits_for}


def _reached(start: str, edges: Mapping[str, Iterable[str]]) -> set[str]:
    found: set[str] = set()
    pending = [start]
    while pending:
        new = set(edges.get(pending.pop(), ())) - found
        found |= new
        pending += new
    return found

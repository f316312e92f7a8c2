"""Directed graphs, as a mapping from each node to the nodes that it needs. Nothing here recurses."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

T = TypeVar("T")


def reachable(starts: Iterable[T], needs: Callable[[T], Iterable[T]]) -> list[T]:
    found = list(dict.fromkeys(starts))
    seen = set(found)
    for node in found:
        for needed in needs(node):
            if needed not in seen:
                seen.add(needed)
                found.append(needed)
    return found


def order_and_cycles(graph: Mapping[T, Iterable[T]]) -> tuple[list[T], list[list[T]]]:
    """Every node after those that it needs, and each cycle as a path that ends where it starts."""
    finished: dict[T, None] = {}
    cycles: list[list[T]] = []
    in_a_cycle: set[T] = set()
    for start in graph:
        trail = {} if start in finished else {start: iter(graph[start])}
        while trail:
            node = next(reversed(trail))
            for needed in trail[node]:
                if needed in trail:
                    # One cycle per node keeps the report, and the time to make it, in proportion.
                    if node not in in_a_cycle and needed not in in_a_cycle:
                        path = list(trail)
                        cycles.append([*path[path.index(needed) :], needed])
                        in_a_cycle.update(cycles[-1])
                elif needed in graph and needed not in finished:
                    trail[needed] = iter(graph[needed])
                    break
            else:
                finished[trail.popitem()[0]] = None
    return list(finished), cycles

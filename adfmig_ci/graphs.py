"""Searches of any directed graph. None recurses, since a chain of calls can be thousands long."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def reachable(starts: Iterable[T], successors: Callable[[T], Iterable[T]]) -> list[T]:
    """The starts and all that they lead to, each once and the nearest first."""
    found = list(dict.fromkeys(starts))
    seen = set(found)
    for node in found:  # which grows
        for each in successors(node):
            if each not in seen:
                seen.add(each)
                found.append(each)
    return found


def components(graph: Mapping[T, Sequence[T]]) -> dict[T, T]:
    """One node of each node's strongly connected component, by Kosaraju's two searches."""
    finished, seen = [], set()
    reverse = defaultdict(list)
    for start, successors in graph.items():
        for each in successors:
            reverse[each].append(start)
        stack = [(start, iter(successors))] * (start not in seen)
        seen.add(start)
        while stack:
            if (fresh := next((each for each in stack[-1][1] if each not in seen), None)) is None:
                finished.append(stack.pop()[0])
            else:
                seen.add(fresh)
                stack.append((fresh, iter(graph[fresh])))
    roots: dict[T, T] = {}
    for root in reversed(finished):
        todo = [root]
        while todo:
            if (node := todo.pop()) not in roots:
                roots[node] = root
                todo += reverse[node]
    return roots

"""d-separation, with the reason: the chain, fork or collider that blocks or opens each path."""

from collections import deque
from dataclasses import dataclass
from itertools import islice, pairwise

import networkx as nx

from bench.bayes.network import Network
from bench.errors import UserError

SHOWN_PATHS = 5


@dataclass(frozen=True)
class Separation:
    separated: bool
    reasons: list[str]


def separation(network: Network, first: str, second: str, given: set[str]) -> Separation:
    if first == second or given & {first, second}:
        raise UserError("the two variables must differ from each other and from those after --given.")
    graph = nx.DiGraph([(parent, name) for name, parents in network.parents.items() for parent in parents])
    graph.add_nodes_from(network.states)
    if path := _open_path(graph, first, second, given):
        steps = [text for text, _ in _junctions(graph, path, given)] or ["a direct edge is always open"]
        return Separation(False, [f"{_drawn(graph, path)} is open: {'; '.join(steps)}."])
    skeleton = graph.to_undirected()
    if not nx.has_path(skeleton, first, second):
        return Separation(True, ["No path joins them."])
    paths = list(islice(nx.shortest_simple_paths(skeleton, first, second), SHOWN_PATHS + 1))
    reasons = []
    for path in paths[:SHOWN_PATHS]:
        blockers = [text for text, is_open in _junctions(graph, path, given) if not is_open]
        reasons.append(f"{_drawn(graph, path)} is blocked: {'; '.join(blockers)}.")
    return Separation(True, reasons + ["Every longer path is blocked too."] * (len(paths) > SHOWN_PATHS))


def _open_path(graph: nx.DiGraph, first: str, second: str, given: set[str]) -> list[str] | None:
    """A shortest open path, by a breadth-first search over each node and the way in which it is entered."""
    opening = given.union(*(nx.ancestors(graph, name) for name in given))
    queue, seen = deque([([first], False)]), {(first, False), (first, True)}
    while queue:
        path, from_parent = queue.popleft()
        if (node := path[-1]) == second:
            return path
        down = [(child, True) for child in graph.successors(node) if node not in given]
        may_climb = node in opening if from_parent else node not in given
        for step in [*down, *((parent, False) for parent in graph.predecessors(node) if may_climb)]:
            if step not in seen:
                seen.add(step)
                queue.append(([*path, step[0]], step[1]))
    return None


def _drawn(graph: nx.DiGraph, path: list[str]) -> str:
    return path[0] + "".join(f" {'->' if graph.has_edge(a, b) else '<-'} {b}" for a, b in pairwise(path))


def _junctions(graph: nx.DiGraph, path: list[str], given: set[str]) -> list[tuple[str, bool]]:
    """For each inner node: what it is and why, and whether it lets influence pass."""
    junctions = []
    for before, node, after in zip(path, path[1:], path[2:], strict=False):
        arrows_in = graph.has_edge(before, node) + graph.has_edge(after, node)
        kind = ("fork", "chain", "collider")[arrows_in]
        below = sorted(given & nx.descendants(graph, node))
        if node in given:
            why, is_open = "is observed", kind == "collider"
        elif kind != "collider":
            why, is_open = "is not observed", True
        elif below:
            why, is_open = f"has the observed descendant {below[0]}", True
        else:
            why, is_open = "is not observed, nor is any descendant", False
        junctions.append((f"the {kind} at {node} {why}", is_open))
    return junctions

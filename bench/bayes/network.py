"""Read a discrete Bayesian network, query it exactly, sample from it, and explain d-separation in it."""

import gzip
import logging
import warnings
from collections import deque
from dataclasses import dataclass
from graphlib import TopologicalSorter
from importlib.resources import files
from itertools import islice, pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bench.errors import UserError, import_extra, suggest
from bench.utils.files import read_text

if TYPE_CHECKING:
    import networkx as nx
    from pgmpy.models import DiscreteBayesianNetwork

MAX_BYTES = 2**25
SHOWN_PATHS = 5


@dataclass(frozen=True)
class Network:
    """A network's graph and probabilities. `tables[v]` has an axis for v's states, then one for each parent's."""

    name: str
    states: dict[str, list[str]]
    parents: dict[str, list[str]]
    tables: dict[str, np.ndarray]
    model: "DiscreteBayesianNetwork"

    def variable(self, name: str) -> str:
        """Find the variable that the user means."""
        return _match(name, list(self.states), f"{self.name} has no variable")

    def evidence(self, items: list[str]) -> dict[str, str]:
        """Read evidence from items such as `smoke=yes`, or several of them joined by commas."""
        observed: dict[str, str] = {}
        for item in filter(str.strip, ",".join(items).split(",")):
            name, sign, state = (part.strip() for part in item.partition("="))
            if not sign:
                raise UserError(f"evidence is written VARIABLE=state; got '{item}'.")
            name = self.variable(name)
            state = _match(state, self.states[name], f"{name} has no state")
            if observed.setdefault(name, state) != state:
                raise UserError(f"the evidence is impossible: {name} is given as {observed[name]} and as {state}.")
        return observed

    def order(self) -> list[str]:
        """List the variables, parents before their children."""
        return list(TopologicalSorter(self.parents).static_order())

    def factorisation(self) -> str:
        """Write the joint distribution as a product of conditionals."""
        given = {name: " | " + ", ".join(parents) if parents else "" for name, parents in self.parents.items()}
        return f"P({', '.join(self.order())}) = " + " ".join(f"P({name}{given[name]})" for name in self.order())

    def posterior(self, target: str, evidence: dict[str, str]) -> dict[str, float]:
        """Compute the probability of each of the target's states exactly, by variable elimination."""
        from pgmpy.inference import VariableElimination

        engine = VariableElimination(self.model)

        def ask(variable: str, given: dict[str, str]) -> np.ndarray:
            return engine.query([variable], given, elimination_order="MinFill", show_progress=False).values

        # pgmpy drops evidence that cannot sway the target, even if it is impossible; so each item is checked.
        accepted: dict[str, str] = {}
        for name, state in evidence.items():
            if not ask(name, accepted)[self.states[name].index(state)] > 0:
                given = ", ".join(f"{other}={value}" for other, value in accepted.items())
                why = f"{name}={state} has probability 0" + (f" given {given}" if given else "")
                raise UserError(f"the evidence is impossible in {self.name}: {why}.")
            accepted[name] = state
        if target in evidence:
            return {state: float(state == evidence[target]) for state in self.states[target]}
        return dict(zip(self.states[target], ask(target, evidence).tolist(), strict=True))

    def sample(self, size: int, seed: int) -> dict[str, np.ndarray]:
        """Draw independent samples from the joint distribution, as (size,) state numbers for each variable."""
        random = np.random.RandomState(seed)
        drawn: dict[str, np.ndarray] = {}
        for name in self.order():
            cdf = np.moveaxis(self.tables[name], 0, -1).cumsum(axis=-1)
            cdf = cdf[tuple(drawn[parent] for parent in self.parents[name])]
            drawn[name] = (random.random_sample((size, 1)) * cdf[..., -1:] >= cdf[..., :-1]).sum(axis=1)
        return drawn

    def most_probable_state(self, target: str, drawn: dict[str, np.ndarray]) -> np.ndarray:
        """Find the target's likeliest state given all the others: the Bayes-optimal prediction."""
        trial = drawn | {target: np.arange(len(self.states[target]))[:, None]}
        scores = np.zeros((len(self.states[target]), len(drawn[target])))
        for name, parents in self.parents.items():
            if target in (name, *parents):
                with np.errstate(divide="ignore"):
                    scores += np.log(self.tables[name][tuple(trial[other] for other in (name, *parents))])
        return scores.argmax(axis=0)


def _match(name: str, names: list[str], complaint: str) -> str:
    """Find the name itself, or the only one that differs from it in case alone."""
    alike = [name] if name in names else [other for other in names if other.casefold() == name.casefold()]
    if len(alike) != 1:
        raise UserError(f"{complaint} '{name}'. {suggest(name, names)}")
    return alike[0]


def load_network(source: str) -> Network:
    """Read a BIF file, or one of the classic networks that pgmpy ships, by name."""
    with warnings.catch_warnings(action="ignore"):
        readwrite = import_extra("pgmpy.readwrite", "networks", "A Bayesian network")
        import_extra("pgmpy.inference", "networks", "A Bayesian network")
    logging.getLogger("pgmpy").setLevel(logging.ERROR)
    examples = Path(str(files("pgmpy") / "utils/example_models"))
    shipped = {file.name.removesuffix(".bif.gz"): file for file in examples.glob("*.bif.gz")}
    path = Path(source).expanduser()
    if path.is_file() or path.suffix:
        name, text = path.name, read_text(path, limit=MAX_BYTES)
    else:
        name = _match(source, sorted(shipped), "there is no BIF file or classic network")
        text = gzip.decompress(shipped[name].read_bytes()).decode()
    try:
        model = readwrite.BIFReader(string=text + "\n").get_model()
        if not model.nodes:
            raise ValueError("it declares no variables")
        model.check_model()
    except Exception as error:  # the parser raises whatever it trips over
        if "loop" in str(error).lower() or "cycle" in str(error).lower():
            raise UserError(f"{name}: has a cycle, and a Bayesian network may not ({error})") from None
        raise UserError(f"{name}: is not a valid BIF network ({type(error).__name__}: {error})") from None
    cpds = {variable: model.get_cpds(variable) for variable in model.nodes}
    states = {variable: list(cpd.state_names[variable]) for variable, cpd in cpds.items()}
    parents = {variable: list(cpd.variables[1:]) for variable, cpd in cpds.items()}
    tables = {variable: np.asarray(cpd.values) for variable, cpd in cpds.items()}
    return Network(name, states, parents, tables, model)


@dataclass(frozen=True)
class DSeparation:
    """Whether two variables are d-separated, with a sentence for each path that shows it."""

    separated: bool
    reasons: list[str]


def separation(network: Network, first: str, second: str, given: set[str]) -> DSeparation:
    """Test for d-separation, and name the chain, fork or collider that blocks or opens each path."""
    import networkx as nx  # it comes with the `networks` extra

    if first == second or given & {first, second}:
        raise UserError("the two variables must differ from each other and from those after --given.")
    graph = nx.DiGraph([(parent, name) for name, parents in network.parents.items() for parent in parents])
    graph.add_nodes_from(network.states)
    if path := _open_path(graph, first, second, given):
        steps = [text for text, _ in _junctions(graph, path, given)] or ["a direct edge is always open"]
        return DSeparation(False, [f"{_with_arrows(graph, path)} is open: {'; '.join(steps)}."])
    skeleton = graph.to_undirected()
    if not nx.has_path(skeleton, first, second):
        return DSeparation(True, ["No path joins them."])
    paths = list(islice(nx.shortest_simple_paths(skeleton, first, second), SHOWN_PATHS + 1))
    reasons = []
    for path in paths[:SHOWN_PATHS]:
        blockers = [text for text, is_open in _junctions(graph, path, given) if not is_open]
        reasons.append(f"{_with_arrows(graph, path)} is blocked: {'; '.join(blockers)}.")
    if len(paths) > SHOWN_PATHS:
        reasons.append("Every longer path is blocked too.")
    return DSeparation(True, reasons)


def _open_path(graph: "nx.DiGraph", first: str, second: str, given: set[str]) -> list[str] | None:
    """Find a shortest open path, by a breadth-first search over each node and the way in which it is entered."""
    import networkx as nx

    open_colliders = given.union(*(nx.ancestors(graph, name) for name in given))
    queue = deque([([first], False)])
    seen = {(first, False), (first, True)}
    while queue:
        path, from_parent = queue.popleft()
        if (node := path[-1]) == second:
            return path
        down = [(child, True) for child in graph.successors(node) if node not in given]
        may_climb = node in open_colliders if from_parent else node not in given
        up = [(parent, False) for parent in graph.predecessors(node) if may_climb]
        for neighbour, is_child in down + up:
            if (neighbour, is_child) not in seen:
                seen.add((neighbour, is_child))
                queue.append(([*path, neighbour], is_child))
    return None


def _with_arrows(graph: "nx.DiGraph", path: list[str]) -> str:
    return path[0] + "".join(f" {'->' if graph.has_edge(a, b) else '<-'} {b}" for a, b in pairwise(path))


def _junctions(graph: "nx.DiGraph", path: list[str], given: set[str]) -> list[tuple[str, bool]]:
    """Describe each inner node of the path, and say whether it lets influence pass."""
    import networkx as nx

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

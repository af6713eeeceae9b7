"""Read a YAML 1.2 file as plain values with the line of each key, and write configs and their entries as YAML."""

from io import StringIO
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode
from ruamel.yaml.representer import SafeRepresenter

from bench.errors import UserError
from bench.utils.files import read_text

MAX_BYTES = 2**18
MAX_VALUES = 100_000
MAX_DEPTH = 30

# Values under these keys are names, so `01` and `1e3` keep their spelling; but not within an estimator's options.
NAME_KEYS = {"name", "path", "test", "label", "text", "group", "ignore", "categorical", "positive", "missing"}
NAME_KEYS |= {"target", "sheet", "datasets"}
OPTION_KEYS = {"params", "tune", "features"}
OPTION_DEPTH = 3  # below `models, 0, params`, a key may be a number, as in `class_weight: {1: 100}`
TAG = "tag:yaml.org,2002:"

KeyPath = tuple[str | int, ...]


def read_document(path: Path) -> tuple[object, dict[KeyPath, int]]:
    """Parse a YAML file. Return its content, and the line number of each key and list item."""
    text = read_text(path, limit=MAX_BYTES)
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = MAX_DEPTH
    try:
        if (root := yaml.compose(text)) is None:
            return None, {}
        copier = _TreeCopier()
        return yaml.constructor.construct_document(copier.visit(root, (), 0)), copier.lines
    except MarkedYAMLError as error:
        line = (error.problem_mark or error.context_mark).line + 1
        raise UserError(f"{path}, line {line}: {_explain(error, text)}") from None
    except (YAMLError, ValueError, KeyError) as error:  # the last two come from a value that does not fit its tag
        raise UserError(f"{path}: is not valid YAML: {' '.join(str(error).split())}") from None


def _explain(error: MarkedYAMLError, text: str) -> str:
    if isinstance(error, MaxDepthExceededError):
        return f"nested deeper than the limit of {MAX_DEPTH}."
    since = f" ({error.context} from line {error.context_mark.line + 1})" if error.context_mark else ""
    if "\xa0" in text:
        hint = " The file has no-break spaces: retype them."
    elif "\\t" in str(error.problem):
        hint = " Indent with spaces, not tabs."
    else:
        hint = "" if type(error) is MarkedYAMLError else " Check the YAML there."
    return f"{error.problem}{since}.{hint}"


class _TreeCopier:
    """Copies the tree with its aliases expanded, within the limits. Notes the lines, and marks names as text.

    Lists and mappings are plain whatever their tags, such as the `!!python/tuple` that PyYAML writes.
    """

    def __init__(self) -> None:
        self.lines: dict[KeyPath, int] = {}
        self.visits = 0

    def visit(self, node: Node, place: KeyPath, depth: int) -> Node:
        self.visits += 1
        if self.visits > MAX_VALUES or depth > MAX_DEPTH:
            limits = f"{MAX_VALUES:,} values or {MAX_DEPTH} levels"
            raise _mistake(node, f"with its aliases expanded, the config is past the limit of {limits}")
        self.lines.setdefault(place, node.start_mark.line + 1)
        if isinstance(node, SequenceNode):
            items = [self.visit(item, (*place, index), depth + 1) for index, item in enumerate(node.value)]
            return _copy(node, items, f"{TAG}seq")
        if isinstance(node, MappingNode):
            return _copy(node, self._pairs(node, place, depth + 1), f"{TAG}map")
        key = next((part for part in reversed(place) if isinstance(part, str)), "")
        is_name = key in NAME_KEYS and not OPTION_KEYS.intersection(place) and node.tag != f"{TAG}null"
        return _as_text(node) if is_name or node.tag in (f"{TAG}timestamp", f"{TAG}value") else node

    def _pairs(self, node: MappingNode, place: KeyPath, depth: int) -> list[tuple[Node, Node]]:
        pairs: list[tuple[Node, Node]] = []
        merged: list[Node] = []
        seen: dict[str, int] = {}
        for key, value in node.value:
            if not isinstance(key.value, str):
                raise _mistake(key, "a key must be a plain word")
            if key.tag == f"{TAG}merge":
                if not merged:  # ruamel allows one `<<`, so any later one joins its list
                    pairs.append((key, SequenceNode(f"{TAG}seq", merged, value.start_mark, value.end_mark)))
                parts = value.value if isinstance(value, SequenceNode) else [value]
                merged += [self.visit(part, place, depth) for part in parts]
                continue
            if key.value in seen:  # which ruamel would let pass beside a merge
                raise _mistake(key, f"`{key.value}` is repeated (first on line {seen[key.value]}). Keep one")
            seen[key.value] = self.lines[(*place, key.value)] = key.start_mark.line + 1
            is_number = key.value.isdecimal() and len(place) > OPTION_DEPTH
            typed = _copy(key, key.value, f"{TAG}int") if is_number else _as_text(key)
            pairs.append((typed, self.visit(value, (*place, key.value), depth)))
        return pairs


def _copy(node: Node, value: object, tag: str) -> Node:
    return type(node)(tag, value, node.start_mark, node.end_mark)


def _as_text(node: Node) -> Node:
    return _copy(node, node.value, f"{TAG}str")


def _mistake(node: Node, problem: str) -> MarkedYAMLError:
    return MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


class OneLine(dict[str, object]):
    """Marks a mapping to be written `{like: this}`."""


class _Representer(SafeRepresenter):
    def ignore_aliases(self, data: object) -> bool:
        return True


_Representer.add_representer(OneLine, lambda writer, data: writer.represent_mapping(f"{TAG}map", data, True))


def as_yaml(value: object) -> str:
    """Write plain values as YAML text, with the keys in their order."""
    writer = YAML(typ="safe", pure=True)
    writer.Representer = _Representer
    writer.default_flow_style = None
    writer.width = 1000
    writer.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    writer.brace_single_entry_mapping_in_flow_sequence = True
    writer.indent(mapping=2, sequence=4, offset=2)
    text = StringIO()
    writer.dump(value, text)
    return text.getvalue()

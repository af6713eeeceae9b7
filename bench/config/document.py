"""A YAML 1.2 file as plain values, with the line of each key."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from bench.errors import UserError
from bench.options import OptionError
from bench.textfile import read_text

MAX_BYTES = 2**18
MAX_VALUES = 100_000
MAX_DEPTH = 30

# Values under these keys are names, so `01` and `1e3` keep their spelling.
NAME_KEYS = {"name", "path", "test", "label", "text", "group", "ignore", "categorical", "positive", "missing"}
NAME_KEYS |= {"target", "sheet"}
FREE_KEYS = {"params", "tune", "features"}

Place = tuple[str | int, ...]


@dataclass
class Document:
    """Values, and the problems found in them so far."""

    source: str
    value: Any = None
    lines: dict[Place, int] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    @contextmanager
    def at(self, *place: str | int) -> Iterator[None]:
        """Note a mistake made within, with its line, and go on: one run shows all of them."""
        try:
            yield
        except UserError as error:
            place = (*place, error.key) if isinstance(error, OptionError) else place
            while place and place not in self.lines:
                place = place[:-1]
            line = f", line {self.lines[place]}" if place in self.lines else ""
            self.problems.append(f"{self.source}{line}: {error}")

    def raise_problems(self) -> None:
        if self.problems:
            raise UserError("\n".join(list(dict.fromkeys(self.problems))[:20]))


def read_document(path: Path) -> Document:
    text, yaml = read_text(path, limit=MAX_BYTES), YAML(typ="safe", pure=True)
    document = Document(str(path))
    try:
        _refuse_deep_nesting(text, document)
        if (root := yaml.compose(text)) is not None:
            document.value = _Converter(document, yaml).convert(root, ())
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        hint = "Indent with spaces, not tabs." if "\\t" in str(error.problem) else "Check the YAML there."
        hint = "The file has no-break spaces: retype them." if "\xa0" in text else hint
        since = f" ({error.context} from line {error.context_mark.line + 1})" if error.context_mark else ""
        raise UserError(f"{path}, line {mark.line + 1}: {error.problem}{since}. {hint}") from None
    except YAMLError as error:
        raise UserError(f"{path}: is not YAML: {' '.join(str(error).split())}") from None
    return document


def _refuse_deep_nesting(text: str, document: Document) -> None:
    depth = 0
    for event in YAML(typ="safe", pure=True).parse(text):
        kind = type(event).__name__
        depth += kind.endswith("StartEvent") - kind.endswith("EndEvent")
        if depth > MAX_DEPTH:
            line = event.start_mark.line + 1
            raise UserError(f"{document.source}, line {line}: nested deeper than the limit of {MAX_DEPTH}.")


class _Converter:
    def __init__(self, document: Document, yaml: YAML) -> None:
        self.document, self.yaml, self.visits = document, yaml, 0

    def refuse(self, node: Node, message: str) -> UserError:
        return UserError(f"{self.document.source}, line {node.start_mark.line + 1}: {message}")

    def convert(self, node: Node, place: Place, depth: int = 0) -> Any:
        self.visits += 1
        if self.visits > MAX_VALUES or depth > MAX_DEPTH:
            limits = f"{MAX_VALUES:,} values or {MAX_DEPTH} levels"
            raise self.refuse(node, f"with its aliases expanded, the config is past the limit of {limits}.")
        self.document.lines.setdefault(place, node.start_mark.line + 1)
        if isinstance(node, SequenceNode):
            return [self.convert(item, (*place, index), depth + 1) for index, item in enumerate(node.value)]
        if isinstance(node, MappingNode):
            return self.mapping(node, place, depth + 1)
        key = next((part for part in reversed(place) if isinstance(part, str)), "")
        is_name = (key in NAME_KEYS or key == "datasets") and not FREE_KEYS.intersection(place)
        if (is_name and not str(node.tag).endswith(":null")) or str(node.tag).endswith((":timestamp", ":value")):
            return node.value
        try:
            return self.yaml.constructor.construct_object(node)
        except ValueError as error:
            raise self.refuse(node, f"{node.value[:40]!r} is not a valid value ({error}).") from None

    def mapping(self, node: MappingNode, place: Place, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[Any, Any] = {}
        for key_node, value in node.value:
            if not isinstance(key_node.value, str):
                raise self.refuse(key_node, "a key must be a plain word.")
            key = int(key_node.value) if key_node.value.isdecimal() and len(place) > 3 else key_node.value
            if key in own:
                first = self.document.lines[(*place, key)]
                raise self.refuse(key_node, f"`{key}` is repeated (first on line {first}). Keep one.")
            if key_node.tag.endswith(":merge"):
                for part in value.value if isinstance(value, SequenceNode) else [value]:
                    if not isinstance(shared := self.convert(part, place, depth), dict):
                        raise self.refuse(key_node, "`<<` needs a mapping to merge.")
                    merged = shared | merged
            else:
                self.document.lines[(*place, key)] = key_node.start_mark.line + 1
                own[key] = self.convert(value, (*place, key), depth)
        return merged | own

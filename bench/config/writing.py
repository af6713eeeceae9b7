"""Configs and their entries as YAML text."""

from io import StringIO
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.representer import SafeRepresenter


class OneLine(dict[str, Any]):
    """A mapping that is written `{like: this}`."""


class _Representer(SafeRepresenter):
    def ignore_aliases(self, data: Any) -> bool:
        return True


_Representer.add_representer(
    OneLine, lambda writer, data: writer.represent_mapping("tag:yaml.org,2002:map", data, True)
)


def as_yaml(value: Any) -> str:
    """Keys stay in their order."""
    writer, text = YAML(typ="safe", pure=True), StringIO()
    writer.Representer, writer.default_flow_style, writer.width = _Representer, None, 1000
    writer.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    writer.brace_single_entry_mapping_in_flow_sequence = True
    writer.indent(mapping=2, sequence=4, offset=2)
    writer.dump(value, text)
    return text.getvalue()

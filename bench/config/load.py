"""Check a config whole, before any work, and word each mistake with its line."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from bench.config.document import Place, read_document
from bench.config.entries import MemberKeys, ModelKeys
from bench.config.fields import Section
from bench.config.sections import Regression, Split, Timing
from bench.config.settings import Config
from bench.errors import UserError, brief, suggest
from bench.imports import search_also
from bench.locations import CONFIG_FILES, recorded_folders
from bench.options import OptionError, hint_for

MOST_SHOWN = 20
SECTIONS: dict[str, type[Section]] = {"split": Split, "timing": Timing, "regression": Regression}

ConfigSource = str | os.PathLike[str] | Mapping[str, Any]


def load_config(source: ConfigSource, name: str = "run", also: Sequence[str] = ()) -> Config:
    """Settings from a YAML file, or from a mapping of the same shape, with this name and paths relative to here.

    Files, modules and encoders are looked for first in the folders of `also`.
    """
    lines: dict[Place, int] = {}
    if isinstance(source, Mapping):
        top, title, folder = dict(source), "config", Path.cwd()
    elif isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        top, lines = read_document(path)
        title, folder, name = str(path), path.absolute().parent, path.stem
        also = _folders_of_run(folder) if path.name in CONFIG_FILES else also
    else:
        example = '{"datasets": [{"data": frame, "label": "y"}], "models": ["mixed_nb", "knn"]}'
        raise UserError(f"a config is a YAML file's path or a dict, such as {example}; got {type(source).__name__}.")
    if not isinstance(top, dict):
        raise UserError(f"{title}: a config needs `datasets` and `models`. `init` writes an example.")
    folders = tuple(dict.fromkeys([*also, str(folder), str(Path.cwd())]))
    search_also(folders)
    try:
        context = {"name": name, "folders": folders, "metric": top.get("metric")}
        return Config.model_validate(top, context=context)
    except ValidationError as error:
        found = sorted(((_line(place, lines), text) for place, text in _mistakes(error)), key=lambda each: each[0])
        messages = dict.fromkeys(
            f"{title}, line {line}: {text}" if line else f"{title}: {text}" for line, text in found
        )
        raise UserError("\n".join(list(messages)[:MOST_SHOWN])) from None


def _folders_of_run(folder: Path) -> list[str]:
    """The paths in the config of a run's folder start where that run did."""
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
        return recorded_folders(json.loads((folder / "manifest.json").read_bytes())["config"]["folders"], folder)
    return []


def _line(place: Place, lines: dict[Place, int]) -> int:
    """Of the deepest part of the place that the file has. One entry without a list has no index there."""
    known: Place = ()
    for part in place:
        if (*known, part) in lines:
            known = (*known, part)
    return lines.get(known, 0)


def _mistakes(error: ValidationError) -> Iterator[tuple[Place, str]]:
    problems, out_of_range = error.errors(), defaultdict(list)
    misspelt = any(problem["type"] == "extra_forbidden" and len(problem["loc"]) == 1 for problem in problems)
    for problem in problems:
        place, cause = problem["loc"], problem.get("ctx", {}).get("error")
        if isinstance(cause, UserError):
            yield (*place, *cause.place) if isinstance(cause, OptionError) else place, str(cause)
        elif problem["type"] in ("extra_forbidden", "invalid_key"):
            yield place, _unknown_key(place)
        elif problem["type"] == "missing":
            if not misspelt:  # which has its own message
                yield place, f"`{place[-1]}` needs at least one entry. `list` shows the choices."
        else:
            # A value that fits no member of a union has an error for each, under the member's own tag.
            out_of_range[tuple(part for part in place if "constrained-" not in str(part))].append(problem)
    for place, alternatives in out_of_range.items():
        yield place, _bad_value(place, alternatives)


def _unknown_key(place: Place) -> str:
    *above, key = place
    if not above:
        return f"the config has no option '{key}'. {suggest(key, Config.model_fields)}"
    if above[-1] in SECTIONS:
        return f"`{above[-1]}` has no option '{key}'. {suggest(key, SECTIONS[str(above[-1])].model_fields)}"
    hint = "The estimator's own parameters go under `params`."
    if "members" in above and key in ModelKeys.model_fields:
        return f"`{key}` is for a whole blend. A member has only {', '.join(MemberKeys.model_fields)}."
    if "members" in above:
        return f"a member of a blend has no key '{key}'. {suggest(key, MemberKeys.model_fields)} {hint}"
    return f"a model has no key '{key}'. {suggest(key, ModelKeys.model_fields)} {hint}"


def _bad_value(place: Place, alternatives: list[ErrorDetails]) -> str:
    key, value = next(part for part in reversed(place) if isinstance(part, str)), alternatives[0]["input"]
    if alternatives[0]["type"] in ("model_type", "dict_type"):
        return f"`{key}` should hold `key: value` pairs; got {brief(value)}."
    reasons = dict.fromkeys(problem["msg"].removeprefix("Input ") for problem in alternatives)
    return f"`{key}` {', or '.join(reasons)}; got {brief(value)}.{hint_for(value)}"

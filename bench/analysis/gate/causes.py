"""What differs between a run and the baseline, and so may have moved a model's scores."""

from bench.analysis.gate.edits import Edit
from bench.errors import some
from bench.features.encoders.weights import ENCODER, SHOWN_DIGITS
from bench.results.baseline import Baseline

PROGRAM = "nbknn-bench"


def likely_cause(before: Baseline, now: Baseline, dataset: str, model: str, edit: Edit | None) -> str:
    """All that differs, the likeliest first."""
    causes = [f"data{f' ({edit.words})' * bool(edit.words)}"] if edit else []
    if dataset not in before.records or dataset not in now.records:
        return "; ".join(causes) or "not the data; this baseline does not record the config, code or libraries"
    old, new = before.records[dataset], now.records[dataset]
    was, has = old.models[model], new.models[model]
    keys = [_changed_steps(was.steps, has.steps)] if was.steps != has.steps and was.settings != has.settings else []
    keys = (keys or _differing(was.settings, has.settings)) + _differing(old.settings, new.settings)
    causes = [f"config ({some(keys)})"] * bool(keys) + causes
    causes += ["code (the model's, a step's or the loader's)"] * _both_differ(was.code, has.code)
    names = [name for name in before.versions if _both_differ(before.versions[name], now.versions.get(name))]
    if PROGRAM not in names and _both_differ(before.code, now.code):
        causes.append(f"code (of {PROGRAM})")
    changes = {name: (before.versions[name], now.versions[name]) for name in names}
    for name in (name for name in names if name.startswith(ENCODER)):
        causes.append(f"the weights of {name} ({' → '.join(each[:SHOWN_DIGITS] for each in changes.pop(name))})")
    if versions := [f"{name} {' → '.join(change)}" for name, change in changes.items()]:
        causes.append(f"library versions ({some(versions)})")
    return "; ".join(causes) or "nothing that is recorded; perhaps the CPU, or randomness or code within an object"


def _changed_steps(before: str, now: str) -> str:
    """Without the first steps, as far as both have them."""
    old, new = before.split(" + "), now.split(" + ")
    while min(len(old), len(new)) > 1 and old[0] == new[0]:
        old, new = old[1:], new[1:]
    return f"{' + '.join(old)} is now {' + '.join(new)}"


def _differing(before: dict[str, str], now: dict[str, str]) -> list[str]:
    return [key for key in before | now if before.get(key) != now.get(key)]


def _both_differ(before: str | None, now: str | None) -> bool:
    """False if either side does not know."""
    return None not in (before, now) and before != now

"""What changed from each version of a file format to the next. Readers apply these, and know only the newest.

To change a format, add a row for the version that is left behind, and a small fixture of it to the tests.
"""

from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, Literal

Format = Literal["results", "baseline", "model", "history"]


@dataclass(frozen=True)
class Migration:
    """What changed in one file format between `version` and the next."""

    format: Format
    version: int
    defaults: dict[str, object] = field(default_factory=dict)  # for new JSON keys, by path; * is every item
    tables: tuple[str, ...] = ()  # new CSV files
    columns: tuple[str, ...] = ()  # new in them, as table.column
    classes: dict[str, str] = field(default_factory=dict)  # what a saved class is now
    upgrade: str | None = None  # the function that gives such objects the attributes of their new classes


def _under(path: str, **defaults: object) -> dict[str, object]:
    return {f"{path}.{key}": value for key, value in defaults.items()}


MIGRATIONS = [
    Migration(
        "results",
        1,
        {"code": None, "config.folders": []}
        | _under("config.models.*.recipe", source=None, raw=None, threshold=None, calibrate=False)
        | _under("datasets.*", sizes=[], groups=None, families={}, leaks={}, choosers=[], code={}, sketch={}),
        columns=("predictions.group", "predictions.p_predicted"),
    ),
    Migration(
        "results",
        2,
        _under("config.models.*.recipe", members=[], weights=[])
        | {"config.datasets.*.split.max_test_rows": None, "datasets.*.split.max_test_rows": None}
        | _under("datasets.*", encoders={}, classic=[], leak_reasons={}, decisions=[], best={}),
        tables=("candidates", "disputes", "projection", "reliance", "diagnosis", "suspects", "previews"),
        columns=("runs.single_score", "candidates.recipe", "candidates.message"),
    ),
    Migration("baseline", 1, {"datasets": {}, "versions": {}, "code": None}),
    Migration(
        "model",
        1,
        {"taught": None, "raw": False}
        | _under("reading", from_files=False, depth=16, first_index=1)
        | _under("reading", columns={}, label=[], decimal=None, missing=None, new_is_missing=True)
        | _under("reading", layout={}, notations={}),
    ),
    Migration(
        "model",
        2,
        {"encoders": [], "decision": None, "typed_labels": False, "origin": None},
        classes={
            "bench.features.chain.Views": "bench.features.chain.MemberChains",
            "bench.features.coded.Bins": "bench.features.tables.Bins",
            "bench.features.coded.Codes": "bench.results.old_models.Codes",
            "bench.features.coded.TextColumn": "bench.features.tables.TextColumn",
            "bench.features.nca.NCA": "bench.features.numeric.NCA",
            "bench.features.projections.Discriminants": "bench.features.numeric.Discriminants",
            "bench.features.projections.Principal": "bench.features.numeric.Principal",
            "bench.features.scale.Scale": "bench.features.numeric.Scale",
            "bench.features.selection.Select": "bench.features.numeric.Select",
            "bench.features.spaces.Coordinates": "bench.features.tables.Coordinates",
            "bench.features.term_weights.TermWeights": "bench.features.text.TermWeights",
            "bench.models.binned.BinnedNB": "bench.models.semi_naive.WeightedNB",
            "bench.models.binned.KernelNB": "bench.models.semi_naive.WeightedNB",
            "bench.models.binned.NormalNB": "bench.models.semi_naive.WeightedNB",
            "bench.models.blend.BlendedKNN": "bench.models.blend.Blend",
            "bench.models.blend.BlendedNB": "bench.models.blend.Blend",
            "bench.models.boosted.BoostedNB": "bench.models.counting.BoostedNB",
            "bench.models.discretized.DiscretizedNB": "bench.models.tabular.DiscretizedNB",
            "bench.models.grid_knn.GridKNN": "bench.results.old_models.RoundedKNN",
            "bench.models.paired.AveragedNB": "bench.models.semi_naive.AODE",
            "bench.models.paired.TreeNB": "bench.models.semi_naive.WeightedNB",
            "bench.models.pooled.PooledNB": "bench.models.gaussian.PooledNB",
            "bench.models.reference.BatchedGaussianNB": "bench.models.gaussian.BatchedGaussianNB",
            "bench.models.tan.TAN": "bench.models.semi_naive.TAN",
            "bench.models.weighted.AODE": "bench.models.semi_naive.AODE",
            "bench.models.weighted.WeightedNB": "bench.models.semi_naive.WeightedNB",
            "bench.models.yardsticks.Boosting": "bench.models.reference.Boosting",
            "bench.models.yardsticks.Logistic": "bench.models.reference.Logistic",
        },
        upgrade="bench.results.old_models.upgrade",
    ),
]


def migrations_from(format: Format, version: int) -> list[Migration]:
    """List the migrations that bring a file of this version up to date, oldest first."""
    return [migration for migration in MIGRATIONS if migration.format == format and migration.version >= version]


def newest_version(format: Format) -> int:
    """Give the version of this format that this release writes."""
    return 1 + len(migrations_from(format, 1))


def with_defaults(content: dict[str, Any], format: Format) -> dict[str, Any]:
    """Add to a file's JSON, in place, the keys of later versions. A damaged part is left for the reader to find."""
    for migration in migrations_from(format, content["format_version"]):
        for path, value in migration.defaults.items():
            _set_default(content, path.split("."), value)
    return content


def _set_default(content: object, path: list[str], value: object) -> None:
    key, *rest = path
    if key == "*" and isinstance(content, dict | list):
        items = content.values() if isinstance(content, dict) else content
        for item in items:
            _set_default(item, rest, value)
    elif isinstance(content, dict) and rest:
        _set_default(content.get(key), rest, value)
    elif isinstance(content, dict):
        content.setdefault(key, deepcopy(value))

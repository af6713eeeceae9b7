"""Where the figures come from: each data set's pipelines and warnings, and the run's machine and method."""

from collections.abc import Iterator

from bench.explain.choices import tuned_values
from bench.report.blocks import Block, Bullets, Definitions, Group
from bench.report.sections.recipes import describe_blends
from bench.results.manifest import DatasetInfo, SplitInfo
from bench.stats.analysis import AnalysedRun, DatasetResults
from bench.utils.wording import counted

METHOD = (
    "All models share the same splits, and learn from training rows only. Intervals rest on the test rows, or their "
    "groups, and allow for the overlap of the training sets. The headline's also allows for the pick of each family's "
    "best. Two models are equivalent when the whole interval of their difference lies within ±{margin}."
)


def describe_setting(info: DatasetInfo) -> str:
    """Describe a data set and its splits, such as `400 images, 40 classes, 10 stratified holdouts`."""
    noun = {"images": "image", "text": "text"}.get(info.kind, "row")
    return f"{counted(info.shape[0], noun)}, {len(info.classes)} classes, {describe_splits(info.split)}"


def describe_splits(split: SplitInfo) -> str:
    """Describe how a data set was split, such as `2 rounds of 5 stratified folds`."""
    manner = ("stratified " if split.stratify else "") + ("grouped " if split.grouped else "")
    periods = f"{counted(split.n_splits, 'later period')} by {split.by or 'order'}"
    rounds = f"{len(split.seeds)} rounds of " if len(split.seeds) > 1 else ""
    splits = {
        "given": "its own test part",
        "holdout": counted(split.n_splits, f"{manner}holdout"),
        "kfold": f"{rounds}{counted(split.folds, f'{manner}fold')}",
        "time": f"{periods}, grouped" if split.grouped else periods,
    }
    limit = f" (at most {split.max_test_rows:,} test rows in a split)" if split.max_test_rows else ""
    return splits[split.method] + limit


def of_dataset(data: DatasetResults) -> Iterator[Block]:
    """Yield each model's steps and choices, and the data's source."""
    info, items = data.info, []
    engines = data.summary.set_index("model").engine
    blends = describe_blends(data)
    for model, steps in info.pipelines.items():
        lines = [" → ".join(steps) + (f" ({engines[model]} engine)" if engines[model] else "")]
        if chosen := blends.get(model) or tuned_values(data, model):
            lines.append(f"Chosen: {chosen}")
        items.append((model, lines))
    if info.credit:
        items.append(("Source", [info.credit]))
    items += [("Shape", [" × ".join(map(str, info.shape))]), ("Fingerprint", [info.fingerprint])]
    yield Group([Definitions(items)])


def warnings_of(data: DatasetResults) -> Iterator[Block]:
    """Yield the warnings from reading the data and from the models."""
    if warnings := [*data.info.notes, *(f"{model}: {message}" for model, message in data.model_warnings.items())]:
        yield Group([Bullets(warnings)])


def of_run(run: AnalysedRun) -> Block:
    """Say when, on what and how the run was made."""
    info, finished = run.info, run.info.created
    if n_reused := run.runs.reused.sum():
        finished += f", with {counted(n_reused, 'cell')} reused from an earlier run"
    facts = {
        "Finished": finished,
        "Machine": f"{info.cpu}, {counted(info.threads, 'thread')}, {info.platform}",
        "Software": ", ".join(f"{name} {version}" for name, version in info.versions.items()),
        "Commit": info.git_commit,
        "Method": METHOD.format(margin=info.config.margin),
    }
    return Group([Definitions([(term, [text]) for term, text in facts.items() if text])])

"""What leads an export: one table of results, and `methods.md`, which is exact enough to repeat the run."""

import re
from collections.abc import Iterator

from bench.errors import some
from bench.explain.choices import tuned_values
from bench.report.blocks import Table
from bench.report.sections.recipes import describe_blends
from bench.results.manifest import SplitInfo
from bench.stats.analysis import AnalysedRun, DatasetResults
from bench.utils.wording import Bold, counted, interval, markdown, score

FIRST_FORMAT_WITH_LIBRARY_FOLDS = 3
MAX_LISTED = 30
# What a reader needs to know of a step or a model, by the start of its label.
DEFINITIONS = {
    "encode": "`encode` fills a missing number with the training median, and makes each category a 0/1 column; a "
    "missing or unseen category is all zeros.",
    "scale": "`scale` is `StandardScaler`; in a table it leaves the one-hot and word columns as they are.",
    "knn": "`knn` is `KNeighborsClassifier`, with its defaults. Unless it ran with `engine: sklearn`, ties are broken "
    "in a fixed way, which scikit-learn does not promise: of equally distant rows the earlier in training is the "
    "nearer. A tied vote goes to the class that sorts first.",
    "logistic": "`logistic` is this project's setting of `LogisticRegression`, which tunes on only some inner folds.",
    "boosting": "`boosting` is this project's setting of `HistGradientBoostingClassifier`.",
    "auto_": "`auto_nb` and `auto_knn` score their family's candidates by the Brier score on inner folds, and blend "
    "the best; `candidates.csv` has each one's recipe.",
}
TUNING = (
    "Tuning took the values with the best mean {metric}, with the steps fitted anew in each fold, and refitted them on "
    "all the training rows. A tie went to the first combination, with the steps' options varying slowest and the last "
    "listed parameter fastest."
)
STATISTICS = (
    "Scores are the mean {metric} on the test rows of the splits. Their 95% intervals, and the two-sided paired t-test "
    "of two models, take their variance from the influence of each test row, or group, on the score (Bayle, Bayle, "
    "Janson and Mackey, NeurIPS 2020), with an allowance for the overlap of the training sets. A data set's verdict "
    "sets the best Naive Bayes against the best KNN, with Bonferroni's correction for that pick; without both, it "
    "compares the two best models. It names a winner, in bold in the table, if p < 0.05, unless the whole interval of "
    "the difference lies within ±{margin:g}, which counts as equivalent."
)


def main_table(run: AnalysedRun) -> Table:
    """Tabulate each data set's size, and each model's mean score and interval, with any winner in bold."""
    rows, title = [], ""
    for name, data in run.datasets.items():
        metric, title, pair = data.metric, data.metric_spec.title, data.headline_pair
        sizes = [name, f"{data.info.shape[0]:,}", _width(data), f"{len(data.classes):,}"]
        for model, row in data.summary.set_index("model").iterrows():
            cells = [str(model), score(row[metric]), interval(row[f"{metric}_low"], row[f"{metric}_high"]), ""]
            if pair and model == pair.verdict:
                [loser] = set(pair.models) - {model}
                cells = list(map(Bold, [*cells[:-1], f"beats {loser}"]))
            elif pair and model in pair.models and pair.verdict not in pair.models:
                cells[-1] = pair.verdict
            rows.append([*sizes, *cells])
            sizes = [""] * len(sizes)
    return Table(["data set", "samples", "features", "classes", "model", title, "95% interval", "verdict"], rows)


def _width(data: DatasetResults) -> str:
    return " × ".join(f"{length:,}" for length in data.info.shape[1:]) or "text"


def methods_markdown(run: AnalysedRun) -> str:
    """Write a paragraph on each data set and its models, and then on the statistics and the software."""
    info = run.info
    paragraphs = [" ".join(_of_dataset(data)) for data in run.datasets.values()]
    labels = " ".join(step for data in info.datasets.values() for steps in data.pipelines.values() for step in steps)
    words = labels.replace("(", " ").split()
    definitions = [text for start, text in DEFINITIONS.items() if any(word.startswith(start) for word in words)]
    paragraphs.append(
        " ".join(["All models shared the splits, and every step was fitted on training rows alone.", *definitions])
    )
    title = next(iter(run.datasets.values())).metric_spec.title
    paragraphs.append(STATISTICS.format(metric=title, margin=info.config.margin))
    software = ", ".join(f"{name} {version}" for name, version in info.versions.items())
    paragraphs.append(markdown(f"The run used {software}, with {counted(info.threads, 'thread')} of {info.cpu}."))
    return "\n\n".join(["# Methods", *paragraphs]) + "\n"


def _of_dataset(data: DatasetResults) -> Iterator[str]:
    info = data.info
    sizes = some((f"{name}: {size:,}" for name, size in zip(info.classes, info.sizes, strict=False)), MAX_LISTED)
    classes = f"{len(info.classes):,} classes" + (f" ({sizes})" if sizes else "")
    yield f"**{markdown(data.name)}** has {counted(info.shape[0], 'sample')} in {markdown(classes)}."
    for column_type in dict.fromkeys(info.columns.values()):
        names = [name for name, its_type in info.columns.items() if its_type == column_type]
        yield markdown(f"The features of the type {column_type} are {some(names, MAX_LISTED)}.")
    yield from map(markdown, filter(None, [info.credit, *map(_without_advice, info.decisions)]))
    yield _of_splits(info.split)
    if limit := info.split.max_test_rows:
        yield f"Of a split's test rows, a random {limit:,} at most were scored; `predictions.csv` lists them."
    blends = describe_blends(data)
    for model, steps in info.pipelines.items():
        if data.recipes[model].model == "majority":
            yield f"*{markdown(model)}* answers the commonest training class."
        elif steps != [model]:
            engine = " (`engine: sklearn`)" if data.recipes[model].engine == "sklearn" else ""
            yield f"*{markdown(model)}*{engine} is {markdown(' → '.join(steps))}."
        if chosen := blends.get(model) or tuned_values(data, model):
            yield f"*{markdown(model)}* chose mainly {markdown(chosen)}."
    if info.choosers:
        yield _of_inner_folds(data)


def _without_advice(decision: str) -> str:
    """Keep what was decided. A clause or a sentence that names a flag only says how to decide otherwise."""
    sentences = re.split(r"(?<=\.) ", re.sub(r"; `?--[a-z].*", ".", decision))
    return " ".join(sentence for sentence in sentences if not re.search(r" --[a-z]", sentence))


def _of_splits(split: SplitInfo) -> str:
    seeds = f"for `seed` in {split.seeds}"
    if split.method == "given":
        return "The models were tested on its own test part."
    if split.method == "time":
        order = markdown(split.by or "their place in the file")
        periods = f"each of the last {counted(split.folds, 'period')}"
        return f"With the samples sorted by {order}, {periods} was tested after training on all before it."
    if split.grouped:
        design = f"{split.folds} folds" if split.method == "kfold" else f"a holdout of {split.test_size:g}"
        groups = "with each group, or set of copies, on one side"
        return f"It was split into {design} {seeds}, {groups}; `predictions.csv` lists the test rows."
    stratify = "y" if split.stratify else None
    call = f"train_test_split(X, y, test_size={split.test_size}, stratify={stratify}, random_state=seed)"
    if split.method == "kfold":
        call = f"{'Stratified' if split.stratify else ''}KFold({split.folds}, shuffle=True, random_state=seed)"
    return f"The samples, in file order, were split by scikit-learn's `{call}` {seeds}."


def _of_inner_folds(data: DatasetResults) -> str:
    info, split = data.run.info, data.info.split
    folds = f"{info.config.tune_folds} stratified inner folds of each split's training rows"
    if split.method == "time":
        folds = f"{info.config.tune_folds} periods of the later half of each split's training rows"
    elif not split.grouped and info.format_version >= FIRST_FORMAT_WITH_LIBRARY_FOLDS:
        call = f"StratifiedKFold({info.config.tune_folds}, shuffle=True, random_state=seed)"
        seed = f"`seed` = {split.seeds[0]}" if split.method == "given" else "the split's `seed`"
        folds = f"`{call}`, with {seed}, over the training rows in the order in which the split gives them"
    text = f"Choices were made on {folds}."
    if any(recipe.grid for recipe in data.recipes.values()):
        text += f" {TUNING.format(metric=data.metric_spec.title)}"
    if any(recipe.grid and recipe.threshold for recipe in data.recipes.values()):
        text += " A model that learns a threshold was tuned by what that threshold aims at."
    return text

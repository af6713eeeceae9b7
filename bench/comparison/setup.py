"""Turn `compare`'s arguments into a config: the data sets, their splits, the two families and the reference models."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from typing import Any, get_args

import numpy as np
from scipy import sparse

from bench.comparison.sources import ColumnFlags, DatasetEntry, entry_for
from bench.config.entries import RESERVED_NAMES, Duplicates, as_list, is_samples
from bench.config.load import load_config
from bench.config.yaml_files import OneLine, as_yaml
from bench.data.dataset import Dataset
from bench.data.loaders import Loaded, load_dataset
from bench.data.tables.loader import flag_options
from bench.data.tables.table_options import FLAGS, TableOptions
from bench.errors import UserError, collect_notes, some, suggest
from bench.features.tables import MAX_DENSE_LEVELS
from bench.registry import METRICS
from bench.utils.files import BEST_FILE, CONFIG_FILE, portable
from bench.utils.options import options_of

FOLDS = 5  # or periods
INNER_FOLDS = 3  # they score as many rows as five would, and choose as well
MAX_SPLITS = 1000
# Small data is cross-validated twice, which shows how stable each model is and so narrows its interval.
MAX_UNITS_TO_REPEAT = 500
MAX_WORK_TO_REPEAT = 500_000  # values times folds
# Where two models differ on a tenth of so many rows, their gap is known to ±0.003, well within the default margin.
ENOUGH_TEST_ROWS = 40_000
MAX_TEST_ROWS = 100_000  # for a metric that rests on a rare class
WORTH_LIMITING = 1.5  # times as many test rows as are needed
IMBALANCE_RATIO = 4  # the commonest class over the rarest
TEST_SHARE = 0.2  # of a holdout
FAMILIES = ["auto_nb", "auto_knn"]
HEADING = "# Written by `compare`, and repeated by `run`. Once you change it, `compare` leaves it alone.\n"
HEADING += "# A relative path starts from the folder in which `compare` was run, so put a copy of this file there.\n"
BEST_HEADING = """\
# Written by `compare`: each family's best recipe, and its best single one. `run` and `train` take this file.
# They were chosen on all the rows, so a run of them on this data scores too well. The honest score is `compare`'s.
# To pin or edit them, put a copy of this file in the folder in which `compare` was run.
"""

# Limits on a reference model's work, in values times classes, where two classes count as one. A character of text
# counts as a value, and so does each one-hot cell.
MAX_FOR_LOGISTIC = 30_000_000
MAX_FOR_BOOSTING = 5_000_000
MAX_CLASSES_FOR_BOOSTING = 30  # it grows a tree for each
MAX_COLUMNS_FOR_BOOSTING = 100  # where there are more columns than rows
MAX_CLASSES_FOR_WORD_PAIRS = 10  # with more, pairs take five times as long, and each class has too few of them
VALUES_IN_HOG = 1000
VALUES_IN_EMBEDDING = 400
MIN_SIDE_FOR_HOG = 16
QUICK_BOOSTING = {"max_iter": 40, "learning_rate": 0.25}


@dataclass(frozen=True)
class Comparison:
    """The config that `compare` runs, and the sentences that tell the user how it was worked out."""

    config: dict[str, Any]
    decisions: dict[str, list[str]]  # by data set
    loaded: dict[str, Loaded]  # the last data set, which the run takes out rather than read it again
    families = FAMILIES  # the models whose choices go into best.yaml

    @property
    def name(self) -> str:
        return next(iter(self.decisions)) if len(self.decisions) == 1 else "compare"

    @property
    def file_names(self) -> list[str]:
        """Name the configs to write. One that holds a DataFrame or another object cannot be written."""
        return [CONFIG_FILE, BEST_FILE] if _is_plain(self.config) else [BEST_FILE]

    def files(self, best: dict[str, dict[str, Any]]) -> dict[str, str]:
        """Give the text of each config to write. `best` has the chosen entries by data set and then by family."""
        files = {CONFIG_FILE: HEADING + as_yaml(self.config)} if CONFIG_FILE in self.file_names else {}
        if not any(best.values()):
            return files
        models = []
        for dataset, by_model in best.items():
            where = {"datasets": [dataset]} if len(best) > 1 else {}
            for prefix in ("best", "simple"):
                for model, entries in by_model.items():
                    entry = {"name": model.replace("auto", prefix)} | where | entries[prefix]
                    if "members" in entry:
                        models.append(entry | {"members": list(map(OneLine, entry["members"]))})
                    else:
                        models.append(OneLine(entry))
        config = {"metric": self.config["metric"], "tune_folds": INNER_FOLDS, "models": models}
        if _is_plain(self.config["datasets"]):
            text = as_yaml({"datasets": self.config["datasets"]} | config)
        else:
            text = "# The data was passed in Python, so add `datasets` yourself.\n" + as_yaml(config)
        return files | {BEST_FILE: BEST_HEADING + text}


def plan_comparison(
    data: Sequence[object],
    *,
    label: object = None,
    test: object = None,
    ignore: object = None,
    keep: object = None,
    group: object = None,
    duplicates: str | None = None,
    time: object = None,
    positive: object = None,
    metric: str | None = None,
    folds: int | None = None,
    seeds: int | None = None,
    also: object = None,
    pretrained: object = False,
    explain: bool = True,
    **options: object,
) -> Comparison:
    """Read each data set and work out the config to run. The keywords are `compare`'s; `options` are the loader's."""
    options = {key: list(value) if type(value) is tuple else value for key, value in options.items()}
    sources = _sources(data)
    reading = _table_options(options)
    columns = ColumnFlags(_names(label), _names(ignore), _word(group), test, _word(time), _names(keep), reading)
    if columns.time and test is not None:
        raise UserError("--time and --test each say which rows to test. Keep one.")
    if metric not in (None, *METRICS):
        raise UserError(f"--metric: there is no metric '{metric}'. {suggest(metric, METRICS)}")
    if duplicates not in (None, *get_args(Duplicates)):
        raise UserError(f"--duplicates cannot be '{duplicates}'. {suggest(duplicates, get_args(Duplicates))}")
    for flag, count, least in (("--folds", folds, 2), ("--seeds", seeds, 1)):
        if count is not None and (type(count) is not int or not least <= count <= MAX_SPLITS):
            raise UserError(f"{flag} is the number of splits, from {least} to {MAX_SPLITS:,}; got {count!r}.")
    if len(sources) > 1 and columns.test is not None:
        raise UserError("--test goes with one data set. Compare them one at a time.")

    encoder = _encoder(pretrained)
    moves_threshold = metric is not None and METRICS[metric].by_class and METRICS[metric].needs == "labels"
    entries: dict[str, DatasetEntry] = {}
    references: dict[str, dict[str, Any]] = {}
    loaded: dict[str, Loaded] = {}
    encoded = []
    all_have_soft_labels = True
    for source in sources:
        entry, (dataset, notes) = _inspect(source, columns, options)
        name = entry.keys["name"] = _free_name(entry.keys["name"], [*entries, *RESERVED_NAMES])
        entries[name] = entry
        loaded = {} if encoder else {name: (dataset, notes)}  # an encoder needs more of the images
        _add_split(entry, dataset, folds, seeds, metric or "accuracy")
        _limit_test_rows(entry, dataset, metric or "accuracy")
        if duplicates or entry.duplicates:
            entry.keys.setdefault("split", {})["duplicates"] = duplicates or entry.duplicates
        if positive is not None:
            entry.keys["positive"] = str(positive)
        sizes = np.bincount(dataset.y)
        is_imbalanced = dataset.soft_labels is None and sizes.max() >= IMBALANCE_RATIO * sizes.min()
        if is_imbalanced and not metric:
            entry.decisions.append(_imbalance_advice(dataset))
        all_have_soft_labels &= dataset.soft_labels is not None
        if encoder and dataset.has_images_or_text:
            encoded.append(name)
            if dataset.schema.from_files:
                entry.decisions.append("The encoder reads each file whole and in colour.")
        elif encoder:
            entry.decisions.append("It has no images or text, so there is nothing for an encoder to read.")
        rebalanced = is_imbalanced and moves_threshold
        for key, model in reference_models_for(dataset, rebalanced, name in encoded and encoder).items():
            references.setdefault(key, model | {"datasets": []})["datasets"].append(name)

    models = [*_families(encoder, encoded, len(entries)), *_user_models(also)]
    taken = set(map(_model_name, models))
    for key, model in references.items():
        if sum(other["model"] == model["model"] for other in references.values()) > 1:
            model["name"] = key  # it comes in several forms, so its plain name will not do
        if len(model["datasets"]) == len(entries):
            del model["datasets"]
    models += [model for model in [*references.values(), "majority"] if _model_name(model) not in taken]
    metric = metric or ("pearson" if all_have_soft_labels else "accuracy")
    datasets = [entry.keys for entry in entries.values()]
    config = {"datasets": datasets, "models": models, "metric": metric, "tune_folds": INNER_FOLDS, "explain": explain}
    return Comparison(config, {name: entry.decisions for name, entry in entries.items()}, loaded)


def _is_plain(value: object) -> bool:
    if type(value) is dict:
        return all(map(_is_plain, value.values()))
    if type(value) is list:
        return all(map(_is_plain, value))
    return value is None or type(value) in (str, int, float, bool)


def _encoder(pretrained: object) -> bool | str:
    if not isinstance(pretrained, str | os.PathLike):
        return bool(pretrained)
    if not str(pretrained).strip():
        raise UserError("the encoder's name is empty. Give a name on the Hugging Face hub, or a folder.")
    folder = Path(pretrained).expanduser()
    return portable(folder) if folder.is_dir() else str(pretrained)


def _families(encoder: bool | str, encoded: list[str], n_datasets: int) -> list[object]:
    """List the two families' entries. With an encoder, each also runs without it, to show what it adds."""
    if not encoded:
        return list(FAMILIES)
    where = {"datasets": encoded} if len(encoded) < n_datasets else {}
    classic = [{"model": model, "name": model.replace("auto", "classic")} | where for model in FAMILIES]
    return [*({"model": model, "params": {"pretrained": encoder}} for model in FAMILIES), *classic]


def _sources(data: Sequence[object]) -> Sequence[object]:
    """List the data sets: `compare(X, y)` is one, and a list of paths or DataFrames several."""
    if len(data) == 2 and not _is_source(data[1]) and not isinstance(data[0], str | os.PathLike):
        return [tuple(data)]
    if len(data) == 2 and isinstance(data[1], str) and data[1] in getattr(data[0], "columns", ()):
        raise UserError(f"name the label by its keyword: compare(frame, label={data[1]!r}).")
    if len(data) == 1 and isinstance(data[0], list) and data[0] and all(map(_is_source, data[0])):
        return data[0]
    return data


def _is_source(value: object) -> bool:
    return isinstance(value, str | os.PathLike) or is_samples(value)


def _names(columns: object) -> tuple[str, ...]:
    return tuple(map(str, as_list(columns)))


def _word(name: object) -> str | None:
    return None if name is None else str(name)


def _inspect(source: object, columns: ColumnFlags, options: dict[str, object]) -> tuple[DatasetEntry, Loaded]:
    """Work out a data set's entry, and load it as a run of that entry would."""
    with collect_notes():  # loading repeats those that still hold
        entry = entry_for(source, columns)
        entry.keys |= {key: value for key, value in options.items() if key not in entry.keys}
        [settings] = load_config({"datasets": [entry.keys | {"name": "data"}], "models": FAMILIES[1:]}).datasets
    with collect_notes() as notes:
        dataset = load_dataset(settings.loader, settings.options, entry.time)
    return entry, (dataset, notes)


def _table_options(given: dict[str, object]) -> TableOptions:
    if unknown := [key for key in given if key not in (*FLAGS, "skip_unreadable")]:
        advice = suggest(unknown[0], [*FLAGS, *options_of(plan_comparison)])
        raise UserError(f"`compare` has no option '{unknown[0]}'. {advice}")
    return flag_options({key: value for key, value in given.items() if key in FLAGS}, "compare")


def _free_name(name: str, taken: list[str]) -> str:
    numbered = [f"{name}_{n}" for n in range(2, len(taken) + 2)]
    return next(candidate for candidate in [name, *numbered] if candidate not in taken)


def _add_split(entry: DatasetEntry, dataset: Dataset, folds: int | None, seeds: int | None, metric: str) -> None:
    if entry.time:
        entry.keys["split"] = {"method": "time", "by": entry.time, "folds": folds or FOLDS}
        if seeds:
            entry.decisions.append("Splits by time are not random, so --seeds has no effect.")
        return
    if dataset.is_test is not None:
        if folds or seeds:
            flag = "--folds" if folds else "--seeds"
            entry.decisions.append(f"It has a test part of its own, so there is one split, whatever {flag} says.")
        return
    sizes = np.bincount(dataset.y)
    if seeds and not folds:
        split: dict[str, object] = {"seeds": list(range(seeds))}
        if sizes.min() > 1 and len(sizes) > TEST_SHARE * len(dataset):
            split["test_size"] = len(sizes)
            reason = "a fifth would be fewer than the classes"
            entry.decisions.append(f"Each split tests {len(sizes):,} samples, as {reason}.")
    else:
        n_folds = _checked_folds(dataset, folds) if folds else _default_folds(dataset, metric, entry.decisions)
        split = {"folds": n_folds, "seeds": list(range(seeds or _n_rounds(dataset, n_folds, metric)))}
    if singletons := [f"'{dataset.classes[code]}'" for code in np.flatnonzero(sizes == 1)]:
        split["stratify"] = False
        entry.decisions.append(f"The splits are not stratified, as only one sample has the class {some(singletons)}.")
    entry.keys["split"] = split


def _limit_test_rows(entry: DatasetEntry, dataset: Dataset, metric: str) -> None:
    """On large data, test only as many rows as the verdict needs, as each costs KNN a search of all training rows."""
    needed = ENOUGH_TEST_ROWS
    if METRICS[metric].by_class:  # the variance of a mean over classes, against that with equal classes
        sizes = np.bincount(dataset.y)
        sizes = sizes[sizes > 0]
        needed = min(int(needed * sizes.mean() * (1 / sizes).mean()), MAX_TEST_ROWS)
    split = entry.keys.get("split", {})
    if split:
        n_splits = split.get("folds") or min(len(split["seeds"]), FOLDS)
        n_tested = len(dataset) * (1 if "folds" in split else n_splits * TEST_SHARE)
    else:
        n_splits, n_tested = 1, np.count_nonzero(np.asarray(dataset.is_test))
    if n_tested > WORTH_LIMITING * needed:
        limit = ceil(needed / n_splits)
        entry.keys["split"] = split | {"max_test_rows": limit}
        entry.decisions.append(
            f"Each split trains on all its training rows, but tests only a random {limit:,} of the others, which is "
            "enough for a verdict; to test them all, `run` a copy of config.yaml without `max_test_rows`."
        )


def _checked_folds(dataset: Dataset, folds: int) -> int:
    sizes = np.bincount(dataset.y)
    most = min(_count_units(dataset), sizes.max() if sizes.min() > 1 else len(dataset))
    if folds > max(most, 2):
        raise UserError(f"--folds {folds} is too many for this data, which can fill at most {most}.")
    return folds


def _default_folds(dataset: Dataset, metric: str, decisions: list[str]) -> int:
    """Take five folds, or as many as can each test a whole group, and all the classes that the metric needs."""
    sizes = np.bincount(dataset.y)
    n_units = _count_units(dataset)
    limits = {f"there are only {n_units} {'samples' if dataset.groups is None else 'groups'}": n_units}
    if sizes.min() > 1:  # or the folds are not stratified
        code = np.argsort(sizes)[0 if METRICS[metric].by_class else -2]
        limits[f"each is to test the class '{dataset.classes[code]}', which has {sizes[code]} samples"] = sizes[code]
    reason = min(limits, key=limits.__getitem__)
    if limits[reason] >= FOLDS:
        return FOLDS
    n_folds = max(2, int(limits[reason]))
    decisions.append(f"It uses {n_folds} folds, as {reason}.")
    return n_folds


def _n_rounds(dataset: Dataset, n_folds: int, metric: str) -> int:
    if (n_units := _count_units(dataset)) <= n_folds:  # a second round would have the same folds
        return 1
    if METRICS[metric].by_class:  # such a score is known no better than the rarest class's part in it
        n_units = min(n_units, len(dataset.classes) * np.bincount(dataset.y).min())
    return 2 if n_units <= MAX_UNITS_TO_REPEAT and n_folds * _count_values(dataset) <= MAX_WORK_TO_REPEAT else 1


def _count_units(dataset: Dataset) -> int:
    return len(dataset) if dataset.groups is None else len(np.unique(dataset.groups))


def _imbalance_advice(dataset: Dataset) -> str:
    frequencies = np.bincount(dataset.y) / len(dataset)
    rare, common = dataset.classes[frequencies.argmin()], dataset.classes[frequencies.argmax()]
    ranking = ", and --metric average_precision judges how they are ranked" if len(frequencies) == 2 else ""
    return (
        f"The classes are imbalanced: {100 * frequencies.min():.2g}% of the samples are '{rare}', and always answering "
        f"'{common}' has an accuracy of {frequencies.max():.3f}. If the rare ones matter, --metric balanced_accuracy "
        f"counts the classes alike{ranking}."
    )


def _user_models(also: object) -> list[object]:
    """List the entries that `also` adds. It is one model, a list of them, or a mapping from names to models."""
    if also is None:
        return []
    if isinstance(also, Mapping) and "model" not in also:
        return [{"name": name, "model": model} for name, model in also.items()]
    listed = also if isinstance(also, list | tuple) else [also]
    return [model for model in listed if not (isinstance(model, str) and model in FAMILIES)]


def _model_name(model: object) -> str:
    name = model.get("name", model.get("model")) if isinstance(model, Mapping) else model
    return name if isinstance(name, str) else ""


def reference_models_for(dataset: Dataset, rebalanced: bool, encoder: bool | str = False) -> dict[str, dict]:
    """Pick the reference models that are cheap at this data's size, each under a name that tells its form.

    Where the families move their threshold for a rare class, these are `rebalanced` too. Where the families may use
    an `encoder` on whole samples, so does the logistic regression.
    """
    X = dataset.X
    n_classes = len(dataset.classes)
    n_values = _count_values(dataset)
    features: list[object] = []
    variant = ""
    if encoder and dataset.kind != "table":
        variant, features = "_embedded", ["embed" if encoder is True else {"embed": {"model": encoder}}]
        n_values = VALUES_IN_EMBEDDING * len(X)
    elif dataset.kind == "text" and n_classes <= MAX_CLASSES_FOR_WORD_PAIRS:
        # Each part has unit length. In one vector, the many rare pairs would drown the words.
        variant, features = "_word_pairs", [{"union": ["tfidf", {"tfidf": {"ngram_range": [2, 2]}}]}]
    elif dataset.kind == "text":
        variant, features = "_text", ["tfidf"]
    elif "text" in dataset.schema.columns.values():
        variant, features = "_mixed", ["tfidf"]
    elif dataset.kind == "images" and min(X.shape[1:3]) >= MIN_SIDE_FOR_HOG:
        variant, features = "_hog", ["hog"]
        n_values = VALUES_IN_HOG * len(X)
    keys: dict[str, object] = {"features": features} if features else {}
    can_boost = variant in ("", "_mixed") and n_classes <= MAX_CLASSES_FOR_BOOSTING and not sparse.issparse(X)
    if rebalanced:
        keys["threshold"] = "auto"
        variant += "_rebalanced"
    work = n_values * (n_classes if n_classes > 2 else 1)
    models = {}
    if work <= MAX_FOR_LOGISTIC:
        models[f"logistic{variant}"] = {"model": "logistic", **keys}
    if can_boost and work <= MAX_FOR_BOOSTING:
        if not features and X.ndim == 2 and X.shape[1] > max(len(X), MAX_COLUMNS_FOR_BOOSTING):
            variant += "_selected"
            keys = keys | {"features": [{"select": {"k": MAX_COLUMNS_FOR_BOOSTING}}]}
        models[f"boosting{variant}"] = {"model": "boosting", "params": QUICK_BOOSTING, **keys}
    return models


def _count_values(dataset: Dataset) -> int:
    X = dataset.X
    if dataset.kind == "text":
        return sum(map(len, X))
    if dataset.kind != "table":
        return int(X.nnz if sparse.issparse(X) else X.size)
    kinds = dataset.schema.columns
    levels = sum(X[name].nunique() for name in kinds if kinds[name] == "category")
    characters = sum(X[name].str.len().sum() for name in kinds if kinds[name] == "text")
    one_hot_cells = len(X) * levels if levels <= MAX_DENSE_LEVELS else 0
    return int(X.size + characters + one_hot_cells)

"""The config for `compare`'s arguments."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import numpy as np
from scipy import sparse

from bench.comparison.sources import ColumnFlags, DatasetEntry, entry_for
from bench.config.entries import RESERVED_NAMES, Duplicates, as_list, is_samples
from bench.config.load import load_config
from bench.config.yaml_files import OneLine, as_yaml
from bench.data.dataset import Dataset
from bench.data.load import load_dataset
from bench.data.tables.loader import flag_options
from bench.data.tables.table_options import FLAGS, TableOptions
from bench.errors import UserError, collect_notes, some, suggest
from bench.features.tables import MAX_DENSE_LEVELS
from bench.registry import METRICS
from bench.utils.files import BEST_FILE, CONFIG_FILE, portable
from bench.utils.options import options_of

SEEDS = 5
MAX_SEEDS = 1000
PERIODS = 5
LOPSIDED = 4  # the commonest class over the rarest
TEST_SHARE = 0.2
FAMILIES = ["auto_nb", "auto_knn"]
HEADING = "# Written by `compare`, and repeated by `run`. Once you change it, `compare` leaves it alone.\n"
HEADING += "# A relative path starts from the folder in which `compare` was run, so put a copy of this file there.\n"
BEST_HEADING = """\
# Written by `compare`: each family's best recipe, and its best single one. `run` and `train` take this file.
# They were chosen on all the rows, so a run of them on this data scores too well. The honest score is `compare`'s.
# To pin or edit them, put a copy of this file in the folder in which `compare` was run.
"""


@dataclass(frozen=True)
class Comparison:
    config: dict[str, Any]
    decisions: dict[str, list[str]]  # by data set
    families = FAMILIES  # the models whose choices go into best.yaml

    @property
    def name(self) -> str:
        return next(iter(self.decisions)) if len(self.decisions) == 1 else "compare"

    def files(self, best: dict[str, dict[str, Any]]) -> dict[str, str]:
        """The text of each config to write. `best` has each data set's entries for the families that found any."""
        files = {CONFIG_FILE: HEADING + as_yaml(self.config)} if CONFIG_FILE in self.file_names else {}
        if any(best.values()):
            files[BEST_FILE] = self._best_yaml(best)
        return files

    @property
    def file_names(self) -> list[str]:
        """A config that holds a DataFrame or another object cannot be written."""
        return [CONFIG_FILE, BEST_FILE] if _is_plain(self.config) else [BEST_FILE]

    def _best_yaml(self, best: dict[str, dict[str, Any]]) -> str:
        models = []
        for dataset, by_model in best.items():
            where = {"datasets": [dataset]} if len(best) > 1 else {}
            for kind in ("best", "simple"):
                for model, entries in by_model.items():
                    entry = {"name": model.replace("auto", kind)} | where | entries[kind]
                    if "members" in entry:
                        models.append(entry | {"members": list(map(OneLine, entry["members"]))})
                    else:
                        models.append(OneLine(entry))
        config = {"metric": self.config["metric"], "models": models}
        if not _is_plain(self.config["datasets"]):
            return BEST_HEADING + "# The data was passed in Python, so add `datasets` yourself.\n" + as_yaml(config)
        return BEST_HEADING + as_yaml({"datasets": self.config["datasets"]} | config)


def _is_plain(value: Any) -> bool:
    if type(value) in (dict, list):
        return all(map(_is_plain, value.values() if isinstance(value, dict) else value))
    return value is None or type(value) in (str, int, float, bool)


def plan_comparison(
    data: list[Any],
    *,
    label: Any = None,
    test: Any = None,
    ignore: Any = None,
    keep: Any = None,
    group: Any = None,
    duplicates: str | None = None,
    time: Any = None,
    positive: Any = None,
    metric: str | None = None,
    seeds: int | None = None,
    also: Any = None,
    pretrained: Any = False,
    explain: bool = True,
    **options: Any,
) -> Comparison:
    """`options` are the loader's."""
    options = {key: list(value) if type(value) is tuple else value for key, value in options.items()}
    sources = _sources(data)
    columns = ColumnFlags(
        _names(label), _names(ignore), _word(group), test, _word(time), _names(keep), _table_options(options)
    )
    if columns.time and test is not None:
        raise UserError("--time and --test each say which rows to test. Keep one.")
    if metric not in (None, *METRICS):
        raise UserError(f"--metric: there is no metric '{metric}'. {suggest(metric, METRICS)}")
    if duplicates not in (None, *get_args(Duplicates)):
        raise UserError(f"--duplicates cannot be '{duplicates}'. {suggest(duplicates, get_args(Duplicates))}")
    if seeds is not None and (type(seeds) is not int or not 1 <= seeds <= MAX_SEEDS):
        raise UserError(f"--seeds is the number of splits, from 1 to {MAX_SEEDS:,}; got {seeds!r}.")
    if len(sources) > 1 and columns.test is not None:
        raise UserError("--test goes with one data set. Compare them one at a time.")
    entries: dict[str, DatasetEntry] = {}
    yardsticks: dict[str, dict[str, Any]] = {}
    all_have_shares, encoded, encoder = True, [], _encoder(pretrained)
    for source in sources:
        entry, dataset = _inspect(source, columns, options)
        name = entry.keys["name"] = _free_name(entry.keys["name"], [*entries, *RESERVED_NAMES])
        entries[name] = entry
        _add_split(entry, dataset, seeds)
        if duplicates or entry.duplicates:
            entry.keys.setdefault("split", {})["duplicates"] = duplicates or entry.duplicates
        entry.keys |= {} if positive is None else {"positive": _word(positive)}
        is_lopsided = _is_lopsided(dataset)
        if is_lopsided and not metric:
            entry.decisions.append(_imbalance_advice(dataset))
        rebalanced = (
            is_lopsided and metric is not None and METRICS[metric].by_class and METRICS[metric].needs == "labels"
        )
        all_have_shares &= dataset.soft_labels is not None
        if encoder and dataset.has_images_or_text:
            encoded.append(name)
            entry.decisions += ["The encoder reads each file whole and in colour."] * dataset.schema.from_files
        elif encoder:
            entry.decisions.append("It has no images or text, so there is nothing for an encoder to read.")
        for key, model in reference_models_for(dataset, rebalanced, name in encoded and encoder).items():
            yardsticks.setdefault(key, model | {"datasets": []})["datasets"].append(name)
    models = [*_families(encoder, encoded, len(entries)), *_own_models(also)]
    models += [
        model for model in [*_named(yardsticks, len(entries)), "majority"] if _name(model) not in map(_name, models)
    ]
    config: dict[str, Any] = {"datasets": [entry.keys for entry in entries.values()], "models": models}
    config["metric"] = metric or ("pearson" if all_have_shares else "accuracy")
    config["explain"] = explain
    return Comparison(config, {name: entry.decisions for name, entry in entries.items()})


def _encoder(pretrained: Any) -> bool | str:
    if not isinstance(pretrained, str | os.PathLike):
        return bool(pretrained)
    if not str(pretrained).strip():
        raise UserError("the encoder's name is empty. Give a name on the Hugging Face hub, or a folder.")
    folder = Path(pretrained).expanduser()
    return portable(folder) if folder.is_dir() else str(pretrained)


def _families(encoder: bool | str, encoded: list[str], n_datasets: int) -> list[Any]:
    """With an encoder, each also runs without it, to show what it adds."""
    if not encoded:
        return list(FAMILIES)
    where = {"datasets": encoded} if len(encoded) < n_datasets else {}
    classic = [{"model": model, "name": model.replace("auto", "classic")} | where for model in FAMILIES]
    return [*({"model": model, "params": {"pretrained": encoder}} for model in FAMILIES), *classic]


def _sources(data: list[Any]) -> list[Any]:
    """`compare(X, y)` is one data set, and a list of paths or DataFrames several."""
    if len(data) == 2 and not any(map(_is_source, data[1:])) and not isinstance(data[0], str | os.PathLike):
        return [tuple(data)]
    if len(data) == 2 and isinstance(data[1], str) and data[1] in getattr(data[0], "columns", ()):
        raise UserError(f"name the label by its keyword: compare(frame, label={data[1]!r}).")
    is_list = len(data) == 1 and isinstance(data[0], list) and data[0] and all(map(_is_source, data[0]))
    return data[0] if is_list else data


def _is_source(value: Any) -> bool:
    return isinstance(value, str | os.PathLike) or is_samples(value)


def _names(columns: Any) -> tuple[str, ...]:
    return tuple(map(str, as_list(columns)))


def _word(name: Any) -> str | None:
    return None if name is None else str(name)


def _inspect(source: Any, columns: ColumnFlags, options: dict[str, Any]) -> tuple[DatasetEntry, Dataset]:
    """Its warnings are dropped, as the run reads the data again and repeats them."""
    with collect_notes():
        entry = entry_for(source, columns)
        entry.keys |= {key: value for key, value in options.items() if key not in entry.keys}
        [settings] = load_config({"datasets": [entry.keys | {"name": "data"}], "models": FAMILIES[1:]}).datasets
        return entry, load_dataset(settings.loader, settings.options, entry.time)


def _table_options(given: dict[str, Any]) -> TableOptions:
    for key in (key for key in given if key not in (*FLAGS, "skip_unreadable")):
        raise UserError(f"`compare` has no option '{key}'. {suggest(key, [*FLAGS, *options_of(plan_comparison)])}")
    return flag_options({key: value for key, value in given.items() if key in FLAGS}, "compare")


def _free_name(name: str, taken: list[str]) -> str:
    return next(each for each in [name, *(f"{name}_{n}" for n in range(2, len(taken) + 2))] if each not in taken)


def _add_split(entry: DatasetEntry, dataset: Dataset, seeds: int | None) -> None:
    if entry.time:
        entry.keys["split"] = {"method": "time", "by": entry.time, "folds": PERIODS}
        entry.decisions += ["Splits by time are not random, so --seeds has no effect."] * bool(seeds)
        return
    if dataset.is_test is not None:
        entry.decisions += ["It has a test part of its own, so there is one split, whatever --seeds says."] * bool(
            seeds
        )
        return
    entry.keys["split"] = {"seeds": list(range(seeds or SEEDS))}
    sizes = np.bincount(dataset.y)
    if lonely := [f"'{dataset.classes[code]}'" for code in np.flatnonzero(sizes == 1)]:
        entry.decisions.append(f"The splits are not stratified, as only one sample has the class {some(lonely)}.")
    elif len(sizes) > TEST_SHARE * len(dataset):
        entry.keys["split"]["test_size"] = len(sizes)
        entry.decisions.append(f"Each split tests {len(sizes):,} samples, as a fifth would be fewer than the classes.")
    if lonely:
        entry.keys["split"]["stratify"] = False


def _is_lopsided(dataset: Dataset) -> bool:
    sizes = np.bincount(dataset.y)
    return dataset.soft_labels is None and sizes.max() >= LOPSIDED * sizes.min()


def _imbalance_advice(dataset: Dataset) -> str:
    shares = np.bincount(dataset.y) / len(dataset)
    rare, common = (dataset.classes[code] for code in (shares.argmin(), shares.argmax()))
    ranking = ", and --metric average_precision judges how they are ranked" * (len(shares) == 2)
    return (
        f"The classes are imbalanced: {100 * shares.min():.2g}% of the samples are '{rare}', and always answering "
        f"'{common}' has an accuracy of {shares.max():.3f}. If the rare ones matter, --metric balanced_accuracy counts "
        f"the classes alike{ranking}."
    )


def _own_models(also: Any) -> list[Any]:
    """A mapping gives each its name."""
    if isinstance(also, Mapping) and "model" not in also:
        return [{"name": name, "model": model} for name, model in also.items()]
    listed = [] if also is None else list(also) if isinstance(also, list | tuple) else [also]
    return [model for model in listed if not (isinstance(model, str) and model in FAMILIES)]


def _named(yardsticks: dict[str, dict[str, Any]], n_datasets: int) -> list[dict[str, Any]]:
    """A yardstick keeps its plain name unless it comes in several forms."""
    kinds = [model["model"] for model in yardsticks.values()]
    for key, model in yardsticks.items():
        if kinds.count(model["model"]) > 1:
            model["name"] = key
        if len(model["datasets"]) == n_datasets:
            del model["datasets"]
    return list(yardsticks.values())


def _name(model: Any) -> str:
    name = model.get("name", model.get("model")) if isinstance(model, Mapping) else model
    return name if isinstance(name, str) else ""


# JOINED: The yardsticks that are cheap on a data set, judged by its size alone.

# In values times classes, where two classes count as one. A character of text counts as a value, and so does
# each one-hot cell.
MAX_FOR_LOGISTIC = 30_000_000
MAX_FOR_BOOSTING = 5_000_000
MAX_CLASSES_FOR_BOOSTING = 30  # it grows a tree for each
MAX_CLASSES_FOR_WORD_PAIRS = 10  # with more, pairs take five times as long, and each class has too few of them
VALUES_IN_HOG = 1000
VALUES_IN_EMBEDDING = 400
MIN_SIDE_FOR_HOG = 16
QUICK_BOOSTING = {"max_iter": 40, "learning_rate": 0.25}


def reference_models_for(dataset: Dataset, rebalanced: bool, encoder: bool | str = False) -> dict[str, dict[str, Any]]:
    """Entries of `models`, each under a name that tells it from those for other kinds of data.

    Where the families move their threshold for a rare class, the yardsticks are `rebalanced` too. Where they may use
    an `encoder` on whole samples, so does a yardstick.
    """
    X, found = dataset.X, {}
    logistic: dict[str, Any] = {"model": "logistic"}
    boosting: dict[str, Any] | None = {"model": "boosting", "params": QUICK_BOOSTING}
    values, variant = _count_values(dataset), ""
    if dataset.kind == "text":
        logistic["features"], boosting, variant = ["tfidf"], None, "_text"
        if len(dataset.classes) <= MAX_CLASSES_FOR_WORD_PAIRS:
            # Each part has unit length. In one vector, the many rare pairs would drown the words.
            logistic["features"], variant = [{"union": ["tfidf", {"tfidf": {"ngram_range": [2, 2]}}]}], "_word_pairs"
    elif boosting and "text" in dataset.schema.columns.values():
        logistic["features"] = boosting["features"] = ["tfidf"]
        variant = "_mixed"
    elif dataset.kind == "images" and min(X.shape[1:3]) >= MIN_SIDE_FOR_HOG:
        logistic["features"] = ["hog"]
        values, boosting, variant = VALUES_IN_HOG * len(X), None, "_hog"
    if encoder and dataset.kind != "table":
        logistic = {"model": "logistic", "features": ["embed" if encoder is True else {"embed": {"model": encoder}}]}
        values, boosting, variant = VALUES_IN_EMBEDDING * len(X), None, "_embedded"
    n_classes = len(dataset.classes)
    work = values * (n_classes if n_classes > 2 else 1)
    if work <= MAX_FOR_LOGISTIC:
        found[f"logistic{variant}"] = logistic
    if boosting and work <= MAX_FOR_BOOSTING and n_classes <= MAX_CLASSES_FOR_BOOSTING and not sparse.issparse(X):
        found[f"boosting{variant}"] = boosting
    return {f"{key}_rebalanced": model | {"threshold": "auto"} for key, model in found.items()} if rebalanced else found


def _count_values(dataset: Dataset) -> int:
    X = dataset.X
    if dataset.kind == "text":
        return sum(map(len, X))
    if dataset.kind != "table":
        return int(X.nnz if sparse.issparse(X) else X.size)
    kinds = dataset.schema.columns
    levels = sum(X[name].nunique() for name in kinds if kinds[name] == "category")
    characters = sum(X[name].str.len().sum() for name in kinds if kinds[name] == "text")
    return int(X.size + characters + len(X) * levels * (levels <= MAX_DENSE_LEVELS))

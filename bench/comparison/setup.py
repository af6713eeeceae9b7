"""Turn `compare`'s arguments into a config: the data sets, their splits, the two families and the reference models."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import numpy as np

from bench.comparison.references import reference_models_for
from bench.comparison.sources import ColumnFlags, DatasetEntry, entry_for
from bench.comparison.splitting import add_split, limit_test_rows
from bench.config.entries import RESERVED_NAMES, Duplicates, as_list, is_samples
from bench.config.load import load_config
from bench.config.yaml_files import OneLine, as_yaml
from bench.data.dataset import Dataset
from bench.data.loaders import Loaded, load_dataset
from bench.data.tables.loader import flag_options
from bench.data.tables.table_options import FLAGS, TableOptions
from bench.errors import UserError, collect_notes, suggest
from bench.registry import METRICS
from bench.utils.files import BEST_FILE, CONFIG_FILE, portable
from bench.utils.options import options_of

INNER_FOLDS = 3  # they score as many rows as five would, and choose as well
MAX_SPLITS = 1000
IMBALANCE_RATIO = 4  # the commonest class over the rarest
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
        add_split(entry, dataset, folds, seeds, metric or "accuracy")
        limit_test_rows(entry, dataset, metric or "accuracy")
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

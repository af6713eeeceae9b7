"""The winner of a finished run, and the config that trains it."""

import os
import warnings
from pathlib import Path
from typing import Any

from bench.analysis.families import ranked_models
from bench.analysis.tables import AnalysedRun, families
from bench.catalogue.loaders import PYTHON_DATA
from bench.config.load import load_config
from bench.config.settings import Config
from bench.errors import UserError
from bench.locations import BEST_FILE, recorded_folders
from bench.results.records import stored_recipes
from bench.serving.train import pick, train
from bench.serving.trained import TrainedModel

NO_CONTENDERS = ("yardstick", "trivial")


def train_from_run(
    run: AnalysedRun, config: Config | None, folder: Path | None, dataset: str | None, model: str | None
) -> TrainedModel:
    """`config` is the run's own, if it is still at hand; `folder` is where the run was read from."""
    facts = run.manifest["datasets"][dataset := pick(dataset, run.manifest["datasets"], "dataset")]
    if model and facts["best"] and model.startswith(("best_", "simple_")) and model not in facts["pipelines"]:
        raise UserError(
            f"'{model}' is no model of this run. For its recipes, train from {(folder or Path()) / BEST_FILE}."
        )
    model = pick(model, facts["pipelines"], "model") if model else _winner(run, dataset)
    config = config or _config_of(run.manifest, folder, dataset, model)
    return train(config, dataset, model, facts["fingerprint"], facts["encoders"].get(model, ()))


def _winner(run: AnalysedRun, dataset: str) -> str:
    metric, kinds = run.manifest["config"]["metric"], families(run, dataset)
    if not (ranked := list(ranked_models(run.summary, dataset, metric).index)):
        raise UserError(f"no model has a score on {dataset}, so there is no winner to train.")
    winner = next((model for model in ranked if kinds[model] not in NO_CONTENDERS), ranked[0])
    if winner != ranked[0]:
        warnings.warn(
            f"{ranked[0]} scored better than {winner}, but only as a yardstick; --model picks it.", stacklevel=2
        )
    return winner


def _config_of(manifest: dict[str, Any], folder: Path | None, dataset_name: str, model_name: str) -> Config:
    stored, facts = manifest["config"], manifest["datasets"][dataset_name]
    [dataset] = (each for each in stored["datasets"] if each["name"] == dataset_name)
    recipe = stored_recipes(manifest, dataset_name)[model_name]
    if dataset["loader"] == PYTHON_DATA:
        raise _not_stored("its data")
    split = {key: dataset["split"][key] for key in ("seeds", "duplicates")}
    split |= {"method": "time", "by": dataset["split"]["by"]} if dataset["split"]["method"] == "time" else {}
    entry = {key: dataset[key] for key in ("loader", "name", "positive")} | dataset["options"]
    entry |= {"features": _steps(dataset["features"]), "split": split | {"seeds": list(split["seeds"])}}
    if dataset["loader"] == "images" and facts["encoders"]:  # another model's encoder may have settled it
        entry["size"] = facts["shape"][2:0:-1]
    model = _entry(recipe, model_name) | {key: recipe[key] for key in ("engine", "raw", "threshold", "calibrate")}
    members = zip(recipe["members"], recipe["weights"], strict=True)
    model["members"] = [_entry(member, member["model"]) | {"weight": weight} for member, weight in members]
    model |= {"name": model_name, "tune": recipe["grid"]}
    settings = {"datasets": [entry], "models": [model]} | {key: stored[key] for key in ("metric", "tune_folds")}
    return load_config(_with_home(settings), also=recorded_folders(stored["folders"], folder))


def _with_home(value: Any) -> Any:
    """A manifest writes the home folder as `~`, in a model's parameters too."""
    if isinstance(value, dict):
        return {key: _with_home(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_with_home, value))
    return os.path.expanduser(value) if isinstance(value, str) and value.startswith(("~/", "~\\")) else value


def _entry(recipe: dict[str, Any], name: str) -> dict[str, Any]:
    if recipe["source"]:
        raise _not_stored(f"the model '{name}'")
    return {"model": recipe["model"], "params": recipe["params"], "features": _steps(recipe["steps"])}


def _steps(stored: list[dict[str, Any]]) -> list[dict[str, Any]]:
    for step in (step for step in stored if step.get("source")):
        raise _not_stored(f"the step {step['name']}")
    return [
        {"union": list(map(_steps, step["parts"])), **step["params"]}
        if step["parts"]
        else {step["name"]: step["params"]}
        for step in stored
    ]


def _not_stored(what: str) -> UserError:
    advice = "Pass what `run` or `compare` returned to `bench.train`"
    return UserError(f"this run was given {what} as a Python object, which its folder does not hold. {advice}.")

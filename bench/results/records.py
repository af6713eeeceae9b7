"""What a baseline keeps of a run's data and settings, to say later what has changed. It is little but checksums."""

import json
from typing import Any, Self

import xxhash
from pydantic import BaseModel, model_validator

MOST_COLUMNS = 200
PLACES = ("path", "test")  # they differ from machine to machine, and the fingerprint covers what they hold


class ModelRecord(BaseModel):
    steps: str
    settings: dict[str, str]
    code: str | None


class DataRecord(BaseModel):
    """A run of format 1 has no `sizes`, `sketch` or `code`."""

    classes: list[str]
    sizes: list[int]
    columns: list[str] = []  # of a table that is not too wide to list
    settings: dict[str, str]
    models: dict[str, ModelRecord]
    sketch: dict[str, int]  # some samples' checksums, each with the number of its class, or -1

    @model_validator(mode="after")
    def _names_known_classes(self) -> Self:
        if max(self.sketch.values(), default=0) >= len(self.classes):
            raise ValueError("its sketch has a class that it does not list")
        return self

    @property
    def rows(self) -> dict[str, str | None]:
        return {key: self.classes[code] if code >= 0 else None for key, code in self.sketch.items()}


def stored_recipes(manifest: dict[str, Any], dataset: str) -> dict[str, dict[str, Any]]:
    """By the name of each model that runs on this data set."""
    models = manifest["config"]["models"]
    return {each["name"]: each["recipe"] for each in models if dataset in (each.get("datasets") or [dataset])}


def data_records(manifest: dict[str, Any]) -> dict[str, DataRecord]:
    config, records = manifest["config"], {}
    for entry in config["datasets"]:
        facts, models = manifest["datasets"][entry["name"]], {}
        recipes = stored_recipes(manifest, entry["name"])
        for name, steps in facts["pipelines"].items():
            recipe = recipes[name]
            settings = {key: recipe[key] for key in ("model", "params", "engine", "raw", "threshold", "calibrate")}
            settings["members"] = list(zip(recipe["weights"], recipe["members"], strict=True))
            settings |= {"features": recipe["steps"], "tune": recipe["grid"]}
            if name in facts["choosers"]:
                settings |= {key: config[key] for key in ("metric", "tune_folds")}
            code = facts["code"].get(name)
            models[name] = ModelRecord(steps=" + ".join(steps), settings=_checksums(settings), code=code)
        settings = {key: value for key, value in entry["options"].items() if key not in PLACES}
        settings |= {key: entry[key] for key in ("loader", "features", "positive")}
        settings |= {f"split.{key}": value for key, value in entry["split"].items()}
        records[entry["name"]] = DataRecord(
            classes=facts["classes"],
            sizes=facts["sizes"],
            columns=list(columns) if len(columns := facts["columns"]) <= MOST_COLUMNS else [],
            settings=_checksums(settings),
            models=models,
            sketch=facts["sketch"],
        )
    return records


def _checksums(settings: dict[str, Any]) -> dict[str, str]:
    """Of those that are set. An option may be a password, and a baseline is committed."""
    texts = {key: json.dumps(value, default=str) for key, value in settings.items() if value}
    return {key: xxhash.xxh32_hexdigest(text.encode())[:6] for key, text in texts.items()}

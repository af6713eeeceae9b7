"""Commands that save a model and apply it."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from bench.cli.experiments import ConfigFile
from bench.console import visible
from bench.errors import UserError, suggest


def train(
    config: ConfigFile,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to save the model.")],
    dataset: Annotated[str | None, typer.Option(help="A data set's name in the config.")] = None,
    model: Annotated[str | None, typer.Option(help="A model's name in the config.")] = None,
) -> None:
    """Fit a model on all of a data set and save the whole pipeline."""
    from bench.config.load import load_config
    from bench.serving import model_file, train

    trained = train.train(load_config(config), dataset, model)
    model_file.save_model(trained, out)
    print(visible(f"Saved {out}: {' → '.join(trained.steps)}"))


def predict(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A model saved by `train`.")],
    inputs: Annotated[list[str], typer.Argument(metavar="INPUT...", help="Files or folders; - is stdin.")],
    threshold: Annotated[
        float | None, typer.Option(min=0, max=1, metavar="P", help="The probability that the positive class needs.")
    ] = None,
    positive: Annotated[str | None, typer.Option(metavar="CLASS", help="The class that --threshold is for.")] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Add a column that says why.")] = False,
    encoding: Annotated[str | None, typer.Option(help="The inputs' text encoding; default: detected.")] = None,
    trust: Annotated[
        list[str] | None, typer.Option(metavar="CLASS", help="A class of your own that the file may use.")
    ] = None,
) -> None:
    """Label new text (a message a line), images or table rows. Prints CSV."""
    import pandas as pd

    from bench.imports import search_also
    from bench.results.csv_files import write_csv
    from bench.serving.model_file import load_model
    from bench.serving.samples import read_batches

    search_also([str(Path.cwd())] if trust else [])
    model = load_model(file, trust=trust or ())
    if positive is not None and positive not in model.classes:
        raise UserError(f"--positive: the model has no class '{positive}'. {suggest(positive, model.classes)}")
    model.positive = model.positive and (positive or model.positive)
    columns = ["sample", "predicted", *(f"p_{name}" for name in model.classes), *["explanation"] * explain]
    started = False
    for names, samples in read_batches(inputs, model.kind, model.schema, encoding):
        table = model.apply(samples, threshold, explain).assign(sample=names)
        write_csv(table[columns], sys.stdout, header=not started)
        started = True
    if not started:
        write_csv(pd.DataFrame(columns=columns), sys.stdout)

"""Commands that save a model and apply it."""

from pathlib import Path
from typing import Annotated

import typer

from bench.cli.arguments import given_flags, with_table_flags, with_wildcards
from bench.console import name_as_flags, warn
from bench.errors import UserError, suggest
from bench.utils.wording import visible


def train(
    source: Annotated[Path, typer.Argument(metavar="DIR|CONFIG", help="A finished run's folder, or a config.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to save the model.")],
    dataset: Annotated[str | None, typer.Option(help="A data set's name, if there are several.")] = None,
    model: Annotated[str | None, typer.Option(help="A model's name; default: the run's winner.")] = None,
) -> None:
    """Fit a run's winner, or a config's model, on all of a data set, and save the whole pipeline."""
    from bench import api
    from bench.serving.model import untrusted_classes

    trained = api.train(source, dataset=dataset, model=model)
    trained.save(out)
    print(visible(f"Saved {out}: {' → '.join(trained.steps)}"))
    if classes := untrusted_classes(out):
        print(visible(f"To use it, give `predict`: {' '.join(f'--trust {name}' for name in classes)}"))


@with_table_flags(["text", "missing", "decimal", "header", "delimiter", "encoding", "sheet", "day_first"])
def predict(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A model saved by `train`.")],
    inputs: Annotated[list[str], typer.Argument(metavar="INPUT...", help="Files or folders; - is stdin.")],
    threshold: Annotated[
        float | None, typer.Option(min=0, max=1, metavar="P", help="The probability that the positive class needs.")
    ] = None,
    positive: Annotated[str | None, typer.Option(metavar="CLASS", help="The class that --threshold is for.")] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Add a column that says why.")] = False,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="Copy this input column, such as an id. Repeatable.")
    ] = None,
    brief: Annotated[bool, typer.Option("--brief", help="Only the kept columns and the label, by its name.")] = False,
    trust: Annotated[
        list[str] | None, typer.Option(metavar="CLASS", help="A class of your own that the file may use.")
    ] = None,
    **flags: object,
) -> None:
    """Label new text (a message a line), images or table rows. Prints CSV."""
    import pandas as pd

    from bench.data.tables.loader import flag_options
    from bench.results.store import print_csv
    from bench.serving.inputs import read_batches
    from bench.serving.model import load_model
    from bench.utils.imports import search_also
    from bench.utils.spelling import find_class

    name_as_flags(flags)
    options = flag_options(given_flags(flags), "predict")
    search_also([str(Path.cwd())] if trust else [])
    model = load_model(file, trust=trust or ())
    if positive is not None:
        if (code := find_class(positive, model.class_names)) is None:
            raise UserError(f"--positive: the model has no class '{positive}'. {suggest(positive, model.class_names)}")
        model.positive_name = model.positive_name and model.class_names[code]
    keep = list(dict.fromkeys(keep or ()))
    headers = {name: name for name in ["predicted", *(f"p_{name}" for name in model.class_names)]}
    if brief:
        headers = {"predicted": model.schema.label[0] if len(model.schema.label) == 1 else "predicted"}
    if explain:
        headers["explanation"] = "explanation"
    if clashes := [name for name in keep if name in headers.values()]:
        raise UserError(f"--keep: the output has a column '{clashes[0]}' of its own. Rename it in the input.")
    id_columns = keep if (brief and keep) or "sample" in keep else ["sample", *keep]
    batches = read_batches(with_wildcards(inputs), model.kind, model.schema, options, keep, model.class_names)
    has_printed = False
    n_escaped = 0
    for identifiers, samples in batches:
        predictions = model.apply(samples, threshold, explain)[list(headers)].rename(columns=headers)
        n_escaped += print_csv(pd.concat([identifiers[id_columns], predictions], axis=1), header=not has_printed)
        has_printed = True
    if not has_printed:
        n_escaped = print_csv(pd.DataFrame(columns=[*id_columns, *headers.values()]))
    if n_escaped:
        warn(f"{n_escaped:,} cell(s) got an apostrophe in front, as a spreadsheet could run them as formulas.")

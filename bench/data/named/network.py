"""The `network` loader."""

from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt

from bench.bayes.network import load_network
from bench.data.dataset import Dataset
from bench.data.labels import encode_labels
from bench.data.schema import schema_of
from bench.data.tables.sheet import check_size
from bench.errors import UserError


def network(
    target: str,
    network: str | None = None,
    path: Path | None = None,
    samples: Annotated[int, Field(ge=10, le=10_000_000)] = 5000,
    seed: NonNegativeInt = 0,
) -> Dataset:
    """Rows drawn from a Bayesian network: a classic one by name, or a BIF file at `path`."""
    if (network is None) == (path is None):
        raise UserError("the network loader needs either `network` (a classic network's name) or `path`.")
    net = load_network(network or str(path))
    target = net.variable(target)
    check_size(net.name, samples, len(net.states))
    drawn = net.sample(samples, seed)
    states = np.array(net.states[target], dtype=object)
    # Encoded together, so that both use one numbering of the classes.
    codes, classes = encode_labels(np.concatenate([states[drawn[target]], states[net.likeliest(target, drawn)]]))
    columns = {name: pd.Categorical.from_codes(drawn[name], net.states[name]) for name in net.states}
    frame = pd.DataFrame(columns).drop(columns=target)
    return Dataset("table", frame, codes[:samples], classes, optimal=codes[samples:], schema=schema_of(frame, {}))

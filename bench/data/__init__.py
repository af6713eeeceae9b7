"""Read samples and labels into a `Dataset`, and audit them for what would inflate a model's scores."""

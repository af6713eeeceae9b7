"""From a recipe to fitted steps and a model: one path for measuring, tuning and `train`."""

"""From benchmark to use: train a pipeline, save it, and apply it to new samples."""

"""Whatever is chosen on inner folds: tuned values, a family's best recipes, calibration and thresholds."""

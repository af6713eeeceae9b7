"""The regression gate: baselines, the check of a run against one, and the history of scores."""

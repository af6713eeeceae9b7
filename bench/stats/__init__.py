"""From a run's raw tables to its conclusions: intervals, tests, verdicts and ranks."""

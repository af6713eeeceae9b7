"""Identity by content: fingerprints of values and of the code behind them, for resuming and the feature store."""

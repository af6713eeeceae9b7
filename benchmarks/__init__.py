"""Speed, memory and reliability, measured side by side: `python -m benchmarks`."""

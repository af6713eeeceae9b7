"""Run the named benchmarks, or all of them. Each prints a Markdown table."""

import argparse
from importlib import import_module

from loky import cpu_count

from bench.runner.machine import cpu_name, versions

NAMES = ["compare", "engines", "everyday", "reading", "growth", "process", "memory", "overhead", "audit", "kills"]
NAMES += ["false_winners", "decisions", "gate", "edits", "encoders", "diagnosis", "explain", "no_numkong", "size"]
NAMES += ["busy", "logistic", "suspects", "one_row", "shapes"]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    names = parser.parse_args().names or NAMES
    if unknown := set(names) - set(NAMES):
        parser.error(f"no benchmark is named {', '.join(unknown)}")
    print(f"{cpu_name()}, {cpu_count()} cores; {', '.join(f'{name} {number}' for name, number in versions().items())}")
    for name in names:
        module = import_module(f"benchmarks.{name}")
        print(f"\n## {name}: {(module.__doc__ or '').splitlines()[0]}\n", flush=True)
        module.main()

"""Run the command line, as `python -m bench`."""

from bench.cli import main

if __name__ == "__main__":
    main()

name: bench

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  regression:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - run: pip install .
      - name: Run, and compare with the baseline
        run: python -m bench run configs/faces.yaml --out results/ci --baseline results/baselines/faces
      - name: Post the summary
        if: ${{ !cancelled() }}
        run: |
          for file in results/ci/regression.md results/ci/summary.md; do
            if [ -f "$file" ]; then cat "$file" >> "$GITHUB_STEP_SUMMARY"; fi
          done
      - name: Upload the report
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: bench-report
          path: results/ci

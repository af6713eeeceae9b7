"""Summaries, verdicts and regression checks: tables in, tables out."""

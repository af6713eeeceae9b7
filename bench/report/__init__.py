"""Figures, HTML, Markdown, JUnit and the terminal. Reports read stored results, never live models."""

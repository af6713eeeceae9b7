"""YAML to typed, frozen settings, with errors that give the file and the line."""

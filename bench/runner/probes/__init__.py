"""The extra measuring that `explain` asks for. Nothing here is timed, and nothing feeds back into a score."""

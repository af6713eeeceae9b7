"""Feature steps: transformers from images, text or tables to numbers."""

"""What a config can name. A model, step, loader or metric is declared here once; no other code asks its name."""

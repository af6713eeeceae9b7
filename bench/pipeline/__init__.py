"""From a recipe in the config to a fitted chain of feature steps and a classifier."""

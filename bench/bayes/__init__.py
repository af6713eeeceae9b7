"""Beta updating and Bayesian networks."""

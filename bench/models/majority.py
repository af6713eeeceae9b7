"""The model that ignores its input."""

from sklearn.dummy import DummyClassifier


def majority() -> DummyClassifier:
    """Always answers the commonest training class: the score to beat."""
    return DummyClassifier(strategy="prior")

"""The named text sets."""

import html
import re

import numpy as np

from bench.data.dataset import Dataset
from bench.data.labels import encode_labels
from bench.data.named.download import SOURCES, fetch
from bench.errors import UserError
from bench.textfile import read_text

EMOTIONS = ("anger", "disgust", "fear", "joy", "sadness", "surprise")


def sms() -> Dataset:
    """5,574 text messages, 747 of them spam."""
    lines = _read("sms", "SMSSpamCollection").rstrip("\n").split("\n")
    labels, _, messages = zip(*(line.partition("\t") for line in lines), strict=True)
    credit = "SMS Spam Collection: Almeida, Gómez Hidalgo and Yamakami, DocEng 2011"
    return Dataset("text", np.array(messages, dtype=object), *encode_labels(labels), credit=credit)


def emotions() -> Dataset:
    """1,246 news headlines, each with shares of six emotions. The trial part trains; the test part tests."""
    texts, scores, is_test = [], [], []
    for part in ("trial", "test"):
        # The test file has bare ampersands, which an XML parser refuses.
        markup = _read("emotions", f"affectivetext_{part}.xml")
        headlines = dict(re.findall(r'<instance id="(\d+)">(.*?)</instance>', markup))
        for line in _read("emotions", f"affectivetext_{part}.emotions.gold").splitlines():
            number, *marks = line.split() or [""]
            if any(map(int, marks)):  # four trial headlines have no emotion at all
                texts.append(html.unescape(headlines[number]))
                scores.append(list(map(int, marks)))
                is_test.append(part == "test")
    shares = np.array(scores) / np.sum(scores, axis=1, keepdims=True)
    return Dataset(
        "text",
        np.array(texts, dtype=object),
        shares.argmax(axis=1).astype(np.int32),
        EMOTIONS,
        shares=shares,
        is_test=np.array(is_test),
        credit="Affective Text: Strapparava and Mihalcea, SemEval-2007 Task 14, and its annotators",
    )


def _read(name: str, file: str) -> str:
    root = fetch(name, SOURCES[name])
    if (path := next(root.rglob(file), None)) is None:
        raise UserError(f"{root}: lacks {file}. Delete the folder to fetch it again.")
    return read_text(path, "utf-8")

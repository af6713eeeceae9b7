"""The same job as a plain scikit-learn script: python benchmarks/plain.py OUT DATA_FOLDER NAME..."""

import sys
import time
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn
from sklearn.datasets import load_digits
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import accuracy_score, confusion_matrix
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier


def load(name: str, data: Path) -> tuple[np.ndarray, np.ndarray]:
    if name == "digits":
        return load_digits(return_X_y=True)
    if name == "sms":
        lines = next(data.rglob("SMSSpamCollection")).read_text("utf-8").rstrip("\n").split("\n")
        labels, texts = zip(*(line.split("\t", 1) for line in lines), strict=True)
        return np.array(texts, dtype=object), np.array(labels)
    import cv2

    files = sorted(file for file in data.rglob("*.jpg") if "gotone" not in file.parts)
    pixels = [cv2.imread(str(file), cv2.IMREAD_GRAYSCALE) for file in files]
    X = np.array([cv2.resize(p, (180, 200), interpolation=cv2.INTER_AREA).ravel() for p in pixels], np.float32)  # type: ignore[arg-type]
    return X, np.array([file.parent.name for file in files]) if name == "faces94" else np.arange(len(X)) // 80


def main(out: Path, data: Path, names: list[str]) -> None:
    rows = []
    for name in names:
        X, y = load(name, data / name)
        matrices: dict[str, np.ndarray] = {}
        for seed in range(10):
            train, test, y_train, y_test = train_test_split(X, y, test_size=0.2, random_state=seed, stratify=y)
            if name == "sms":
                words = CountVectorizer(token_pattern="[a-z]+", dtype=np.float32)
                train, test = words.fit_transform(train), words.transform(test)
            for label, model in (("gaussian_nb", GaussianNB()), ("knn", KNeighborsClassifier())):
                dense = name == "sms" and label == "gaussian_nb"
                known, asked = (train.toarray(), test.toarray()) if dense else (train, test)
                start = time.perf_counter()
                model.fit(known, y_train)
                fitted = time.perf_counter()
                predicted = model.predict(asked)
                seconds = (fitted - start, time.perf_counter() - fitted)
                rows.append((name, label, seed, accuracy_score(y_test, predicted), *seconds))
                matrices[label] = matrices.get(label, 0) + confusion_matrix(y_test, predicted)
        figure, panels = plt.subplots(1, 2, figsize=(12, 5))
        for panel, (label, matrix) in zip(panels, matrices.items(), strict=True):
            seaborn.heatmap(matrix, annot=len(matrix) <= 20, fmt="d", ax=panel).set_title(label)
        figure.savefig(out / f"{name}.png")
    table = pd.DataFrame(rows, columns=["dataset", "model", "seed", "accuracy", "fit_seconds", "predict_seconds"])
    table.to_csv(out / "runs.csv", index=False)
    print(table.groupby(["dataset", "model"]).accuracy.mean())


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])

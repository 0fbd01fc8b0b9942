"""How an X-ray model holds up when films change. HEALTHY holds screening films, of which `test` is taken.

Usage: python benchmarks/robustness.py DATA [SPLIT [MODEL [HEALTHY]]]
"""

import sys
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

import lungsdk
from lungsdk.datasets.films import labelled_films
from lungsdk.datasets.labelled_set import LabelledSet
from lungsdk.evaluation.metrics import auc
from lungsdk.imaging.film import to_unit_range
from lungsdk.readers.film import read_film

SIDE = 512
HEALTHY = -1  # beside the labels 0 and 1
RNG = np.random.default_rng(0)


def noisy(film: np.ndarray, sigma: float) -> np.ndarray:
    return film + sigma * RNG.standard_normal(film.shape, np.float32)


CHANGES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "None": lambda film: film,
    "Gamma 0.45": lambda film: film**0.45,
    "Gamma 2.2": lambda film: film**2.2,
    "Blur, sigma 1.7 px": lambda film: cv2.GaussianBlur(film, (0, 0), 1.7),
    "Blur, sigma 2.3 px": lambda film: cv2.GaussianBlur(film, (0, 0), 2.3),
    "Unsharp mask, amount 2": lambda film: (3 * film - 2 * cv2.GaussianBlur(film, (0, 0), 3)).clip(0, 1),
    "Noise, 3% of the range": lambda film: noisy(film, 0.03),
    "Noise, 5% of the range": lambda film: noisy(film, 0.05),
    "Noisy black border, 20% a side": lambda film: noisy(np.pad(film, SIDE // 5), 0.002),
    "Shrunk to 224 px": lambda film: cv2.resize(film, (224, 224), interpolation=cv2.INTER_AREA),
}


def main(data: str, split: str = "test", name: str = "cxr-nodule", healthy: str | None = None) -> None:
    data_set, model = LabelledSet.read(Path(data)), lungsdk.load(name)
    labelled = labelled_films(data_set, data_set.in_split(split, model.bundle.manifest.split))
    rows = LabelledSet.read(Path(healthy), ("file", "split", "finding")).in_split("test") if healthy else []
    paths = [each.path for each in labelled] + [row.file("file") for row in rows if row.get("finding") == "none"]
    films = list(map(shown, paths))
    labels = np.array([each.positive for each in labelled] + [HEALTHY] * (len(paths) - len(labelled)))
    print("| Change | AUC | Sensitivity | Specificity | On healthy films | Refused |\n|---|---|---|---|---|---|")
    for title, change in CHANGES.items():
        scores = np.array([result.score for result in model.predict_many(map(change, films))], float)
        assessed = ~np.isnan(scores)
        flagged, rated = scores >= model.threshold, assessed & (labels != HEALTHY)
        right = [(flagged == (label == 1))[assessed & (labels == label)] for label in (1, 0, HEALTHY)]
        rates = " | ".join(f"{each.mean():.0%}" if len(each) else "" for each in right)
        print(f"| {title} | {auc(labels[rated] == 1, scores[rated]):.3f} | {rates} | {1 - assessed.mean():.1%} |")


def shown(path: Path) -> np.ndarray:
    film = read_film(path)
    brightness = film.apply_luts(film.pixels.astype(np.float32))
    return to_unit_range(cv2.resize(brightness, (SIDE, SIDE), interpolation=cv2.INTER_AREA))


if __name__ == "__main__":
    if not 2 <= len(sys.argv) <= 5:
        sys.exit(__doc__)
    main(*sys.argv[1:])

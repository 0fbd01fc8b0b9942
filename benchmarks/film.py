"""File to result for a DICOM film: lungsdk against the same INT8 network behind pydicom and OpenCV.

Usage: python benchmarks/film.py [FILM.dcm ...]
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import pydicom
from pydicom.pixels import apply_modality_lut, apply_voi_lut

import lungsdk
from lungsdk.cli import demo_film
from lungsdk_runtimes import CPU_RUNTIMES, is_installed
from timing import median_milliseconds


def hand_built_input(path: Path) -> np.ndarray:
    dataset = pydicom.dcmread(path)
    shown = apply_voi_lut(apply_modality_lut(dataset.pixel_array, dataset), dataset)
    small = cv2.resize(shown.astype(np.float32), (384, 384), interpolation=cv2.INTER_AREA)
    if dataset.PhotometricInterpretation == "MONOCHROME1":
        small = -small
    return ((small - small.min()) / np.ptp(small))[None, None]


def compare(path: Path, runtime: str) -> str:
    model = lungsdk.load(runtime=runtime, precision="int8")
    result, prepared = model.predict(path), {"film": hand_built_input(path)}
    if result.reason:
        sys.exit(result.reason.message)
    ours, theirs, bare = median_milliseconds(
        {
            "lungsdk": lambda: model.predict(path),
            "hand-built": lambda: model.engine.run({"film": hand_built_input(path)}),
            "bare graph": lambda: model.engine.run(prepared),
        },
        turns=8,
        calls=10,
    ).values()
    scores = f"{result.score:.3f}, {model.engine.run(prepared)['score'][0]:.3f}"
    return f"| {path.name} | {runtime} | {ours:.1f} | {theirs:.1f} | {theirs / ours:.1f}x | {bare:.1f} | {scores} |"


if __name__ == "__main__":
    print("| Film | Runtime | lungsdk, ms | Hand-built, ms | Speed-up | Bare graph, ms | Scores |")
    print("|---|---|---|---|---|---|---|")
    for film in [Path(name) for name in sys.argv[1:]] or [demo_film()]:
        for installed in filter(is_installed, CPU_RUNTIMES):
            print(compare(film, installed))

"""Folder to result for one click in a CT series: lungsdk against pydicom and the same network in PyTorch.

Usage: python benchmarks/series.py FOLDER X,Y,Z

The rival runs the network once, where lungsdk may centre its window and run it again. Its weights are untrained,
which does not change its speed.
"""

import sys
from pathlib import Path

import numpy as np
import pydicom
import torch

import lungsdk
from lungsdk.points import parse_point
from lungsdk.window import Window, graph_inputs
from lungsdk_runtimes import CPU_RUNTIMES, is_installed
from lungsdk_train.ct.network import CtNodule
from timing import median_milliseconds


@torch.inference_mode()
def hand_built(network: CtNodule, folder: Path, point: list[float]) -> object:
    slices = sorted(map(pydicom.dcmread, folder.glob("*.dcm")), key=lambda each: each.ImagePositionPatient[2])
    first = slices[0]
    hu = np.stack([each.pixel_array for each in slices]) * np.float32(first.RescaleSlope) + np.float32(
        first.RescaleIntercept
    )
    spacing = (*first.PixelSpacing[::-1], slices[1].ImagePositionPatient[2] - first.ImagePositionPatient[2])
    volume = lungsdk.Volume.from_array(hu, spacing=spacing, origin=first.ImagePositionPatient)
    inputs = graph_inputs(volume.sample(Window.around(np.array(point), 1).points()), 1)
    return network(**{name: torch.from_numpy(values) for name, values in inputs.items()})


def compare(folder: Path, point: list[float], runtime: str) -> str:
    model, network = lungsdk.load("ct-nodule", runtime=runtime), CtNodule().eval()
    if reason := model.predict(folder, at=point).reason:
        sys.exit(reason.message)
    rivals = {
        "lungsdk": lambda: model.predict(folder, at=point),
        "hand-built": lambda: hand_built(network, folder, point),
    }
    ours, theirs = median_milliseconds(rivals, turns=5, calls=4).values()
    return f"| {folder.name} | {runtime}, {model.precision} | {ours:.0f} | {theirs:.0f} | {theirs / ours:.1f}x |"


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    print("| Series | Engine | lungsdk, ms | Hand-built, ms | Speed-up |")
    print("|---|---|---|---|---|")
    for installed in filter(is_installed, CPU_RUNTIMES):
        print(compare(Path(sys.argv[1]), parse_point(sys.argv[2]), installed))

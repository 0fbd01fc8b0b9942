"""The pipelines that a competent user would build without lungsdk.

Each imports what it needs when it is made, so that a cold start pays for that and no more. Where a peer's weights
are not to be had offline they are random, which does not change its speed.
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

os.environ |= {"NNCF_CI": "1", "ORT_DISABLE_TELEMETRY": "1"}  # or they would report over the network
Peer = Callable[[Path], Any]


def film_input(path: Path, side: int) -> np.ndarray:
    """pydicom's decoder and LUTs, or OpenCV's, then OpenCV's resize."""
    import cv2
    import pydicom
    from pydicom.pixels import apply_modality_lut, apply_voi_lut

    shown: Any
    if path.suffix == ".dcm":
        dataset = pydicom.dcmread(path)
        shown = apply_voi_lut(apply_modality_lut(dataset.pixel_array, dataset), dataset).astype(np.float32)
        sign = -1 if dataset.PhotometricInterpretation == "MONOCHROME1" else 1
    else:
        shown, sign = cv2.imread(str(path), cv2.IMREAD_ANYDEPTH), 1
    small = cv2.resize(shown, (side, side), interpolation=cv2.INTER_AREA) * np.float32(sign)
    return ((small - small.min()) / np.ptp(small))[None, None]


def quantise_with_nncf(bundle: Path, films: list[Path], out: Path) -> Path:
    """NNCF's defaults, on the convolutions alone: the peak picking stays in floating point."""
    from lungsdk_runtimes.openvino_engine import openvino  # isort: skip (before NNCF, whose import would report)
    import nncf

    graph = openvino.Core().read_model(bundle / "model.onnx")
    graph.reshape([1, *list(graph.input().partial_shape)[1:]])
    outside = [
        node.friendly_name
        for node in graph.get_ops()
        if node.get_type_name()
        in ("MatMul", "Multiply", "Divide", "Subtract", "AvgPool", "Power", "ReduceMean", "ReduceMax")
    ]
    scope = nncf.IgnoredScope(names=outside, validate=False)
    quantised = nncf.quantize(
        graph,
        nncf.Dataset([film_input(film, graph.input().shape[-1]) for film in films]),
        subset_size=len(films),
        ignored_scope=scope,
    )
    openvino.save_model(quantised, out)
    return out


def on_openvino(graph: Path, threads: int = 0, streams: int = 1) -> Peer:
    import queue

    from lungsdk_runtimes.openvino_engine import openvino

    compiled = openvino.Core().compile_model(graph, "CPU", {"INFERENCE_NUM_THREADS": threads, "NUM_STREAMS": streams})
    idle, side = queue.SimpleQueue[Any](), compiled.input().shape[-1]
    for _ in range(streams):
        idle.put(compiled.create_infer_request())

    def score(path: Path) -> float:
        prepared, request = film_input(path, side), idle.get()
        try:
            return float(request.infer(prepared)["score"][0])
        finally:
            idle.put(request)

    return score


def on_onnxruntime(bundle: Path) -> Peer:
    import onnxruntime

    session = onnxruntime.InferenceSession(bundle / "model.onnx", providers=["CPUExecutionProvider"])
    side = session.get_inputs()[0].shape[-1]
    return lambda path: float(session.run(["score"], {"film": film_input(path, side)})[0][0])


def in_pytorch() -> Peer:
    import torch

    from lungsdk_train.cxr.contrast import GRID
    from lungsdk_train.cxr.network import CxrNodule

    network = CxrNodule().eval()
    return torch.inference_mode()(lambda path: network(torch.from_numpy(film_input(path, GRID))))


def torchxrayvision() -> Peer:
    """Its own reader, crop, resize and DenseNet-121, as its README has them."""
    import torch
    import torchxrayvision as xrv

    network, crop, resize = (
        xrv.models.DenseNet(weights=None).eval(),
        xrv.datasets.XRayCenterCrop(),
        xrv.datasets.XRayResizer(224),
    )
    return torch.inference_mode()(
        lambda path: network(torch.from_numpy(resize(crop(xrv.utils.load_image(str(path)))))[None])
    )


def ct_with_pydicom(point: tuple[float, ...]) -> Peer:
    import pydicom
    import torch
    from scipy.ndimage import map_coordinates

    network = _ct_network()

    def measure(folder: Path) -> Any:
        slices = sorted(map(pydicom.dcmread, folder.iterdir()), key=lambda each: each.ImagePositionPatient[2])
        first, stored = slices[0], np.stack([each.pixel_array for each in slices])
        spacing = np.array(
            [*first.PixelSpacing[::-1], slices[1].ImagePositionPatient[2] - first.ImagePositionPatient[2]]
        )
        places = ((np.indices((32,) * 3).T - 15.5 + point - np.array(first.ImagePositionPatient)) / spacing).T[::-1]
        hu = map_coordinates(stored, places, np.float32, 1) * float(first.RescaleSlope) + float(first.RescaleIntercept)
        return network(torch.from_numpy((hu.clip(-1024, 300) + 1024) / 1324))

    return measure


def ct_with_monai(point: tuple[float, ...]) -> Peer:
    """Cropped before it is resampled, which spares it the whole volume."""
    import torch

    vars(torch.jit).setdefault("interface", lambda kind: kind)  # MONAI 1.6 imports it, and torch 2.16 has none
    from monai import transforms

    network, load = _ct_network(), transforms.LoadImage(reader="PydicomReader", ensure_channel_first=True)
    prepare = transforms.Compose(
        [
            transforms.Spacing((1, 1, 1)),
            transforms.ResizeWithPadOrCrop(32),
            transforms.ScaleIntensityRange(-1024, 300, 0, 1, clip=True),
        ]
    )

    def measure(folder: Path) -> Any:
        volume = load(folder)
        centre = np.linalg.solve(volume.affine, [-point[0], -point[1], point[2], 1])[:3].round().astype(int)
        return network(prepare(transforms.SpatialCrop(centre.tolist(), (64, 64, 48))(volume))[0].as_tensor())

    return measure


def _ct_network() -> Callable[[Any], Any]:
    """Run once, where lungsdk may centre its window and run it again."""
    import torch

    from lungsdk_train.ct.network import CtNodule

    network = CtNodule().eval()
    return torch.inference_mode()(lambda window: network(window[None, None], torch.ones(1, 1)))

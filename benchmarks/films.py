"""A chest film from file to result: each engine, each form of file, a batch, and the peers beside them."""

import json
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

import inputs
import lungsdk
import peers
from engines import each_engine, grid_of
from lungsdk import Model
from lungsdk.cli import demo_film
from lungsdk.datasets.films import labelled_films
from lungsdk.datasets.labelled_set import LabelledSet
from lungsdk.evaluation.metrics import auc
from lungsdk.imaging.film import to_grid
from lungsdk.readers.film import read_film
from lungsdk.tasks.cxr import CxrDetection
from lungsdk_runtimes import is_installed
from timing import Bench

HAND_BUILT = "OpenVINO with NNCF INT8" if is_installed("openvino") else "Hand-built on ONNX Runtime"
TXV, BARE = "TorchXRayVision", "Bare detector"
CALIBRATION_FILMS = 64
MIXED = ("uncompressed", "JPEG lossless", "JPEG-LS", "JPEG 2000", "RLE", "JPEG baseline")


def measure(bench: Bench, model: Model, sides: list[int]) -> None:
    hand_built = _hand_built(bench, model)
    _engines_and_peers(bench, model, hand_built)
    _stages(bench, model)
    real = demo_film().with_name("RG1_J2KR.dcm")
    _against(bench, "The demo film in lossless JPEG 2000", real, model, hand_built(), weight=2)
    for side in sides:
        files, peer = inputs.films(bench.folder, side), hand_built()
        for form, path in files.items():
            _against(bench, f"{side} px, {form}", path, model, peer, weight=0.3)
        if side == sides[len(sides) // 2]:
            _batch(bench, [files[form] for form in MIXED] * 3, model, hand_built(streams=os.cpu_count()))


def _hand_built(bench: Bench, model: Model) -> Callable[..., peers.Peer]:
    if not is_installed("openvino"):
        return lambda **settings: peers.on_onnxruntime(model.path)
    films = [path for path, _ in _labelled(bench, "train")[:CALIBRATION_FILMS]] or [demo_film()]
    return partial(peers.on_openvino, peers.quantise_with_nncf(model.path, films, bench.folder / "nncf.xml"))


def _labelled(bench: Bench, split: str) -> list[tuple[Path, bool]]:
    if not bench.data or not (bench.data / "nih-cxr").is_dir():
        return []
    labelled = LabelledSet.read(bench.data / "nih-cxr")
    return [(film.path, film.positive) for film in labelled_films(labelled, labelled.in_split(split))]


def _engines_and_peers(bench: Bench, model: Model, hand_built: Callable[..., peers.Peer]) -> None:
    film, test, engines = demo_film(), _labelled(bench, "test"), each_engine(model)
    scorers: dict[str, peers.Peer] = {name: partial(_score, each) for name, (each, _) in engines.items()}
    scorers |= {HAND_BUILT: hand_built(), "Stock ONNX Runtime, FP32": peers.on_onnxruntime(model.path)}
    timed = scorers | {"The same network in PyTorch": peers.in_pytorch(), TXV: peers.torchxrayvision()}
    timed["lungsdk, without its locator"] = partial(_score, _without_locator(model))
    prepared = {"film": peers.film_input(film, grid_of(model))}
    rivals = {name: partial(peer, film) for name, peer in timed.items()} | {BARE: partial(model.engine.run, prepared)}
    for name, row in bench.race("A film, on every core", "The demo film", rivals, weight=3).items():
        row |= {"MB": engines[name][1]} if name in engines else {}
        if test and name in scorers:
            row["AUC"] = auc(
                np.array([positive for _, positive in test]), np.array([scorers[name](path) for path, _ in test])
            )
    alone = lungsdk.load(model.path, threads=1)
    rivals = {"lungsdk": partial(alone.predict, film), HAND_BUILT: partial(hand_built(threads=1), film)}
    bench.race("A film, on one thread", "The demo film", rivals | {BARE: partial(alone.engine.run, prepared)})


def _without_locator(model: Model) -> Model:
    copy = lungsdk.load(model.path)
    assert isinstance(copy.task, CxrDetection)
    copy.task.locator = None
    return copy


def _score(model: lungsdk.Model, path: Path) -> float:
    return model.predict(path).score or 0


def _stages(bench: Bench, model: Model) -> None:
    for path in (demo_film(), demo_film().with_name("RG1_J2KR.dcm")):
        film, result = read_film(path, grid_of(model)), model.predict(path)
        stages = {
            "All": partial(model.predict, path),
            "Read": partial(read_film, path, grid_of(model)),
            "Geometry": partial(to_grid, film, grid_of(model)),
            "Network": partial(model.engine.run, {"film": to_grid(film, grid_of(model)).image[None, None]}),
            "Output as JSON": lambda result=result: json.dumps(result.to_dict()),
            "All, with the marked picture": partial(model.predict, path, out=bench.folder / "marked"),
        }
        bench.race("Stages, each timed alone", path.name, stages, weight=0.5)  # type: ignore[arg-type]


def _against(bench: Bench, case: str, path: Path, model: Model, peer: peers.Peer, weight: float) -> None:
    if reason := model.predict(path).reason:
        raise lungsdk.LungSDKError(reason.message)
    bench.race(
        "Forms of film", case, {"lungsdk": partial(model.predict, path), HAND_BUILT: partial(peer, path)}, weight
    )


def _batch(bench: Bench, paths: list[Path], model: Model, peer: peers.Peer) -> None:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        rivals = {"lungsdk": lambda: list(model.predict_many(paths)), HAND_BUILT: lambda: list(pool.map(peer, paths))}
        for row in bench.race("A batch of mixed forms", f"{len(paths)} films", rivals).values():
            row["per second"] = 1000 * len(paths) / row["ms"]

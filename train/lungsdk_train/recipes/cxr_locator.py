"""Find the chest in a photograph, scan or screen capture, for cxr-nodule to assess."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import msgspec
import numpy as np

from lungsdk.datasets.films import labelled_films
from lungsdk.datasets.labelled_set import LabelledSet, split_of
from lungsdk.imaging.film import resized
from lungsdk.tasks.cxr.locator import TASK, LocatorSettings
from lungsdk_compile.run import Cases
from lungsdk_train import credits
from lungsdk_train.cxr.contrast import GRID
from lungsdk_train.cxr.films import load_films
from lungsdk_train.cxr.impostors import Impostors
from lungsdk_train.cxr.phantom import phantom
from lungsdk_train.locator.chests import Chest, read_chests
from lungsdk_train.locator.loss import ADULT_FROM, CHILD_BELOW, locator_loss
from lungsdk_train.locator.muon import Muon
from lungsdk_train.locator.network import CxrLocator
from lungsdk_train.locator.projections import read_projections
from lungsdk_train.locator.scenes import BATCH, Scenes
from lungsdk_train.loop import Stage
from lungsdk_train.recipes import option
from lungsdk_train.slices import read_slices
from lungsdk_train.trained import Section, Trained, predict
from lungsdk_train.trainer import Trainer

TODDLER_AGE = 3  # for a set of small children that gives no ages
IMPOSTOR_FILMS = 400
SEEMS_COVERED, DEVICE_SHARE = 0.3, 0.6  # against 1 for all other films together
CALIBRATION_SCENES, VALIDATION_SCENES = 192, 512
SETTINGS = LocatorSettings(
    margin=0.125,
    tolerance=0.06,
    child=0.98,
    side=0.9,
    covered=0.45,
    surely_covered=0.96,
    most_covered=0.12,
    most_grain=0.03,
)
LABELS = ["anything else", "one whole adult frontal chest"]


@dataclass(frozen=True)
class Options:
    steps: int = option(12000, "training steps")
    device_steps: int = option(2000, "further steps, with more films whose devices pass for labels")
    batch: int = option(96, "scenes in a step; best a multiple of 32")
    bedside: str = option("../hannover", "more adults' films, or none; a relative path starts at --data")
    children: str = option("../children", "small children's films to refuse, or none")
    scans: str = option("../chest-ct", "CT scans, whose side views are to be refused, or none")
    slices: str = option("../lidc-slices", "CT slices to refuse, or none")


def train(data: Path, options: Options, trainer: Trainer) -> Trained:
    data_set = LabelledSet.read(data)
    trainer.begin(data_set)
    named = {name: getattr(options, name) for name in ("bedside", "children", "scans", "slices")}
    folders = {name: data / folder for name, folder in named.items() if folder != "none"}
    frontal, lateral = read_projections(folders["scans"]) if "scans" in folders else ([], [])
    slices = read_slices(folders["slices"], "train") if "slices" in folders else []
    films = load_films(labelled_films(data_set, data_set.in_split("train", None)[:IMPOSTOR_FILMS]))
    impostors = Impostors(films, slices, GRID)
    fitting = Scenes(_groups(data, folders, "train", frontal), lateral, impostors, options.batch)
    held_out = Scenes(_groups(data, folders, "val", []), lateral, impostors)

    cv2.setNumThreads(1)  # scenes are drawn in a process for each core
    network = CxrLocator()
    stage = Stage("locator", network.body, fitting, locator_loss, options.steps, 4e-3, optimiser=Muon, draws_ahead=True)
    trainer.fit(stage)
    harder = _with_more_devices(fitting, network)
    trainer.fit(replace(stage, name="devices", batch=harder, steps=options.device_steps, learning_rate=8e-4))

    validation = _cases(held_out, VALIDATION_SCENES)
    scores, names = predict(network, validation.inputs)["score"], validation.names.tolist()
    return Trained(
        network=network,
        task=TASK,
        labels=LABELS[1:],
        threshold=0.5,
        operating_points=[],
        credits=credits.used(data, *folders.values()),
        quantised=["body.fine", "body.medium", "body.coarse", "body.broad", "body.informed", "body.to_fine"],
        known_inputs={"film": phantom(GRID, [])[None]},
        known_outputs=["corners", "turn"],
        calibration=_cases(fitting, CALIBRATION_SCENES),
        validation=validation,
        described={"settings": msgspec.to_builtins(SETTINGS)},
        sections=[Section.binary("Scenes made of val films", LABELS, validation.positive, scores, names, 0.5)],
    )


def _groups(
    data: Path, folders: dict[str, Path], split: str, projected: list[Chest]
) -> list[tuple[list[Chest], float]]:
    """Children and other hospitals' films are few, so they get more than their share of the scenes."""
    own = _read(data, split, math.nan)
    groups = [
        ([chest for chest in own if not chest.age < ADULT_FROM], 0.72),
        ([chest for chest in own if chest.age < ADULT_FROM], 0.08),
        (_read(folders["bedside"], split, math.nan) if "bedside" in folders else [], 0.1),
        (_read(folders["children"], split, TODDLER_AGE) if "children" in folders else [], 0.08),
        (projected, 0.02),
    ]
    return [(chests, share) for chests, share in groups if chests]


def _with_more_devices(scenes: Scenes, network: CxrLocator) -> Scenes:
    """A pacemaker, a port or an electrode is as white and sharp as a label, but is no reason to refuse a film."""

    def seems_covered(chest: Chest) -> bool:
        seen = predict(network, {"film": resized(chest.image.astype(np.float32), GRID)[None, None]})
        return bool((seen["covered"] * seen["lungs"]).max() >= SEEMS_COVERED)

    mistaken = [chest for chests, _ in scenes.chests for chest in chests if seems_covered(chest)]
    return replace(scenes, chests=[*scenes.chests, (mistaken, DEVICE_SHARE)]) if mistaken else scenes


def _read(folder: Path, split: str, usual_age: float) -> list[Chest]:
    rows = [row for row in LabelledSet.read(folder, ["file", "split"]).rows if split_of(row) == split]
    return read_chests([row.file("file") for row in rows], [float(row.get("age") or usual_age) for row in rows])


def _cases(scenes: Scenes, count: int) -> Cases:
    rng = np.random.default_rng(0)
    drawn = [scenes.draw(BATCH[number % len(BATCH)], rng) for number in range(count)]
    return Cases(
        {"film": np.stack([scene.picture for scene in drawn])},
        np.array([scene.content == 0 and not scene.age < CHILD_BELOW for scene in drawn]),
        np.array([f"scene {number}" for number in range(count)]),
    )

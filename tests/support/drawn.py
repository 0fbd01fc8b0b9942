"""Drawn data sets, small enough to train on in seconds."""

import numpy as np
from PIL import Image

from lungsdk.readers.plane import to_bytes
from lungsdk_train.cxr.phantom import phantom


def write_manifest(folder, header, rows):
    (folder / "manifest.csv").write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))


def disc(side, row, column, radius):
    return np.hypot(*(np.indices((side, side)) - np.reshape([row, column], (2, 1, 1)))) < radius


def crop(radius, seed):
    rng = np.random.default_rng(seed)
    hu = np.where(disc(71, 35, 35, radius), 20, -850) + 600 * disc(71, *rng.integers(2, 14, 2), 5)
    return (hu + rng.normal(0, 40, hu.shape)).astype(np.int16)


def axial_slice(radius, seed):
    """A body with two lungs, a nodule in one and three vessels in the other. Also the nodule's mask."""
    rng = np.random.default_rng(seed)
    mask = disc(200, *rng.integers([85, 50], [115, 70]), radius)
    lungs = disc(200, 100, 60, 36) | disc(200, 100, 140, 36)
    vessels = np.any([disc(200, row, rng.integers(125, 155), 3) for row in (82, 100, 118)], 0)
    tissue = disc(200, *rng.integers(96, 104, 2), 92) & ~lungs | mask | vessels
    return np.where(tissue, 30, -880) + rng.normal(0, 15, mask.shape), mask


def draw_crops(folder):
    radii = np.linspace(3, 10, 40)
    np.savez(folder / "crops.npz", hu=[crop(radius, seed) for seed, radius in enumerate(radii)])
    rows = [(at, f"p{at}", "malignant" if radius > 6.5 else "benign", 1.4 * radius) for at, radius in enumerate(radii)]
    write_manifest(folder, "index,patient_id,label,diameter_mm", rows)
    np.save(folder / "case.npy", crop(7, 99))


def draw_slices(folder):
    for number in range(40):
        hu, mask = axial_slice(3 + 2 * (number % 5), number)
        Image.fromarray(to_bytes(hu)).save(folder / f"{number}.png")
        Image.fromarray(mask).save(folder / f"mask{number}.png")
    rows = [(f"{at}.png", f"mask{at}.png", f"p{at}", 1 + at % 5) for at in range(40)]
    write_manifest(folder, "file,mask,patient_id,rating_median", rows)


def draw_class_folders(folder):
    for number in range(24):
        label = ("normal", "adenocarcinoma", "large.cell.carcinoma")[number % 3]
        (folder / label / f"patient {number}").mkdir(parents=True)
        hu, _ = axial_slice(9 * (number % 3), number)
        Image.fromarray(to_bytes(hu)).convert("RGB").save(folder / label / f"patient {number}/slice.png")


def draw_patch_films(folder):
    for number in range(20):
        film = phantom(300, [(0.3, 0.4, 0.06, 0.3)] * (number % 2), number)[number : 260 + number, 20 - number :]
        Image.fromarray((film * 255).astype(np.uint8)).save(folder / f"{number}.png")
    write_manifest(folder, "file,label", [(f"{number}.png", number % 2) for number in range(20)])
    boxes = [f"{number}.png,{52 + number},{102 - number},{88 + number},{138 - number}" for number in range(1, 20, 2)]
    (folder / "boxes.csv").write_text("\n".join(["file,x0,y0,x1,y1", *boxes]))


def draw_clinical(folder):
    rng = np.random.default_rng(0)
    values = rng.integers([20, 0, 0, 0], [80, 40, 9, 9], (90, 4))
    rows = [(f"P{at}", *row, ("Low", "Medium", "High")[row[1] // 14]) for at, row in enumerate(values)]
    write_manifest(folder, "Patient Id,Age,Pack years,Cough,Fatigue,Level", rows)
    (folder / "case.csv").write_text("fatigue;cough;PACK YEARS;age\n2;3;30,5;61\n")

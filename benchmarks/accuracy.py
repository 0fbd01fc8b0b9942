"""The model card's figures: AUC by the radiologists' panel, boxes found, inserted nodules and healthy films.

Usage: python benchmarks/accuracy.py NIH_ALL SCREENING CUBES MODEL...    (each model is also compared with the first)
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image

import lungsdk
from lungsdk.datasets.cubes import read_cubes
from lungsdk.datasets.films import LabelledFilm, labelled_films
from lungsdk.datasets.labelled_set import LabelledSet
from lungsdk.evaluation.comparison import compare
from lungsdk.evaluation.metrics import auc_figure, proportion
from lungsdk.evaluation.report import Report
from lungsdk_train.cxr.contrast import SIZE
from lungsdk_train.cxr.films import load_films
from lungsdk_train.cxr.nodules import cast, projected_shadows

INSERTED, INSERTED_MM = 500, (7.5, 30)
Listed = list[tuple[Path, str, bool, list[tuple[float, ...]]]]  # a film, its patient, its label and its boxes


def main(nih: str, screening: str, cubes: str, *names: str) -> None:
    labelled, models = LabelledSet.read(Path(nih)), list(map(lungsdk.load, names))
    held_out = labelled_films(labelled, labelled.in_split("val") + labelled.in_split("test"))
    negatives = [film for film in labelled_films(labelled, labelled.in_split("test")) if not film.positive]
    with tempfile.TemporaryDirectory() as temporary:
        real = [(film.path, film.patient, film.positive, [box.corners for box in film.boxes]) for film in held_out]
        sets = {
            "val and test": _written(Path(temporary, "real"), real),
            "inserted": _written(Path(temporary, "inserted"), _inserted(negatives, Path(cubes), Path(temporary))),
        }
        reports = [{title: model.task.evaluate(data, "test") for title, data in sets.items()} for model in models]
    for model, own in zip(models, reports, strict=True):
        print(f"\n## {model}\n\n{own['val and test']}\n")
        _by_the_panel(own["val and test"], labelled)
        _on_screening(model, LabelledSet.read(Path(screening), ("file", "split", "finding")))
        for title in sets if model is not models[0] else ():
            comparison = compare((reports[0][title], models[0].threshold), (own[title], model.threshold))
            print(f"\nAgainst the first model, {title}: {comparison}")


def _by_the_panel(report: Report, labelled: LabelledSet) -> None:
    rows = {str(row.file("file").resolve()): row for row in labelled.rows}
    labels, splits = np.transpose([(rows[name].get("expert_label"), rows[name].get("split")) for name in report.names])
    for wanted in (["val", "test"], ["val"], ["test"]):
        chosen = (labels != "") & np.isin(splits, wanted)
        print(
            f"AUC by the panel, {' and '.join(wanted)}:",
            auc_figure(labels == "1", report.scores, report.patients, chosen),
        )


def _on_screening(model: lungsdk.Model, screening: LabelledSet) -> None:
    """`val` set the threshold, so only `test` is fair."""
    rows = screening.in_split("test")
    results = list(model.predict_many(row.file("file") for row in rows))
    for finding in sorted({row.get("finding") for row in rows}):
        own = [result for row, result in zip(rows, results, strict=True) if row.get("finding") == finding]
        flagged = np.array([result.flagged for result in own if not result.reason])
        print(f"Flagged of {len(own)} screening films with the finding {finding}:", proportion(flagged))


def _inserted(negatives: list[LabelledFilm], cubes: Path, folder: Path) -> Listed:
    """One `test` nodule in each of some films. The other films count the false marks."""
    rng, shadows = np.random.default_rng(0), torch.from_numpy(projected_shadows(read_cubes(cubes, ["test"])))
    torch.manual_seed(0)
    listed: Listed = []
    for number, film in enumerate(load_films(negatives[at] for at in rng.permutation(len(negatives)))):
        image, path, boxes = torch.from_numpy(film.image)[None, None], folder / f"{number}.png", []
        if number < INSERTED:
            centre = torch.from_numpy(rng.choice(film.sites) * SIZE)[None, None]
            boxes = [tuple(cast(image, shadows, centre, INSERTED_MM, torch.ones(1, 1))[0, 0].tolist())]
        Image.fromarray((image[0, 0].numpy() * 60000).astype(np.uint16)).save(path, compress_level=1)
        listed.append((path, film.label.patient, bool(boxes), boxes))
    return listed


def _written(folder: Path, listed: Listed) -> Path:
    folder.mkdir()
    films = [f'"{path.resolve()}",{patient},{int(positive)}' for path, patient, positive, _ in listed]
    boxes = [f'"{path.resolve()}",{",".join(map(str, box))}' for path, *_, own in listed for box in own]
    (folder / "manifest.csv").write_text("\n".join(["file,patient_id,label", *films]), "utf-8")
    (folder / "boxes.csv").write_text("\n".join(["file,x0,y0,x1,y1", *boxes]), "utf-8")
    return folder


if __name__ == "__main__":
    if len(sys.argv) < 5:
        sys.exit(__doc__)
    main(*sys.argv[1:])

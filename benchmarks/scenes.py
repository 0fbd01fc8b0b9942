"""Whether an X-ray model keeps its answers when a film is framed, photographed or covered, and whom it refuses.

Usage: python benchmarks/scenes.py NIH_FILMS [OTHER_FILMS...] [--split test] [--model cxr-nodule]
"""

import csv
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np
from PIL import Image

import lungsdk

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support.staging import SCENES, Rng, Staged, photographed, with_glare, with_label

CLEARLY = 0.1  # above the threshold
AGE_BANDS = {5: "0 to 4", 10: "5 to 9", 15: "10 to 14", 200: "Adults"}
COVERS = {"Glare": (with_glare, 0.03, 0.06, 0.14), "A label": (with_label, 0.03, 0.045, 0.08)}  # least, small, most


@dataclass(frozen=True)
class Case:
    """A film, and its result when it is clean."""

    film: Image.Image
    clean: Any

    @property
    def box(self) -> np.ndarray:
        return np.reshape(self.clean.findings[0].box, (2, 2))

    def is_kept(self, staged: Staged, result: Any) -> bool:
        """Whether some mark's centre lies in the box of the clean film's strongest."""
        centres = (staged.to_film(*np.reshape(mark.box, (2, 2)).mean(0)) for mark in result.findings)
        return any(((self.box[0] <= centre) & (centre <= self.box[1])).all() for centre in centres)


Scene = Callable[[Case, Rng], Staged]


def rows_of(data: Path, split: str | None) -> list[dict[str, str]]:
    with (data / "manifest.csv").open(encoding="utf-8") as file:
        return [row for row in csv.DictReader(file) if split in (None, row["split"])]


def choose(model: Any, data: Path, split: str, most: int) -> tuple[list[Case], list[Case]]:
    """Adults' films with a nodule that are clearly flagged, and those without any finding."""
    flagged: list[Case] = []
    healthy: list[Case] = []
    for row in rows_of(data, split):
        is_healthy = row["findings"] == "No Finding" and row.get("expert_label") != "1"
        is_ill = "1" in (row["label"], row.get("expert_label"))
        group = healthy if is_healthy else flagged
        if int(row["age"]) >= 15 and (is_healthy or is_ill) and len(group) < most:
            film = Image.open(data / row["file"]).convert("L")
            clean = model.predict(np.asarray(film))
            if clean.status == "ok" and (is_healthy or clean.score >= model.threshold + CLEARLY):
                group.append(Case(film, clean))
    return flagged, healthy


def covered(case: Case, rng: Rng, cover: Callable[..., Image.Image], sizes: tuple[float, float]) -> Staged:
    """On a lung and clear of the strongest mark. Half are then photographed."""
    for _ in range(100):
        at = np.array([rng.choice([0.3, 0.7]) + rng.uniform(-0.07, 0.07), rng.uniform(0.25, 0.58)]) * case.film.size
        if not case.clean.flagged or np.maximum(case.box[0] - at, at - case.box[1]).max() > 0.12 * case.film.width:
            break
    film = cover(case.film, tuple(at), rng.uniform(*sizes), rng)
    return photographed(film, rng, 0.8) if rng.random() < 0.5 else Staged(np.asarray(film), np.eye(3))


def hidden(case: Case, rng: Rng, cover: Callable[..., Image.Image]) -> Staged:
    """The cover lies on the strongest mark itself."""
    size = float(np.clip(1.2 * np.ptp(case.box, axis=0).max() / case.film.width, 0.05, 0.25))
    film = cover(case.film, tuple(case.box.mean(0)), size, rng)
    return Staged(np.asarray(film), np.eye(3))


def scenes() -> Iterator[tuple[str, Scene, Scene | None]]:
    """A title, the scene for flagged films, and the one for healthy films."""
    for title, stage in SCENES.items():
        scene = partial(lambda case, rng, stage: stage(case.film, rng), stage=stage)
        yield title, scene, scene
    for name, (cover, least, small, most) in COVERS.items():
        over = partial(covered, cover=cover)
        yield f"{name} over a lung", partial(over, sizes=(least, small)), partial(over, sizes=(least, most))
        yield f"{name} on the nodule", partial(hidden, cover=cover), None


def assessed(model: Any, cases: list[Case], scene: Scene) -> Iterator[tuple[bool, Any]]:
    """Whether each case's mark is kept, and its result."""
    for number, case in enumerate(cases):
        staged = scene(case, np.random.default_rng(number))
        result = model.predict(staged.picture)
        yield bool(case.clean.flagged) and case.is_kept(staged, result), result


def print_scenes(model: Any, flagged: list[Case], healthy: list[Case], only: str) -> None:
    usual = np.mean([case.clean.flagged for case in healthy])
    print(f"{len(flagged)} clearly flagged films. {len(healthy)} healthy films, of which {usual:.1%} are flagged.\n")
    print("| Scene | Mark kept | Refused | Not flagged | Healthy flagged | Healthy refused |\n" + "|---" * 6 + "|")
    for title, for_flagged, for_healthy in scenes():
        if only.lower() not in title.lower():
            continue
        kept, results = zip(*assessed(model, flagged, for_flagged), strict=True)
        others = [result for _, result in assessed(model, healthy, for_healthy)] if for_healthy else []
        columns = [
            kept,
            [result.flagged is None for result in results],
            [result.flagged is False for result in results],
            [result.flagged is True for result in others],
            [result.flagged is None for result in others],
        ]
        cells = [f"{np.mean(column):.0%}" if column else "" for column in columns]
        print(f"| {title} | {' | '.join(cells)} |", flush=True)


def print_refusals(model: Any, folders: list[Path], split: str) -> None:
    print("\n| Set | Age | Films | Refused | Corrected | Reasons |\n" + "|---" * 6 + "|")
    for folder in folders:
        bands = defaultdict(list)
        for row in rows_of(folder, split):
            limit = min(each for each in AGE_BANDS if float(row["age"]) < each) if row.get("age") else 0
            bands[limit].append(model.predict(folder / row["file"]))
        for limit, results in sorted(bands.items()):
            reasons = Counter(result.reason.code for result in results if result.reason)
            corrected = np.mean([bool(result.to_dict().get("corrections")) for result in results])
            listed = ", ".join(f"{count} `{code}`" for code, count in reasons.most_common())
            shares = f"{reasons.total() / len(results):.1%} | {corrected:.1%}"
            print(
                f"| {folder.name} | {AGE_BANDS.get(limit, 'All')} | {len(results)} | {shares} | {listed} |", flush=True
            )


@click.command()
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--split", default="test")
@click.option("--model", "name", default="cxr-nodule")
@click.option("--most", default=100, help="Flagged films, and healthy films, in each scene.")
@click.option("--only", default="", help="A word of the scenes' titles, or 'refusals'.")
def main(folders: list[Path], split: str, name: str, most: int, only: str) -> None:
    """Stage the films of the first of FOLDERS, and count the clean films that are refused in each."""
    model = lungsdk.load(name)
    if only != "refusals":
        print_scenes(model, *choose(model, folders[0], split, most), only)
    if only in ("", "refusals"):
        print_refusals(model, folders, split)


if __name__ == "__main__":
    main()

"""A click in a CT series, from folder to result."""

import tarfile
from functools import partial
from pathlib import Path
from typing import Any

import inputs
import lungsdk
import peers
from engines import each_engine
from timing import Bench

REAL, REAL_NODULE_MM = "LIDC-IDRI-0003", (72.0, 77.3, -191.1)


def measure(bench: Bench, model: lungsdk.Model, counts: list[int]) -> None:
    engines = each_engine(model)
    cases = [(f"{count} drawn slices", inputs.series(bench.folder, count), inputs.NODULE_MM) for count in counts]
    if bench.data and (archive := bench.data / f"lidc-series/{REAL}.tar.bz2").exists():
        with tarfile.open(archive) as packed:
            packed.extractall(bench.folder, [each for each in packed if each.name.endswith(".dcm")], filter="data")
        cases.insert(0, (f"{REAL}, 140 slices", bench.folder / REAL, REAL_NODULE_MM))
    rows, *_ = [_race(bench, engines, *case) for case in cases]
    for name, (each, size) in engines.items():
        rows[name]["MB"] = size
        if bench.data and (bench.data / "lidc-cubes").is_dir():
            rows[name]["AUC"] = each.task.evaluate(bench.data / "lidc-cubes", "test").to_dict()["figures"]["AUC"][
                "value"
            ]


def _race(bench: Bench, engines: dict[str, Any], case: str, folder: Path, point: tuple[float, ...]) -> dict[str, Any]:
    rivals = {name: partial(each.predict, folder, at=point) for name, (each, _) in engines.items()}
    if reason := next(iter(rivals.values()))().reason:
        raise lungsdk.LungSDKError(reason.message)
    rivals["pydicom and PyTorch"] = partial(peers.ct_with_pydicom(point), folder)
    rivals["MONAI and PyTorch"] = partial(peers.ct_with_monai(point), folder)
    return bench.race("A CT click", case, rivals)

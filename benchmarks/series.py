"""A click in a CT series, from folder to result."""

from functools import partial

import inputs
import lungsdk
import peers
from engines import each_engine
from lungsdk.evaluation import evaluate
from timing import Bench


def measure(bench: Bench, model: lungsdk.Model, counts: list[int]) -> None:
    engines, point = each_engine(model), inputs.NODULE_MM
    others = {"pydicom and PyTorch": peers.ct_with_pydicom(point), "MONAI and PyTorch": peers.ct_with_monai(point)}
    for count in counts:
        folder = inputs.series(bench.folder, count)
        if reason := model.predict(folder, at=point).reason:
            raise lungsdk.LungSDKError(reason.message)
        rivals = {name: partial(each.predict, folder, at=point) for name, (each, _) in engines.items()}
        rows = bench.race(
            "A CT click", f"{count} slices", rivals | {name: partial(peer, folder) for name, peer in others.items()}
        )
        for name, (each, size) in engines.items() if count == counts[0] else ():
            rows[name]["MB"] = size
            if bench.data and (bench.data / "lidc-cubes").is_dir():
                rows[name]["AUC"] = evaluate(each, bench.data / "lidc-cubes", "test").to_dict()["figures"]["AUC"][
                    "value"
                ]

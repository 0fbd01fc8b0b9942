"""Choose the runtime and precision for a bundle, and prove them on this machine before they serve."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lungsdk.bundle import Bundle
from lungsdk.errors import BundleError, EngineError
from lungsdk_runtimes import RUNTIMES, Session, is_installed, open_session

PRECISIONS = ("int8", "fp16", "fp32")  # fastest first


@dataclass(frozen=True)
class Engine:
    runtime: str
    precision: str
    run: Session


def choose_engine(bundle: Bundle, runtime: str, precision: str, threads: int | None) -> Engine:
    """The fastest pair that works. Only `auto` is ever a choice: what is named is used or refused."""
    if runtime not in ("auto", *RUNTIMES):
        raise EngineError(f"The runtime {runtime!r} is not available. Choose auto, {' or '.join(RUNTIMES)}.")
    artifacts = {artifact["precision"]: artifact for artifact in bundle.manifest["artifacts"]}
    offered = [name for name in PRECISIONS if name in artifacts]
    if precision not in ("auto", *offered):
        raise EngineError(
            f"{bundle.manifest['name']} has no {precision} artifact. Choose auto, {' or '.join(offered)}."
        )
    faults: dict[str, None] = {}
    for each_precision in offered if precision == "auto" else [precision]:
        for each_runtime in RUNTIMES if runtime == "auto" else [runtime]:
            try:
                session = _proven_session(bundle, artifacts[each_precision], each_runtime, threads)
            except EngineError as fault:
                faults[str(fault)] = None
            else:
                return Engine(each_runtime, each_precision, session)
    raise EngineError(" ".join(faults))


def _proven_session(bundle: Bundle, artifact: dict[str, Any], runtime: str, threads: int | None) -> Session:
    pair = f"{artifact['precision']} on {runtime}"
    if not is_installed(runtime):
        raise EngineError(f"{runtime} is not installed (pip install {runtime}).")
    if not artifact["quality"].get(runtime, {}).get("passed"):
        raise EngineError(f"{pair} did not pass the gate when this bundle was compiled.")
    try:
        session = open_session(runtime, bundle.read(artifact["file"]), threads)
        outputs = session(bundle.known_inputs())
    except BundleError:
        raise
    except Exception as error:  # each engine has exception types of its own
        raise EngineError(f"{pair} does not start: {' '.join(str(error).split())[:200]}.") from error
    known = artifact["known_answer"]
    for name, expected in known["outputs"].items():
        if not np.allclose(outputs[name].ravel(), expected, rtol=0, atol=known["tolerance"]):
            raise EngineError(f"{pair} gives a wrong known answer on this machine.")
    return session

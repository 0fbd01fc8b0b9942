"""Choose the runtime and precision for a bundle, and prove them on this machine before they serve."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lungsdk.bundle import SHIPPED, Bundle
from lungsdk.errors import BundleError, EngineError
from lungsdk_runtimes import CPU_RUNTIMES, IS_X86, RUNTIMES, Session, has_cuda_provider, is_installed, open_session

PRECISIONS = ("int8", "fp16", "fp32")  # fastest first


class Choice(NamedTuple):
    runtime: str
    precision: str
    device: str = "cpu"

    def __str__(self) -> str:
        return f"{self.precision} on {self.runtime}{' (GPU)' if self.device == 'gpu' else ''}"


@dataclass(frozen=True)
class Engine:
    choice: Choice
    run: Session


def choices(bundle: Bundle) -> list[Choice]:
    """All that the bundle has an artifact for, fastest first."""
    ranked = [Choice("tensorrt", precision, "gpu") for precision in PRECISIONS]
    # The CUDA provider has no INT8 convolution, so INT8 would only slow it.
    ranked += [Choice("onnxruntime", "fp32", "gpu")] if has_cuda_provider() else []
    on_cpu = [Choice(runtime, precision) for precision in PRECISIONS for runtime in CPU_RUNTIMES]
    ranked, on_cpu = ([choice for choice in each if artifacts_for(bundle, choice)] for each in (ranked, on_cpu))
    # Which engine is quicker depends on the model. The compiler's timings hold for CPUs of its own family.
    if bundle.manifest["timed_on_x86"] == IS_X86:
        on_cpu.sort(key=lambda choice: (PRECISIONS.index(choice.precision), _trial(bundle, choice)["milliseconds"]))
    return ranked + on_cpu


def choose_engine(bundle: Bundle, runtime: str, precision: str, threads: int | None) -> Engine:
    """The fastest choice that works. Only `auto` is ever left to us: what is named is used or refused."""
    if runtime not in ("auto", *RUNTIMES):
        raise EngineError(f"There is no runtime {runtime!r}. Choose auto, {', '.join(RUNTIMES)}.")
    allowed = [
        each for each in choices(bundle) if runtime in ("auto", each.runtime) and precision in ("auto", each.precision)
    ]
    if not allowed:
        offered = "; ".join(map(str, choices(bundle)))
        raise EngineError(f"{bundle.manifest['name']} has no artifact for {precision} on {runtime}. It has: {offered}.")
    faults: dict[str, None] = {}
    for choice in allowed:
        try:
            return prove(bundle, choice, threads)
        except EngineError as fault:
            faults[str(fault)] = None
    raise EngineError(" ".join(faults))


def prove(bundle: Bundle, choice: Choice, threads: int | None = None) -> Engine:
    """Start the engine and check its known answer. Raises `EngineError` with the reason not to use it."""
    if not is_installed(choice.runtime):
        raise EngineError(f"{choice.runtime} is not installed (see docs/runtimes.md).")
    passed = [artifact for artifact in artifacts_for(bundle, choice) if artifact["quality"][choice.runtime]["passed"]]
    if not passed:
        raise EngineError(f"{choice} did not pass the gate when this bundle was compiled.")
    try:
        files = map(bundle.read, passed[0]["files"])
        keep = bundle.path.parent == SHIPPED  # a user's own bundle may hold training rows
        session = open_session(choice.runtime, *files, device=choice.device, threads=threads, keep=keep)
        outputs = session(bundle.known_inputs())
    except BundleError:
        raise
    except Exception as error:  # each engine has exception types of its own
        raise EngineError(f"{choice} does not start: {' '.join(str(error).split())[:200]}.") from error
    known = passed[0]["known_answer"]
    for name, expected in known["outputs"].items():
        if not np.allclose(outputs[name].ravel(), expected, rtol=0, atol=known["tolerance"]):
            raise EngineError(f"{choice} gives a wrong known answer on this machine.")
    return Engine(choice, session)


def artifacts_for(bundle: Bundle, choice: Choice) -> list[dict[str, Any]]:
    """Those that were gated for this choice, the runtime's own format first."""
    gated = [
        each
        for each in bundle.manifest["artifacts"]
        if each["precision"] == choice.precision and choice.runtime in each["quality"]
    ]
    return sorted(gated, key=lambda artifact: artifact["target"] != choice.runtime)


def _trial(bundle: Bundle, choice: Choice) -> dict[str, Any]:
    return artifacts_for(bundle, choice)[0]["quality"][choice.runtime]

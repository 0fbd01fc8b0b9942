"""Choose the runtime and precision for a bundle, and prove them on this machine before they serve."""

import os
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lungsdk.bundle import SHIPPED, Bundle
from lungsdk.bundle.manifest import Artifact
from lungsdk.core.errors import BundleError, EngineError, LungSDKError
from lungsdk_runtimes import (
    CPU_RUNTIMES,
    IS_X86,
    RUNTIMES,
    Session,
    Tensors,
    has_cuda_provider,
    is_installed,
    open_session,
)

PRECISIONS = ("int8", "fp16", "fp32")  # fastest first
MAX_WORKERS = 4  # more would only queue for the network, each holding a decoded film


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


@dataclass(frozen=True)
class EngineOptions:
    """What the user asked for. `threads` defaults to every core."""

    runtime: str = "auto"
    precision: str = "auto"
    threads: int | None = None
    elsewhere: Choice | None = None  # the engine runs in another process, and this one only names it

    def __post_init__(self) -> None:
        if self.runtime not in ("auto", *RUNTIMES):
            raise EngineError(f"There is no runtime {self.runtime!r}. Choose auto, {', '.join(RUNTIMES)}.")
        if self.threads is not None and self.threads < 1:
            raise LungSDKError(f"The number of threads must be 1 or more, not {self.threads}.")

    @property
    def workers(self) -> int:
        """How many cases to work on at once."""
        return min(MAX_WORKERS, self.threads or os.cpu_count() or 1)

    def allows(self, choice: Choice) -> bool:
        return self.runtime in ("auto", choice.runtime) and self.precision in ("auto", choice.precision)


def choices(bundle: Bundle) -> list[Choice]:
    """All that the bundle has an artifact for, fastest first."""
    ranked = [Choice("tensorrt", precision, "gpu") for precision in PRECISIONS]
    # The CUDA provider has no INT8 convolution, so INT8 would only slow it.
    ranked += [Choice("onnxruntime", "fp32", "gpu")] if has_cuda_provider() else []
    on_cpu = [Choice(runtime, precision) for precision in PRECISIONS for runtime in CPU_RUNTIMES]
    ranked, on_cpu = ([choice for choice in each if artifacts_for(bundle, choice)] for each in (ranked, on_cpu))
    # Which engine is quicker depends on the model. The compiler's timings hold for CPUs of its own family.
    if bundle.manifest.timed_on_x86 == IS_X86:
        on_cpu.sort(key=lambda choice: (PRECISIONS.index(choice.precision), _milliseconds(bundle, choice)))
    return ranked + on_cpu


def choose_engine(bundle: Bundle, options: EngineOptions) -> Engine:
    """The fastest choice that works. Only `auto` is ever left to us: what is named is used or refused."""
    if options.elsewhere:
        return Engine(options.elsewhere, _running_elsewhere)
    allowed = list(filter(options.allows, choices(bundle)))
    if not allowed:
        wanted, offered = f"{options.precision} on {options.runtime}", "; ".join(map(str, choices(bundle)))
        raise EngineError(f"{bundle.manifest.name} has no artifact for {wanted}. It has: {offered}.")
    faults: dict[str, None] = {}
    for choice in allowed:
        try:
            return prove(bundle, choice, options.threads)
        except EngineError as fault:
            faults[str(fault)] = None
    raise EngineError(" ".join(faults))


def prove(bundle: Bundle, choice: Choice, threads: int | None = None) -> Engine:
    """Start the engine and check its known answer. Raises `EngineError` with the reason not to use it."""
    if not is_installed(choice.runtime):
        raise EngineError(f"{choice.runtime} is not installed (see docs/runtimes.md).")
    passed = [artifact for artifact in artifacts_for(bundle, choice) if artifact.quality[choice.runtime].passed]
    if not passed:
        raise EngineError(f"{choice} did not pass the gate when this bundle was compiled.")
    try:
        files = map(bundle.read, passed[0].files)
        keep = SHIPPED in bundle.path.parents  # a user's own bundle may hold training rows
        session = open_session(choice.runtime, *files, device=choice.device, threads=threads, keep=keep)
        outputs = session(bundle.known_inputs())
    except BundleError:
        raise
    except Exception as error:  # each engine has exception types of its own
        raise EngineError(f"{choice} does not start: {' '.join(str(error).split())[:200]}.") from error
    known = passed[0].known_answer
    for name, expected in known.outputs.items():
        if not np.allclose(outputs[name].ravel(), expected, rtol=0, atol=known.tolerance):
            raise EngineError(f"{choice} gives a wrong known answer on this machine.")
    return Engine(choice, session)


def artifacts_for(bundle: Bundle, choice: Choice) -> list[Artifact]:
    """Those that were gated for this choice, the runtime's own format first."""
    gated = [
        each
        for each in bundle.manifest.artifacts
        if each.precision == choice.precision and choice.runtime in each.quality
    ]
    return sorted(gated, key=lambda artifact: artifact.target != choice.runtime)


def _running_elsewhere(inputs: Tensors) -> Tensors:
    raise EngineError("This model's engine runs in another process.")


def _milliseconds(bundle: Bundle, choice: Choice) -> float | None:
    return artifacts_for(bundle, choice)[0].quality[choice.runtime].milliseconds

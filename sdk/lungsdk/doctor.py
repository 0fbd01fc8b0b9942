"""`lungsdk doctor`: what this machine has, which engines give the known answers, and what `auto` picks."""

import os
import platform
import sys
from collections.abc import Iterator
from importlib import metadata

import imagecodecs
import numpy as np

from lungsdk.bundle import Bundle
from lungsdk.engine import choices, prove
from lungsdk.errors import EngineError
from lungsdk_runtimes import RUNTIMES, has_cuda_provider, is_installed
from lungsdk_runtimes.cache import cache_folder

CPU_FEATURES = ("SSE42", "AVX", "AVX2", "FMA3", "AVX512F", "AVX512VNNI", "ASIMD", "ASIMDHP", "ASIMDDP")
CODECS = {"JPEG": "JPEG8", "JPEG-LS": "JPEGLS", "JPEG 2000 and HTJ2K": "JPEG2K", "RLE": "PACKBITS"}


def examine(bundles: list[Bundle], prepare: bool) -> bool:
    """Print the findings. True if every model has an engine, and with `prepare`, if what was built could be kept."""
    for line in machine():
        print(line)
    healthy = [_examine_bundle(bundle, prepare) for bundle in bundles]
    if prepare and is_installed("tensorrt") and not any(cache_folder().glob("*.engine")):
        print(f"\nNo engine was kept in {cache_folder()}. Check the GPU, and that LUNGSDK_CACHE can be written.")
        return False
    return all(healthy)


def machine() -> Iterator[str]:
    present = np._core._multiarray_umath.__cpu_features__  # type: ignore[attr-defined]
    yield f"Python {platform.python_version()} on {platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    yield f"CPU features: {' '.join(name for name in CPU_FEATURES if present.get(name))}"
    packages = metadata.packages_distributions()
    for runtime in RUNTIMES:
        versions = ", ".join(f"{name} {metadata.version(name)}" for name in dict.fromkeys(packages.get(runtime, [])))
        cuda = ", with the CUDA provider" if runtime == "onnxruntime" and has_cuda_provider() else ""
        yield f"{runtime}: {versions or 'installed'}{cuda}" if is_installed(runtime) else f"{runtime}: not installed"
    codecs = (name if getattr(imagecodecs, codec).available else f"NO {name}" for name, codec in CODECS.items())
    yield f"DICOM codecs: {', '.join(codecs)} (imagecodecs {imagecodecs.__version__})"
    yield f"Engine cache: {cache_folder()}"


def _examine_bundle(bundle: Bundle, prepare: bool) -> bool:
    print(f"\n{bundle.manifest['name']} {bundle.manifest['version']}, fastest first:")
    picked = None
    for choice in choices(bundle):
        verdict = "gives the known answer"
        if choice.runtime == "tensorrt" and picked and not prepare:
            verdict = "not tried; --prepare builds it"
        else:
            if choice.runtime == "tensorrt" and is_installed("tensorrt"):
                print(f"  Building {choice} may take minutes the first time.", file=sys.stderr)
            try:
                prove(bundle, choice)
                picked = picked or choice
            except EngineError as fault:
                verdict = str(fault)
        print(f"  {choice!s:26} {verdict}")
    print(f"  auto picks {picked}: the first that gives the known answer." if picked else "  No engine can run it.")
    return picked is not None

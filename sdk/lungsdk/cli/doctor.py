"""`lungsdk doctor`: what this machine has, which engines give the known answers, and what `auto` picks."""

import os
import platform
import sys
from collections.abc import Iterator
from importlib.util import find_spec

import click
import numpy as np

from lungsdk.bundle import Bundle, shipped_models
from lungsdk.bundle.engine import choices, prove
from lungsdk.cli.options import complete_model
from lungsdk.core.errors import EngineError
from lungsdk_runtimes import RUNTIMES, has_cuda_provider, is_installed
from lungsdk_runtimes.cache import cache_folder

CODECS = {"JPEG": "JPEG8", "JPEG-LS": "JPEGLS", "JPEG 2000 and HTJ2K": "JPEG2K", "RLE": "DICOMRLE"}
PICTURE_EXTRAS = {"heic": "pi_heif", "pdf": "pypdfium2"}


@click.command()
@click.option("--model", metavar="NAME|BUNDLE", help="Default: every shipped model.", shell_complete=complete_model)
@click.option("--prepare", is_flag=True, help="Build every TensorRT engine now, and keep it.")
def doctor(model: str | None, prepare: bool) -> int:
    """Check this machine's engines, and say what auto picks."""
    named = map(Bundle.open, [model] if model else shipped_models())
    bundles = [each for bundle in named for each in (bundle, *bundle.all_nested())]
    for line in machine():
        print(line)
    healthy = [_examine_bundle(bundle, prepare) for bundle in bundles]
    if prepare and is_installed("tensorrt") and not any(cache_folder().glob("*.engine")):
        print(f"\nNo engine was kept in {cache_folder()}. Check the GPU, and that LUNGSDK_CACHE can be written.")
        return 1
    return 0 if all(healthy) else 1


def machine() -> Iterator[str]:
    from importlib import metadata

    import imagecodecs

    extensions = np.show_config("dicts")["SIMD Extensions"]
    yield f"Python {platform.python_version()} on {platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    yield f"CPU features: {' '.join([*extensions['baseline'], *extensions.get('found', [])])}"
    packages = metadata.packages_distributions()
    for runtime in RUNTIMES:
        versions = ", ".join(f"{name} {metadata.version(name)}" for name in dict.fromkeys(packages.get(runtime, [])))
        cuda = ", with the CUDA provider" if runtime == "onnxruntime" and has_cuda_provider() else ""
        yield f"{runtime}: {versions or 'installed'}{cuda}" if is_installed(runtime) else f"{runtime}: not installed"
    codecs = (name if getattr(imagecodecs, codec).available else f"NO {name}" for name, codec in CODECS.items())
    yield f"DICOM codecs: {', '.join(codecs)} (imagecodecs {imagecodecs.__version__})"
    extras = (f"{name} {'yes' if find_spec(module) else 'no'}" for name, module in PICTURE_EXTRAS.items())
    yield f"Extras for pictures: {', '.join(extras)}"
    yield f"Engine cache: {cache_folder()}"


def _examine_bundle(bundle: Bundle, prepare: bool) -> bool:
    print(f"\n{bundle.manifest.name} {bundle.manifest.version}, fastest first:")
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

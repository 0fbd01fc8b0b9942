"""A published system as it was trained, in PyTorch and scikit-learn, to compare its bundle with."""

from pathlib import Path

from safetensors.torch import load_file

from lungsdk_compile import run
from lungsdk_compile.export import as_session
from lungsdk_compile.head import load_head
from lungsdk_runtimes import Session
from lungsdk_train.systems.networks import Classifying


def as_trained(folder: Path) -> Session:
    network = Classifying(**run.read_description(folder)["arguments"]).eval()
    network.load_state_dict(load_file(folder / run.WEIGHTS))
    session = as_session(network)
    if not (folder / run.HEAD).exists():
        return session
    head = load_head(folder / run.HEAD)
    return lambda inputs: {"classes": head.predict_proba(session(inputs)["values"])}

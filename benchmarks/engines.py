"""A model on every engine and precision that this machine has."""

import lungsdk
from lungsdk.bundle.engine import artifacts_for, choices


def each_engine(model: lungsdk.Model) -> dict[str, tuple[lungsdk.Model, float]]:
    """Each with its artifact's size in MB. What `auto` picks comes first."""
    found = {}
    for choice in sorted(choices(model.bundle), key=lambda choice: choice != model.engine.choice):
        try:
            own = lungsdk.load(model.path, runtime=choice.runtime, precision=choice.precision)
        except lungsdk.EngineError:
            continue
        found[f"lungsdk, {own.engine.choice}"] = own, artifacts_for(model.bundle, choice)[0].bytes / 1e6
    return found


def grid_of(model: lungsdk.Model) -> int:
    """The side of an X-ray model's input."""
    return model.bundle.manifest.inputs[0].shape[-1]

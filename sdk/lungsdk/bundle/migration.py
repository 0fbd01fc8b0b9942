"""Models of format 1, as they are opened. Their files are not changed, since results name a model by its digest."""

import json
from pathlib import Path
from typing import Any

# Format 1 had no `settings`, and all its models of one task were tuned to these. The C library reads the same file.
SETTINGS = Path(__file__).with_name("format1.json")


def from_format_1(model: dict[str, Any]) -> dict[str, Any]:
    """`model` is a bundle's manifest, or a run's description of its model."""
    return model | {"settings": json.loads(SETTINGS.read_bytes()).get(model["task"])}

"""A bundle's manifest, which `compile` writes and the SDK reads. docs/compiling.md describes each key."""

import json
from typing import Any

from msgspec import Struct

from lungsdk.core.identity import sha256

FORMAT_VERSION = 2
UNSEALED = "0" * 64


class OperatingPoint(Struct, frozen=True):
    threshold: float
    sensitivity: float
    specificity: float


class Credit(Struct, frozen=True):
    name: str
    terms: str
    credit: str


class SplitRecord(Struct, frozen=True):
    data: str  # the digest of the training data
    rows: str  # a digit for each row: 0 for train, 1 for val, 2 for test


class HostStep(Struct, frozen=True):
    step: str
    settings: dict[str, Any]


class Cascade(Struct, frozen=True, omit_defaults=True):
    """The first model answers alone when it has this `confidence` and its score is under this `risk`."""

    confidence: float
    risk: float
    digest: str | None = None  # of the first model's bundle, once that is compiled


class ModelInfo(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What training knows of a model. A run holds it, and the manifest adds what compiling finds."""

    name: str
    task: str
    labels: list[str]
    threshold: float
    operating_points: list[OperatingPoint]
    data: list[Credit]
    settings: dict[str, Any] | None = None  # values that were tuned for these weights; the task gives their type
    training: dict[str, Any] | None = None
    split: SplitRecord | None = None
    host: HostStep | None = None
    positive: list[str] | None = None
    figures: dict[str, dict[str, dict[str, int | float]]] | None = None
    cascade: Cascade | None = None


class Port(Struct, frozen=True):
    name: str
    shape: tuple[int, ...]  # of one case
    known: str  # the file with the known input


class Trial(Struct, frozen=True):
    """An artifact in the gate, on one runtime. `milliseconds` is None where ONNX Runtime stood in for a GPU."""

    passed: bool
    cases: int
    flags_changed: float
    drift_p95: float
    auc: float
    auc_drop: float
    measured_on: str
    milliseconds: float | None


class KnownAnswer(Struct, frozen=True):
    tolerance: float
    outputs: dict[str, list[float]]


class Artifact(Struct, frozen=True):
    target: str
    precision: str
    files: list[str]
    bytes: int
    float_layers: list[str]
    quality: dict[str, Trial]  # by runtime
    known_answer: KnownAnswer


class Manifest(ModelInfo, frozen=True, kw_only=True):
    format_version: int
    version: str
    inputs: list[Port]
    timed_on_x86: bool
    artifacts: list[Artifact]
    left_out: list[Artifact]
    files: dict[str, str]  # each one's SHA-256
    locator: str | None = None  # the digest of the bundle that finds the chest for an X-ray detector
    digest: str = UNSEALED

    @property
    def identity(self) -> dict[str, str]:
        return {"name": self.name, "version": self.version, "digest": self.digest}


def seal(manifest: dict[str, Any]) -> bytes:
    """The manifest's text, holding the SHA-256 of that same text with zeros in the digest's place."""
    text = (json.dumps({**manifest, "digest": UNSEALED}, indent=1, allow_nan=False) + "\n").encode()
    return text.replace(UNSEALED.encode(), sha256(text).encode())


def is_sealed(text: bytes, digest: str) -> bool:
    return sha256(text.replace(digest.encode(), UNSEALED.encode())) == digest

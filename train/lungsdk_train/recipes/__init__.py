"""Recipes. Each is one module here, with `Options` (a dataclass, whose fields become flags) and `train`."""

import importlib
import pkgutil
from collections.abc import Collection
from dataclasses import field
from types import ModuleType
from typing import Any

FOLDS = "folds of cross-validation; 1 leaves it out"
WEIGHTS = "imagenet (downloaded from huggingface.co), none, or a file in timm's form"


def recipes() -> dict[str, ModuleType]:
    names = (module.name for module in pkgutil.iter_modules(__path__))
    return {name.replace("_", "-"): importlib.import_module(f"{__name__}.{name}") for name in names}


def option(default: Any, meaning: str, choices: Collection[str] | None = None) -> Any:
    return field(default=default, metadata={"help": meaning, "choices": choices})

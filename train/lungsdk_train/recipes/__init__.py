"""Recipes. Each is one module here, with `Options` (a dataclass, whose fields become flags) and `train`."""

import importlib
import pkgutil
from dataclasses import field
from types import ModuleType
from typing import Any


def recipes() -> dict[str, ModuleType]:
    names = (module.name for module in pkgutil.iter_modules(__path__))
    return {name.replace("_", "-"): importlib.import_module(f"{__name__}.{name}") for name in names}


def option(default: Any, meaning: str) -> Any:
    return field(default=default, metadata={"help": meaning})

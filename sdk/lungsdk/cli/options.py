"""The options that choose a model and its engine, which several commands share."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
from click.shell_completion import CompletionItem

from lungsdk.api.model import Model, prepare
from lungsdk.api.worker import Worker
from lungsdk.bundle import shipped_models
from lungsdk.bundle.engine import PRECISIONS, EngineOptions
from lungsdk_runtimes import RUNTIMES

# Never checked by click, since what cannot be read gets a reason of ours.
PATH = click.Path(readable=False, path_type=Path)


@dataclass(frozen=True)
class ModelChoice:
    names: tuple[str, ...]
    threshold: float | None
    engine_options: EngineOptions

    def load(self, name: str) -> Model:
        return prepare(name, self.threshold)(self.engine_options)

    def start_worker(self, name: str) -> Worker:
        return Worker(prepare(name, self.threshold), self.engine_options)


def complete_model(context: click.Context, option: click.Parameter, typed: str) -> list[CompletionItem]:
    shipped = [CompletionItem(name) for name in shipped_models() if name.startswith(typed)]
    return shipped or [CompletionItem(typed, type="dir")]


def _one_of(flag: str, names: tuple[str, ...]) -> Callable[..., Any]:
    """`load` checks the name, and says what the bundle has."""
    return click.option(
        flag,
        default="auto",
        metavar="NAME",
        help=f"auto (default), {', '.join(names)}.",
        shell_complete=lambda context, option, typed: [name for name in ("auto", *names) if name.startswith(typed)],
    )


def model_options[Status](command: Callable[..., Status]) -> Callable[..., Status]:
    """Gives `command` a `ModelChoice` as its first argument."""

    @click.option(
        "--model",
        multiple=True,
        default=["cxr-nodule"],
        metavar="NAME|BUNDLE",
        help="cxr-nodule (default), ct-nodule or a folder.",
        shell_complete=complete_model,
    )
    @_one_of("--runtime", RUNTIMES)
    @_one_of("--precision", PRECISIONS)
    @click.option("--threshold", type=float, metavar="T", help="Flag at this score (default: the model's own).")
    @click.option("--threads", type=int, metavar="N", help="Default: every core.")
    @functools.wraps(command)
    def with_choice(
        model: tuple[str, ...], runtime: str, precision: str, threshold: float | None, threads: int | None, **rest: Any
    ) -> Status:
        return command(ModelChoice(model, threshold, EngineOptions(runtime, precision, threads)), **rest)

    return with_choice

"""`lungsdk train`, with a command for each recipe."""

import dataclasses
import sys
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, get_args

import click
import torch

from lungsdk_train.recipes import recipes
from lungsdk_train.report import REPORT, write_report
from lungsdk_train.trainer import Trainer

POSITIVE = {int: click.IntRange(1), float: click.FloatRange(0, 1e6, min_open=True)}


def _run_recipe(name: str, recipe: ModuleType, /, data: Path, out: Path, seed: int, **given: Any) -> None:
    options = recipe.Options(**given)
    training = {"recipe": name, "seed": seed, **dataclasses.asdict(options)}
    trainer = Trainer(out, training)
    torch.manual_seed(seed)
    trained = recipe.train(data, options, trainer)
    told = {name: _without_folders(value) for name, value in training.items()}
    trained.save(out, told)
    print(write_report(out, told, trained, trainer.curves))
    print(f"Wrote the run and its {REPORT}. Next: lungsdk compile {out} --out BUNDLE", file=sys.stderr)


def _without_folders(value: Any) -> Any:
    """A bundle is handed on, so it does not say where its data lay on this machine."""
    if not isinstance(value, str):
        return value
    return ",".join(Path(part).name if Path(part).is_absolute() else part for part in value.split(","))


def _option(field: dataclasses.Field[Any]) -> click.Option:
    flag, choices = field.name.replace("_", "-"), field.metadata["choices"]
    shared = {"default": field.default, "show_default": True, "help": field.metadata["help"]}
    if field.type is bool:
        return click.Option([f"--{flag}/--no-{flag}"], **shared)
    if choices:
        return click.Option([f"--{flag}"], type=click.Choice(list(choices)), **shared)
    kind: Any = (*get_args(field.type), field.type)[0]  # without its `| None`
    return click.Option([f"--{flag}"], type=POSITIVE.get(kind, kind), **shared)


def _command(name: str, recipe: ModuleType) -> click.Command:
    path = click.Path(path_type=Path)
    params: list[click.Parameter] = [
        click.Option(["--data"], type=path, required=True, help="see docs/data.md"),
        click.Option(["--out"], type=path, required=True, metavar="RUN", help="the run's folder"),
        click.Option(["--seed"], type=click.IntRange(0), default=0),
        *map(_option, dataclasses.fields(recipe.Options)),
    ]
    return click.Command(name, callback=partial(_run_recipe, name, recipe), params=params, help=recipe.__doc__)


@click.group(
    commands=[_command(*each) for each in recipes().items()], invoke_without_command=True, subcommand_metavar="RECIPE"
)
@click.option("--list", "listing", is_flag=True, help="List the recipes.")
@click.pass_context
def train(context: click.Context, listing: bool) -> None:
    """Train a model. Repeat a command to resume it."""
    if listing:
        print("\n".join(f"{name:16} {recipe.__doc__}" for name, recipe in recipes().items()))
        context.exit()
    if not context.invoked_subcommand:
        raise click.UsageError("Name a recipe. --list shows them.")

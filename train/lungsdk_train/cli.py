"""`lungsdk train`."""

import argparse
import dataclasses
import sys
from collections.abc import Callable
from pathlib import Path

import torch

from lungsdk_train.recipes import recipes
from lungsdk_train.report import REPORT, write_report
from lungsdk_train.trainer import Trainer


def main(arguments: list[str]) -> int:
    parser = _parser()
    flags = parser.parse_args(arguments)
    if flags.list:
        print("\n".join(f"{name:14} {recipe.__doc__}" for name, recipe in recipes().items()))
        return 0
    if not flags.recipe:
        parser.error("name a recipe; --list shows them")
    recipe = recipes()[flags.recipe]
    options = {field.name: getattr(flags, field.name) for field in dataclasses.fields(recipe.Options)}
    training = {"recipe": flags.recipe, "seed": flags.seed, **options}
    trainer = Trainer(flags.out, training)
    torch.manual_seed(flags.seed)
    trained = recipe.train(flags.data, recipe.Options(**options), trainer)
    trained.save(flags.out, training)
    print(write_report(flags.out, training, trained, trainer.curves))
    print(f"Wrote the run and its {REPORT}. Next: lungsdk compile {flags.out} --out BUNDLE", file=sys.stderr)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="lungsdk train", description="Train a model. Repeat a command to resume it.")
    parser.add_argument("--list", action="store_true", help="list the recipes")
    named = parser.add_subparsers(dest="recipe", metavar="RECIPE")
    for name, recipe in recipes().items():
        command = named.add_parser(name, help=recipe.__doc__, description=recipe.__doc__)
        command.add_argument("--data", type=Path, required=True, metavar="PATH", help="see docs/data.md")
        command.add_argument("--out", type=Path, required=True, metavar="RUN", help="the run's folder")
        command.add_argument("--seed", type=_whole_number(0), default=0)
        for field in dataclasses.fields(recipe.Options):
            flag, meaning = f"--{field.name.replace('_', '-')}", f"{field.metadata['help']} (default: {field.default})"
            if field.type is bool:
                command.add_argument(flag, action=argparse.BooleanOptionalAction, default=field.default, help=meaning)
            else:
                kind = _whole_number(1) if field.type is int else field.type
                command.add_argument(
                    flag, type=kind, default=field.default, help=meaning, choices=field.metadata["choices"]
                )
    return parser


def _whole_number(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"must be {least} or more")
        return int(text)

    return whole_number

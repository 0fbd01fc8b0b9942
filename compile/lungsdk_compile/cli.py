"""`lungsdk compile`."""

from typing import Any

import click

from lungsdk_compile import TARGETS, compile_run


class WithTargetList(click.Command):
    """click gives an option one value, and `--targets` takes all the targets that follow it."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        repeated: list[str] = []
        for argument in args:
            if argument in TARGETS and repeated[-2:-1] == ["--targets"]:
                repeated.append("--targets")
            repeated.append(argument)
        return super().parse_args(ctx, repeated)


@click.command("compile", cls=WithTargetList)
@click.argument("run", type=click.Path())
@click.option("--out", type=click.Path(), required=True, metavar="BUNDLE", help="The bundle's folder.")
@click.option("--model-version", "version", default="1", help="Shown in every result (default: 1).")
@click.option("--targets", type=click.Choice(list(TARGETS)), multiple=True, default=list(TARGETS), help="Default: all.")
@click.option("--against", type=click.Path(), metavar="OLD_BUNDLE", help="List the cases that this version changes.")
@click.option("--locator", metavar="BUNDLE|none", help="For an X-ray detector (default: the shipped one).")
def compile_command(**options: Any) -> None:
    """Turn the RUN that `lungsdk train` wrote into a bundle of proven artifacts.

    RUN may also be an X-ray bundle, which keeps its artifacts and gets a locator.
    """
    print(compile_run(**options))

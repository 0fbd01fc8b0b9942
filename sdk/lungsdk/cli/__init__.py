"""The `lungsdk` command. Exit 0 when every case was assessed, 1 when any was not, and 2 for a wrong call."""

import pkgutil
import sys
import warnings
from typing import Any

import click

from lungsdk.cli.doctor import doctor
from lungsdk.cli.evaluate import evaluate
from lungsdk.cli.infer import demo, demo_film, infer
from lungsdk.core.errors import LungSDKError, needing_extra
from lungsdk.core.version import VERSION
from lungsdk.writers.text import printable

__all__ = ["demo_film", "main"]


class ExtraCommand(click.Command):
    """Stands in the list of commands for one that needs an `extra`, and is imported only when it is called."""

    def __init__(self, name: str, extra: str, command: str, purpose: str) -> None:
        super().__init__(name, help=purpose)
        self._extra, self._command = extra, command

    def make_context(self, *arguments: Any, **settings: Any) -> click.Context:
        with needing_extra(self._extra, f"`lungsdk {self.name}`"):
            command: click.Command = pkgutil.resolve_name(self._command)
            return command.make_context(*arguments, **settings)


EXTRA_COMMANDS = [
    ExtraCommand("listen", "dicomnet", "lungsdk.cli.listen:listen", "Assess the films that are sent by DICOM."),
    ExtraCommand("serve", "serve", "lungsdk.cli.serve:serve", "Serve the worklist, and POST /v1/assess."),
    ExtraCommand("user", "serve", "lungsdk.cli.serve:user", "Name the users of the served worklist."),
    ExtraCommand("prepare", "train", "lungsdk_train.lidc.cli:prepare", "Make training folders from LIDC-IDRI."),
    ExtraCommand("train", "train", "lungsdk_train.cli:train", "Train a model from a recipe."),
    ExtraCommand("compile", "compile", "lungsdk_compile.cli:compile_command", "Turn a run into a bundle."),
]


@click.group(
    commands=[infer, demo, evaluate, doctor, *EXTRA_COMMANDS], context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(VERSION, message="lungsdk %(version)s")
def commands() -> None:
    """Flag lung nodules offline. Decision support, not a cleared medical device."""


def main(arguments: list[str] | None = None) -> int:
    sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)  # type: ignore[union-attr]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # a parser's warning can quote a patient's details
            return commands.main(arguments, "lungsdk", standalone_mode=False) or 0
    except click.ClickException as error:
        error.show()
        sys.exit(2)
    except (LungSDKError, OSError) as error:
        print(f"lungsdk: {printable(str(error))}", file=sys.stderr)
        return 2
    except click.Abort:  # Ctrl-C
        return 130

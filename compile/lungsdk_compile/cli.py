"""`lungsdk compile`."""

import argparse

from lungsdk_compile import TARGETS, compile_run


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="lungsdk compile", description="Turn a run into a bundle of proven artifacts."
    )
    parser.add_argument("run", metavar="RUN", help="a folder that `lungsdk train` wrote")
    parser.add_argument("--out", required=True, metavar="BUNDLE", help="the bundle's folder")
    parser.add_argument("--model-version", dest="version", default="1", help="shown in every result (default: 1)")
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=list(TARGETS), help="default: all")
    parser.add_argument("--against", metavar="OLD_BUNDLE", help="list the cases that this version changes")
    print(compile_run(**vars(parser.parse_args(arguments))))
    return 0

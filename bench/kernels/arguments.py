"""The command line that bench/run gives the kernel, model and serving benchmarks."""

import argparse
from pathlib import Path


def parse_arguments(description: str, **paths: str) -> argparse.Namespace:
    """`paths` are the names and help texts of the arguments that follow the programs' folder."""
    parser = argparse.ArgumentParser(description=description)
    for name, text in {"programs": "the folder of the built programs", **paths}.items():
        parser.add_argument(name, type=Path, help=text)
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    parser.add_argument("--filter", default="", metavar="TEXT", help="only rows named with this")
    return parser.parse_args()

"""Runs clang-tidy on what the build compiles, skipping what passed before with the same inputs.

Usage: cached_tidy.py BUILD_DIR CACHE_DIR FILE...
"""

import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path.cwd()
TIDY = [
    "clang-tidy-22",
    "--quiet",
    "--config-file=.clang-tidy",
    "--extra-arg=-Wno-unknown-warning-option",
    # A kernel's source is read once for each SIMD target; one with vectors and one without will do.
    "--extra-arg=-UHWY_DISABLED_TARGETS",
    "--extra-arg=-DHWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3)",
]


@dataclass(frozen=True)
class Unit:
    """A source file, or a unity build's file that includes several."""

    path: str
    flags: tuple[str, ...]
    sources: frozenset[Path]
    key: str  # A digest of all that clang-tidy's verdict depends on.


@functools.cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes().replace(bytes(ROOT), b"")).hexdigest()


def read_includes(build: Path) -> dict[str, list[Path]]:
    """Every file that went into each object file, as the last build recorded it."""
    listing = subprocess.check_output(["ninja", "-C", build, "-t", "deps"], text=True)
    includes = {}
    for record in listing.strip().split("\n\n"):
        heading, *paths = record.splitlines()
        includes[heading.partition(": #deps")[0]] = [build / path.strip() for path in paths]
    return includes


def read_units(build: Path, wanted: set[Path]) -> list[Unit]:
    setup = [*TIDY, subprocess.check_output([TIDY[0], "--version"], text=True)]
    setup.append(digest(ROOT / ".clang-tidy"))
    includes = read_includes(build)
    units = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        flags, output = words[1 : words.index("-o")], words[words.index("-o") + 1]
        inputs = includes.get(output, [])
        if sources := wanted & {path.resolve() for path in inputs if path.suffix == ".cc"}:
            command = entry["command"].replace(str(ROOT), "")
            parts = [*setup, command, *sorted(map(digest, inputs))]
            key = hashlib.sha256(repr(parts).encode()).hexdigest()
            units.append(Unit(entry["file"], tuple(flags), frozenset(sources), key))
    return units


def main(build: Path, cache: Path, paths: set[Path]) -> int:
    units = read_units(build, paths)
    cache.mkdir(parents=True, exist_ok=True)
    if unbuilt := paths.difference(*(unit.sources for unit in units)):
        print("Not part of the build, so not checked:", *sorted(unbuilt), file=sys.stderr)
        return 1

    def check(unit: Unit) -> bool:
        command = [*TIDY, unit.path, "--", *unit.flags]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            print(result.stdout, result.stderr, sep="", flush=True)
            return False
        (cache / unit.key).touch()
        return True

    stale = [unit for unit in units if not (cache / unit.key).exists()]
    stale.sort(key=lambda unit: -len(unit.sources))  # So that the cores finish together.
    print(f"clang-tidy: checking {len(stale)} of {len(units)} units", flush=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as executor:
        return 0 if all(list(executor.map(check, stale))) else 1


if __name__ == "__main__":
    build_dir, cache_dir, *files = (Path(argument).resolve() for argument in sys.argv[1:])
    sys.exit(main(build_dir, cache_dir, set(files)))

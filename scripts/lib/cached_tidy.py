"""Runs clang-tidy on C++ files, skipping those that passed before with the same inputs.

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
from pathlib import Path

TIDY = ["clang-tidy-19", "--quiet", "--extra-arg=-Wno-unknown-warning-option"]
ROOT = Path.cwd()


@functools.cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def read_includes(build: Path) -> dict[str, list[Path]]:
    """Every file that went into each object file, as the last build recorded it."""
    listing = subprocess.check_output(["ninja", "-C", build, "-t", "deps"], text=True)
    includes = {}
    for record in listing.strip().split("\n\n"):
        heading, *paths = record.splitlines()
        includes[heading.partition(": #deps")[0]] = [build / path.strip() for path in paths]
    return includes


def read_keys(build: Path) -> dict[Path, str]:
    """For each source file, a digest of all that clang-tidy's verdict depends on."""
    setup = [*TIDY, subprocess.check_output([TIDY[0], "--version"], text=True)]
    setup.append(digest(ROOT / ".clang-tidy"))
    includes = read_includes(build)
    keys = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        if (inputs := includes.get(words[words.index("-o") + 1])) is not None:
            command = entry["command"].replace(str(ROOT), "")
            parts = [*setup, command, *sorted(map(digest, inputs))]
            keys[Path(entry["file"]).resolve()] = hashlib.sha256(repr(parts).encode()).hexdigest()
    return keys


def main(build: Path, cache: Path, sources: list[Path]) -> int:
    keys = read_keys(build)
    cache.mkdir(parents=True, exist_ok=True)
    if unbuilt := [str(source) for source in sources if source not in keys]:
        print("Not part of the build, so not checked:", *unbuilt, file=sys.stderr)
        return 1

    def check(source: Path) -> bool:
        command = [*TIDY, "-p", str(build), str(source)]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode == 0:
            (cache / keys[source]).touch()
        else:
            print(result.stdout + result.stderr, flush=True)
        return result.returncode == 0

    stale = [source for source in sources if not (cache / keys[source]).exists()]
    print(f"clang-tidy: checking {len(stale)} of {len(sources)} files", flush=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as executor:
        return 0 if all(list(executor.map(check, stale))) else 1


if __name__ == "__main__":
    build_dir, cache_dir, *files = (Path(argument).resolve() for argument in sys.argv[1:])
    sys.exit(main(build_dir, cache_dir, files))

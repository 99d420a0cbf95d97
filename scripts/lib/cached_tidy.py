"""Runs clang-tidy on C++ files, skipping those that passed before with the same inputs.

Most of its time goes to library headers, so the files of one target are checked as one.

Usage: cached_tidy.py BUILD_DIR CACHE_DIR FILE...
"""

import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

TIDY = [
    "clang-tidy-19",
    "--quiet",
    "--extra-arg=-Wno-unknown-warning-option",
    # A kernel's source is read once for each SIMD target; one with vectors and one without will do.
    "--extra-arg=-UHWY_DISABLED_TARGETS",
    "--extra-arg=-DHWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3)",
]
ROOT = Path.cwd()


@dataclass(frozen=True)
class Source:
    path: Path
    target: str
    flags: tuple[str, ...]
    key: str  # A digest of all that clang-tidy's verdict depends on.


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


def read_sources(build: Path) -> dict[Path, Source]:
    setup = [*TIDY, subprocess.check_output([TIDY[0], "--version"], text=True)]
    setup.append(digest(ROOT / ".clang-tidy"))
    includes = read_includes(build)
    sources = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        flags, output = words[1 : words.index("-o")], words[words.index("-o") + 1]
        if (inputs := includes.get(output)) is not None:
            command = entry["command"].replace(str(ROOT), "")
            parts = [*setup, command, *sorted(map(digest, inputs))]
            key = hashlib.sha256(repr(parts).encode()).hexdigest()
            path = Path(entry["file"]).resolve()
            sources[path] = Source(path, output.partition(".dir/")[0], tuple(flags), key)
    return sources


def make_batches(sources: list[Source]) -> list[list[Source]]:
    """The largest first, so that the cores finish together."""
    batches = defaultdict(list)
    for source in sources:
        includes_itself = "hwy/foreach_target.h" in source.path.read_text()
        batches[source.path if includes_itself else (source.target, source.flags)].append(source)
    return sorted(batches.values(), key=len, reverse=True)


def find_problems(batch: list[Source]) -> str:
    with tempfile.NamedTemporaryFile("w", suffix=".cc") as joined:
        joined.writelines(f'#include "{source.path}"  // NOLINT\n' for source in batch)
        joined.flush()
        file = joined.name if len(batch) > 1 else batch[0].path
        command = [*TIDY, f"--config-file={ROOT / '.clang-tidy'}", file, "--", *batch[0].flags]
        result = subprocess.run(
            list(map(str, command)), capture_output=True, text=True, check=False
        )
    return f"{result.stdout}{result.stderr}\n" if result.returncode != 0 else ""


def main(build: Path, cache: Path, paths: list[Path]) -> int:
    sources = read_sources(build)
    cache.mkdir(parents=True, exist_ok=True)
    if unbuilt := [str(path) for path in paths if path not in sources]:
        print("Not part of the build, so not checked:", *unbuilt, file=sys.stderr)
        return 1

    def check(batch: list[Source]) -> bool:
        if problems := find_problems(batch):
            print(problems, end="", flush=True)
            return False
        for source in batch:
            (cache / source.key).touch()
        return True

    stale = [sources[path] for path in paths if not (cache / sources[path].key).exists()]
    print(f"clang-tidy: checking {len(stale)} of {len(paths)} files", flush=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as executor:
        return 0 if all(list(executor.map(check, make_batches(stale)))) else 1


if __name__ == "__main__":
    build_dir, cache_dir, *files = (Path(argument).resolve() for argument in sys.argv[1:])
    sys.exit(main(build_dir, cache_dir, files))

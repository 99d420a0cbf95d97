"""Includes point one way, as docs/architecture.md says."""

import re

import pytest
from harness import ROOT

USES = {
    "core": [],
    "compat": [],
    "proto_registry": ["core"],
    "kernels": ["core"],
    "protos": ["core"],
    "server/engine": ["proto_registry", "kernels"],
    "server/plugins": ["server/engine"],
    "server/graph": ["server/engine", "protos"],
    "server/open_inference": ["server/graph"],
    "server/rpc": ["server/open_inference"],
    "server/grpc": ["server/rpc"],
    "server": ["server/grpc", "server/plugins"],
    "client/cpp": ["protos"],
    "client/cli": ["client/cpp", "server/graph", "server/plugins"],
}


def part_of(path):
    return max((part for part in USES if path.startswith(f"{part}/")), key=len, default=None)


def reach_of(part):
    return {part}.union(*map(reach_of, USES[part]))


@pytest.mark.parametrize("part", USES)
def test_a_folder_includes_only_what_it_may_use(part):
    files = [str(path.relative_to(ROOT)) for path in (ROOT / part).rglob("*")]
    sources = [path for path in files if path.endswith((".h", ".cc")) and part_of(path) == part]
    assert sources
    for source in sources:
        for included in re.findall(r'^#include "(.*)"', (ROOT / source).read_text(), re.MULTILINE):
            if (ROOT / included).exists():
                assert part_of(included) in reach_of(part), f"{source} includes {included}"

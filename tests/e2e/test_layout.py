"""The sources are laid out as docs/architecture.md says."""

import re
from collections import Counter, defaultdict

import pytest
from harness import ROOT

USES = {
    "core": [],
    "proto_registry": ["core"],
    "kernels": ["core"],
    "protos": ["core"],
    "server/engine": ["proto_registry", "kernels"],
    "server/plugins": ["server/engine"],
    "server/model": ["server/engine", "protos"],
    "server/service": ["server/model"],
    "server/open_inference": ["server/service"],
    "server/rpc": ["server/open_inference"],
    "server/grpc": ["server/rpc"],
    "server/http": ["server/grpc"],
    "server": ["server/http", "server/plugins"],
    "client/cpp": ["protos"],
    "client/cli": ["core"],
    "client/cli/input": ["client/cli", "proto_registry"],
    "client/cli/output": ["client/cli", "client/cpp"],
    "client/cli/backends": ["client/cli/output", "server/service", "server/plugins"],
    "client/cli/commands": ["sdk/check"],
    "sdk/compat": [],
    "sdk/project": ["client/cli"],
    "sdk/ops": [],
    "sdk/check": ["client/cli/input", "client/cli/backends", "sdk/project"],
}


MOST_SOURCES_IN_A_FOLDER = 30
TYPE_DEFINITION = r"(?:class|struct|union|enum class|enum) (?:[A-Z_]{4,} )?([\w:]+)[^;<]*\{"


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


def files_ending_in(*suffixes):
    tops = {part.split("/")[0] for part in USES} | {"bench", "tests"}
    return [path for top in tops for path in (ROOT / top).rglob("*") if path.suffix in suffixes]


def test_no_folder_is_crowded():
    counts = Counter(path.parent for path in files_ending_in(".h", ".cc", ".py"))
    assert {folder: n for folder, n in counts.items() if n > MOST_SOURCES_IN_A_FOLDER} == {}


def types_with_linkage(source):
    """Relies on clang-format, which indents nested types and marks the ends of namespaces."""
    namespaces = []
    for line in source.read_text().splitlines():
        if opened := re.fullmatch(r"namespace ?([\w:]*) \{", line):
            namespaces.append(opened[1])
        elif line.startswith("}  // namespace") and namespaces:
            namespaces.pop()
        elif all(namespaces) and (defined := re.match(TYPE_DEFINITION, line)):
            yield "::".join([*namespaces, defined[1]])


def test_no_two_types_share_a_name():
    """The linker would silently give both the same destructor, wherever it is not inlined."""
    homes = defaultdict(list)
    for source in files_ending_in(".h", ".cc"):
        for name in types_with_linkage(source):
            homes[name].append(source)
    assert "opserve::Engine" in homes
    assert {name: sources for name, sources in homes.items() if len(sources) > 1} == {}

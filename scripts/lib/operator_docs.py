"""Prints docs/operators.md, from the registry. Usage: operator_docs.py PATH_OF_OPSERVE"""

import json
import re
import subprocess
import sys
from typing import Any

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPE_GROUPS = {
    "floats": ["float16", "bfloat16", "float32", "float64"],
    "integers": INTEGERS,
    "complex": ["complex64", "complex128"],
    "quantized": ["qint8", "qint16", "qint32", "quint8", "quint16"],
}
ALL_DTYPES = {"bool"}.union(*DTYPE_GROUPS.values())

PREFACE = """# Built-in operators

`scripts/operator-docs` writes this page from the operators' own descriptions, which
`opserve describe NAME` also prints. [Numbers](numbers.md) has the rules that all of them follow.

In the tables, `?` marks an optional input and `*` a dynamic port. The words for groups of dtypes:
"""


def as_markdown(text: str) -> str:
    return re.sub(r"([\\*_`<|]|\](?=[(\[:]))", r"\\\1", text)


def name_dtypes(dtypes: list[str]) -> str:
    if set(dtypes) == ALL_DTYPES:
        return "any"
    group_of = {
        dtype: group
        for group, members in DTYPE_GROUPS.items()
        if set(members) <= set(dtypes)
        for dtype in members
    }
    return ", ".join(dict.fromkeys(group_of.get(dtype, dtype) for dtype in dtypes))


def port_rows(side: str, ports: list[dict[str, Any]]) -> list[str]:
    """Neighbours with the same dtypes share a row."""
    marks = {"required": "", "optional": "?", "dynamic": "*"}
    runs: list[tuple[str, list[str]]] = []
    for port in ports:
        dtypes = name_dtypes(port["dtypes"])
        if not runs or runs[-1][0] != dtypes:
            runs.append((dtypes, []))
        runs[-1][1].append(f"`{port['name']}{marks[port['kind']]}`")
    return [f"| {side} | {', '.join(names)} | {dtypes} |" for dtypes, names in runs]


def attr_row(attr: dict[str, Any]) -> str:
    default = "required" if attr["required"] else f"default `{json.dumps(attr['default'])}`"
    return f"| Attribute | `{attr['name']}` | {attr['type']}, {default} |"


def section(op: dict[str, Any]) -> list[str]:
    summary, _, details = as_markdown(op["description"]).partition("\n")
    return [
        f"## {op['op_type']}",
        "",
        f"{summary} {' '.join(details.split())}".rstrip(),
        "",
        "| | Name | Type |",
        "|---|---|---|",
        *port_rows("Input", op["inputs"]),
        *port_rows("Output", op["outputs"]),
        *map(attr_row, op["attrs"]),
        "",
    ]


def main(program: str) -> None:
    def ask(*words: str) -> Any:
        return json.loads(subprocess.check_output([program, "--local", "--json", *words]))

    names = [op["op_type"] for op in ask("ops")["ops"]]
    lines = [PREFACE, *(f"- {group}: {', '.join(each)}" for group, each in DTYPE_GROUPS.items())]
    lines += ["- any: all of those, and bool", ""]
    lines += [", ".join(f"[{name}](#{name.lower()})" for name in names), ""]
    for name in names:
        lines += section(ask("describe", name))
    print("\n".join(lines), end="")


if __name__ == "__main__":
    main(sys.argv[1])

"""Prints sdk/ops/all_ops.h, from the registry. Usage: prototype_header.py PATH_OF_OPSERVE"""

import json
import subprocess
import sys
from typing import Any

PREFACE = """\
// The prototypes of the built-in operators, for programs and adapters that build graphs. They
// register nothing. scripts/operator-docs writes this file; docs/operators.md has their dtypes.
#pragma once

#include "graph/graph.h"
#include "graph/operator_reg.h"

// clang-format off
// NOLINTBEGIN
// Apart, so that a project's own operator of the same name wins.
namespace ge { namespace opserve_built_in {

// An input of a graph.
REG_OP(Data).INPUT(x, ALL).OUTPUT(y, ALL).ATTR(index, Int, 0).OPSERVE_OP_END()
REG_OP(Const).OUTPUT(y, ALL).REQUIRED_ATTR(value, Tensor).OPSERVE_OP_END()
REG_OP(Constant).OUTPUT(y, ALL).REQUIRED_ATTR(value, Tensor).OPSERVE_OP_END()
"""
ENDING = """
} namespace op { using namespace opserve_built_in::op; } }
// NOLINTEND
// clang-format on"""
KINDS = {"required": "", "optional": "OPTIONAL_", "dynamic": "DYNAMIC_"}
API_DTYPES = {"float32": "FLOAT", "float64": "DOUBLE", "bfloat16": "BF16"}


def as_cpp(value: Any, attr_type: str) -> str:
    if isinstance(value, list):
        return "{" + ", ".join(as_cpp(each, attr_type) for each in value) + "}"
    if attr_type.endswith("Type"):
        return "DT_" + API_DTYPES.get(value, str(value).upper())
    return json.dumps(value) + "F" * isinstance(value, float)


def chain(op: dict[str, Any]) -> str:
    links = [f"REG_OP({op['op_type']})"]
    for side in ("input", "output"):
        links += [f"{KINDS[p['kind']]}{side.upper()}({p['name']}, ALL)" for p in op[side + "s"]]
    for attr in op["attrs"]:
        named = f"{attr['name']}, {attr['type']}"
        if attr["required"]:
            links.append(f"REQUIRED_ATTR({named})")
        else:
            links.append(f"ATTR({named}, {as_cpp(attr['default'], attr['type'])})")
    return ".".join([*links, "OPSERVE_OP_END()"])


def main(program: str) -> None:
    def ask(*words: str) -> Any:
        return json.loads(subprocess.check_output([program, "--local", "--json", *words]))

    chains = [chain(ask("describe", op["op_type"])) for op in ask("ops")["ops"]]
    print("\n".join([PREFACE, *chains, ENDING]))


if __name__ == "__main__":
    main(sys.argv[1])

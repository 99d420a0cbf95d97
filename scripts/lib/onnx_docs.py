"""Prints docs/onnx-operators.md, from the importer. Usage: onnx_docs.py PATH_OF_OPSERVE"""

import json
import subprocess
import sys

PREFACE = """# ONNX operators

`scripts/operator-docs` writes this page from the importer's own table, which `opserve ops --onnx`
prints. Each operator runs from the opset shown to the newest. What
[models](models.md#what-is-refused) may never hold is not repeated here.

| Operator | From opset | Refused |
|---|---|---|"""


def main(program: str) -> None:
    print(PREFACE)
    for op in json.loads(subprocess.check_output([program, "--json", "ops", "--onnx"]))["ops"]:
        since, _, refused = op["summary"].removeprefix("From opset ").partition(". Refused: ")
        print(f"| {op['op_type']} | {since.rstrip('.')} | {refused} |")


if __name__ == "__main__":
    main(sys.argv[1])

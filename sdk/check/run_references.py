"""Calls the references of `opserve check`, which has this file inside it.

It reads calls.json beside itself, and leaves output J of call I there as I-J.npy.
"""

from __future__ import annotations

import functools
import inspect
import json
import runpy
import sys
import traceback
from pathlib import Path
from typing import Any

import numpy as np


def numpy_dtype(name: str) -> Any:
    return np.dtype("float32" if name == "bfloat16" else name.removeprefix("q"))


def decode(value: Any) -> Any:
    if isinstance(value, list):
        return [decode(each) for each in value]
    if not isinstance(value, dict):
        return value
    if "float" in value:
        return float(value["float"])
    if "shape" not in value:
        return numpy_dtype(value["dtype"])
    if "data" not in value:
        return None
    if value["dtype"] == "bfloat16":
        flat = (np.fromfile(value["data"], np.uint16).astype(np.uint32) << 16).view(np.float32)
        return flat.reshape(value["shape"])
    return np.fromfile(value["data"], numpy_dtype(value["dtype"])).reshape(value["shape"])


def description(tensor: dict[str, Any]) -> dict[str, Any]:
    """As msopst passes it."""
    shape, layout = tuple(tensor["shape"]), tensor["format"]
    more = {"shape": shape, "ori_shape": shape, "ori_format": layout, "type": tensor["dtype"]}
    return {**tensor, **more, "value": decode(tensor)}


@functools.cache
def names_in(file: str) -> dict[str, Any]:
    sys.path.insert(0, str(Path(file).resolve().parent))
    return runpy.run_path(file)


def invoke(call: dict[str, Any]) -> Any:
    function = names_in(call["file"]).get(call["function"])
    if not callable(function):
        raise LookupError(f"{call['file']} has no function {call['function']}")
    if call["takes_descriptions"]:
        tensors = [(each["name"], description(each)) for each in call["inputs"] + call["outputs"]]
    else:
        tensors = [(each["name"], decode(each)) for each in call["inputs"]]
    parameters = inspect.signature(function).parameters
    takes_any = any(each.kind == each.VAR_KEYWORD for each in parameters.values())
    keywords = {
        name: decode(value)
        for name, value in call["attrs"].items()
        if takes_any or name in parameters
    }
    # Its parameters need not have the ports' names.
    if all(each["name"] in parameters for each in call["inputs"]):
        named = {name: value for name, value in reversed(tensors) if name in parameters}
        return function(**named, **keywords)
    return function(*(value for _, value in tensors), **keywords)


def outputs_of(call: dict[str, Any]) -> dict[int, Any]:
    names = [each["name"] for each in call["outputs"]]
    result = invoke(call)
    if isinstance(result, dict):
        if unknown := result.keys() - names:
            raise LookupError(f"the operator has no output {unknown.pop()!r}")
        result = [result.get(name) for name in names]
    if not isinstance(result, (list, tuple)):  # The user's Python may be old.
        result = [result]
    if len(result) > len(names) or all(each is None for each in result):
        count = sum(each is not None for each in result)
        raise ValueError(f"it returned {count} arrays for {len(names)} outputs")
    return dict(enumerate(result))


def main() -> None:
    folder = Path(__file__).parent
    for number, call in enumerate(json.loads((folder / "calls.json").read_text("utf-8"))):
        try:
            for output, value in outputs_of(call).items():
                if value is None:
                    continue
                array = np.asarray(value)
                if array.dtype.kind not in "biufc":
                    array = array.astype(np.float64)
                np.save(folder / f"{number}-{output}.npy", array)
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = traceback.format_list([each for each in frames if each.filename != __file__])
            cause = "".join(traceback.format_exception_only(type(error), error))
            sys.exit(f'case "{call["name"]}": {cause}{"".join(lines)}'.rstrip())


if __name__ == "__main__":
    main()

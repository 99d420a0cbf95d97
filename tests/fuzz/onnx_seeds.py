"""Saves ONNX's small node tests for the fuzzer. Usage: onnx_seeds.py FOLDER"""

import sys
import warnings
from pathlib import Path

import numpy as np
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

MOST_BYTES = 2000

warnings.simplefilter("ignore")
for case in collect_testcases(None):
    # As constants, the settings among the inputs are mutated too.
    for declared, value in list(zip(case.model.graph.input, case.data_sets[0][0], strict=True))[1:]:
        if isinstance(value, np.ndarray | np.generic):
            constant = numpy_helper.from_array(np.asarray(value), declared.name)
            case.model.graph.initializer.append(constant)
    if case.model.ByteSize() <= MOST_BYTES:
        Path(sys.argv[1], case.name).write_bytes(case.model.SerializeToString())

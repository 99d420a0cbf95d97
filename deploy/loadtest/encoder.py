"""A small ONNX model with random weights and a BERT's inputs, so that nothing is downloaded.

It embeds the tokens and applies feed-forward layers. The field numbers are those of onnx.proto.
"""

import random
import struct

from wire import field

NAME = "encoder"
INPUTS = ("input_ids", "attention_mask", "token_type_ids")
VOCABULARY, WIDTH, HIDDEN, LAYERS = 1000, 256, 1024, 2

IR_VERSION, OPSET = 8, 17
FLOAT, INT64 = 1, 7


def value_info(name: str, dtype: int, *shape: int | str) -> bytes:
    dims = [field(1 if isinstance(size, int) else 2, size) for size in shape]
    tensor_type = field(1, dtype) + field(2, field(1, *dims))
    return field(1, name) + field(2, field(1, tensor_type))


def weights(name: str, rows: int, columns: int) -> bytes:
    uniform, bound = random.Random(name).uniform, rows**-0.5
    values = [uniform(-bound, bound) for _ in range(rows * columns)]
    data = struct.pack(f"<{len(values)}f", *values)
    return field(1, rows, columns) + field(2, FLOAT) + field(8, name) + field(9, data)


def node(output: str, op_type: str, *inputs: str) -> bytes:
    return field(1, *inputs) + field(2, output) + field(4, op_type)


def onnx_file() -> bytes:
    initializers = [weights("embeddings", VOCABULARY, WIDTH)]
    nodes = [node("x0", "Gather", "embeddings", "input_ids")]
    for n in range(LAYERS):
        initializers += [weights(f"up{n}", WIDTH, HIDDEN), weights(f"down{n}", HIDDEN, WIDTH)]
        nodes += [
            node(f"wide{n}", "MatMul", f"x{n}", f"up{n}"),
            node(f"active{n}", "Relu", f"wide{n}"),
            node(f"narrow{n}", "MatMul", f"active{n}", f"down{n}"),
            node(f"x{n + 1}", "Add", f"x{n}", f"narrow{n}"),
        ]
    graph = field(1, *nodes) + field(2, NAME) + field(5, *initializers)
    graph += field(11, *(value_info(name, INT64, "batch", "length") for name in INPUTS))
    graph += field(12, value_info(f"x{LAYERS}", FLOAT, "batch", "length", WIDTH))
    return field(1, IR_VERSION) + field(7, graph) + field(8, field(2, OPSET))

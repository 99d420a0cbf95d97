"""Small models, and repositories of them."""

import numpy as np
from onnx import TensorProto, helper
from onnx_models.serving import make_graph, make_model

WORDS, WIDTH = 50, 384


def scaling(factor):
    """y = factor * x, for rows of two."""
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["rows", 2])
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, ["rows", 2])
    product = helper.make_node("MatMul", ["x", "w"], ["y"], "product")
    return make_model(make_graph([product], [x], [y], {"w": np.eye(2, dtype="f") * factor}))


class Encoder:
    """From `ids` and a `gain` to a row for each id. It has enough weights for calls to be grouped.

    The rows of a call affect one another, and an id out of range fails between the two products.
    """

    def __init__(self, seed=0, quantized=False):
        rng = np.random.default_rng(seed)
        shapes = {"table": (WORDS, WIDTH), "late": (WORDS, 800), "bias": (WIDTH,)}
        shapes |= {"up": (WIDTH, 800), "down": (800, WIDTH)}
        self.weights = {name: rng.standard_normal(shape, "f") for name, shape in shapes.items()}
        constants, nodes = dict(self.weights), []

        def add(op_type, *inputs, outputs=1, **attrs):
            names = [f"{op_type}{len(nodes)}_{i}" for i in range(outputs)]
            nodes.append(helper.make_node(op_type, inputs, names, names[0], **attrs))
            return names if outputs > 1 else names[0]

        def product(x, weights):
            if not quantized:
                return add("MatMul", x, weights)
            constants[weights] = np.int8(self.weights[weights] * 20)
            constants.update(step=np.float32(0.05), center=np.int8(3))
            levels, scale, zero = add("DynamicQuantizeLinear", x, outputs=3)
            sums = add("MatMulInteger", levels, weights, zero, "center")
            return add("Mul", add("Cast", sums, to=TensorProto.FLOAT), add("Mul", scale, "step"))

        constants |= {"first": np.int64([0]), "half": np.int64(WORDS)}
        x = add("Mul", add("Gather", "table", add("Mod", "ids", "half")), "gain")
        hidden = add("Add", add("Relu", product(x, "up")), add("Gather", "late", "ids"))
        hidden = add("Sub", hidden, add("ReduceMean", hidden, "first"))
        y = add("Add", add("Add", product(hidden, "down"), "bias"), x)
        inputs = [
            helper.make_tensor_value_info("ids", TensorProto.INT64, ["length"]),
            helper.make_tensor_value_info("gain", TensorProto.FLOAT, []),
        ]
        self.model = make_model(make_graph(nodes, inputs, [y], constants))

    def reference(self, ids, gain):
        """Of the float model."""
        w = self.weights
        x = w["table"][ids] * gain
        hidden = np.maximum(x @ w["up"], 0) + w["late"][ids]
        return (hidden - hidden.mean(0)) @ w["down"] + w["bias"] + x


def text(rng, length, gain=1):
    return {"ids": rng.integers(WORDS, size=length), "gain": np.float32(gain)}


def publish(repository, name, version, model, file="model.onnx"):
    """The file appears whole."""
    path = repository / name / str(version) / file
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(".unfinished")
    unfinished.write_bytes(model.SerializeToString())
    return unfinished.rename(path)

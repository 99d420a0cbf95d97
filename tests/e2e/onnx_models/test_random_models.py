"""Random graphs beside ONNX Runtime, each at several shapes, so that plans are made and reused."""

import numpy as np
from graphs import run
from onnx import TensorProto, helper
from serving import difference, make_graph, make_model, serving, unoptimized_session

WIDTH = 6


class RandomModel:
    """Grows a graph of tensors of the shape [batch, length, WIDTH]; the first two are free."""

    def __init__(self, rng):
        self.rng, self.nodes, self.constants, self.count = rng, [], {}, 0
        self.values = ["a", "b"]
        for _ in range(rng.integers(1, 14)):
            self.values.append(self.grow(depth=0))
        outputs = list(dict.fromkeys([self.values[-1], self.pick(self.values[2:])]))
        shape = ["batch", "length", WIDTH]
        inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in "ab"]
        shuffled = [self.nodes[i] for i in rng.permutation(len(self.nodes))]
        self.model = make_model(make_graph(shuffled, inputs, outputs, self.constants), opset=18)

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def name(self):
        self.count += 1
        return f"v{self.count}"

    def constant(self, value):
        self.constants[name := self.name()] = value
        return name

    def weights(self, *shape):
        return self.constant(self.rng.normal(size=shape).astype(np.float32) / 2)

    def add(self, op_type, *inputs, outputs=1, **attrs):
        inputs = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        names = [self.name() for _ in range(outputs)]
        self.nodes.append(helper.make_node(op_type, inputs, names, **attrs))
        return names[0] if outputs == 1 else names

    def subgraph(self, depth, inputs=(), before=()):
        outer, self.nodes = self.nodes, []
        self.values += [each.name for each in inputs[2:]]
        output = self.add("Tanh", self.grow(depth + 1, self.values[-1]))
        del self.values[len(self.values) - len(inputs[2:]) :]
        result = helper.make_tensor_value_info(output, TensorProto.FLOAT, None)
        graph = make_graph(self.nodes, inputs, [*before, result])
        self.nodes = outer
        return graph

    def grow(self, depth, x=None):
        add, pick = self.add, self.pick
        x, other = x or pick(self.values), pick(self.values)
        match self.rng.integers(13 if depth < 2 else 11):
            case 0:
                return add(pick(["Tanh", "Neg", "Identity", "Sigmoid", "Relu", "Erf", "Abs"]), x)
            case 1:
                operand = pick([other, self.weights(WIDTH), self.weights()])
                return add(pick(["Add", "Sub", "Mul", "Max"]), x, operand)
            case 2:
                return add("Softmax", x, axis=int(self.rng.integers(-3, 3)))
            case 3:  # The weights are folded.
                return add("MatMul", x, add("Transpose", self.weights(WIDTH, WIDTH)))
            case 4:
                mean = add(pick(["ReduceMean", "ReduceMax"]), x, [pick([0, 1, -1])])
                return add("Sub", x, add("Expand", mean, add("Shape", other)))
            case 5:  # Heads, as exporters spell them.
                front = pick([[0, 0], add("Slice", add("Shape", other), [0], [2])])
                heads = add("Reshape", x, add("Concat", front, [2, -1], axis=0))
                heads = add("Transpose", heads, perm=[0, 2, 1, 3])
                scores = add("MatMul", heads, add("Transpose", heads, perm=[0, 1, 3, 2]))
                mixed = add("MatMul", add("Softmax", scores), heads)
                return add("Reshape", add("Transpose", mixed, perm=[0, 2, 1, 3]), add("Shape", x))
            case 6:
                first, second = add("Split", x, [2, 4], axis=2, outputs=2)
                return add("Concat", second, first, axis=-1)
            case 7:  # Values that follow from the shape.
                length = add("Gather", add("Shape", x), np.int64(1))
                places = add("Range", np.int64(0), length, np.int64(1))
                return add("Add", x, add("Unsqueeze", add("Cast", places, to=1), [1]))
            case 8:  # A shape that depends on the data.
                found = add("NonZero", add("Greater", "a", np.float32(0)))
                count = add("Cast", add("Gather", add("Shape", found), np.int64(1)), to=1)
                return add("Div", x, add("Add", count, np.float32(1)))
            case 9:
                longer = add("Pad", x, [0, 2, 0, 0, 0, 0], mode=pick(["constant", "edge"]))
                return add("Slice", longer, [-2], [0], [1], [-1])
            case 10:  # Axes that only a call brings.
                axis = add("Min", add("Slice", add("Shape", x), [0], [1]), [3])
                return add("Reshape", add("Unsqueeze", x, axis), add("Shape", other))
            case 11:
                total = add("ReduceSum", "b", keepdims=0)
                branches = {side: self.subgraph(depth) for side in ("then_branch", "else_branch")}
                return add("If", add("Greater", total, np.float32(0)), **branches)
        kinds = [(TensorProto.INT64, []), (TensorProto.BOOL, []), (TensorProto.FLOAT, None)]
        inputs = [helper.make_tensor_value_info(self.name(), *kind) for kind in kinds]
        trips = add("Gather", add("Shape", x), np.int64(0))
        return add("Loop", trips, np.bool_(True), x, body=self.subgraph(depth, inputs, inputs[1:2]))


def test_random_models_agree_with_onnx_runtime():
    models = {str(seed): RandomModel(np.random.default_rng(seed)).model for seed in range(100)}
    rng = np.random.default_rng(0)
    with serving(models) as client:
        for seed, model in models.items():
            session = unoptimized_session(model)
            for shape in [(2, 5), (1, 1), (2, 5), (3, 90), (5, 2)]:
                inputs = {n: rng.normal(size=(*shape, WIDTH)).astype(np.float32) for n in "ab"}
                found = difference(
                    run(client, seed, **inputs), session.run(None, inputs), 1e-4, 1e-4
                )
                assert found is None, f"seed {seed}, shape {shape}"

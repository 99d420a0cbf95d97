"""Random graphs beside ONNX Runtime, each at several shapes, so that plans are made and reused."""

import contextlib

import numpy as np
from graphs import run
from onnx import TensorProto, helper
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, RuntimeException
from serving import difference, make_graph, make_model, serving, unoptimized_session
from sketches import (
    Sketch,
    as_output,
    attend,
    batch_norm,
    conv,
    gelu,
    layer_norm,
    linear,
    measured,
    result_of,
    rms_norm,
    serving_all,
    untouched,
    with_second_user,
)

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


class Mutant(Sketch):
    """Now and then, a node is not quite what the optimizer looks for."""

    def add(self, op_type, *inputs, **attrs):
        rng, inputs, touch = self.rng, list(inputs), untouched
        match rng.integers(24):
            case 0 | 1 if op_type in ("Add", "Sub", "Mul", "Div", "MatMul"):
                inputs.reverse()
            case 0 | 1 | 2 if op_type == "ReduceMean":
                inputs[1] = [int(rng.integers(-4, 4))]
            case 0 | 1 | 2 if op_type in ("Softmax", "Gather"):
                attrs["axis"] = int(rng.integers(-4, 4))
            case 0 | 1 | 2 if op_type == "Transpose":
                attrs["perm"] = rng.permutation(4).tolist()
            case 3 | 4 if op_type == "ReduceMean":
                attrs["keepdims"] = 0
            case 3 | 4:
                factor = np.float32(rng.integers(1, 3, [(), (1, 1), (8,), (8, 1)][rng.integers(4)]))
                inputs = [each * factor if type(each) is float else each for each in inputs]
            case 5:
                touch = rng.choice([as_output, with_second_user, measured])
        return touch(super().add(op_type, *inputs, **attrs))


def mutated_blocks(g):
    """All dims are 8, so that most mutants are valid."""

    def attention(x):
        scores = x @ g.Transpose(linear(other, 8, 8), perm=[0, 1, 3, 2]) * 0.25 + g.input(8, 1, 8)
        scores = g.Where(g.input(8, 8, dtype=bool), scores, -1e4)
        return g.Transpose(attend(scores, x, g.rng.choice([None, 0.0])), perm=[0, 2, 1, 3])

    def spelling():
        choices = {"square": ["Pow", "Mul"], "divide": ["Div", "Reciprocal", "1/"]}
        return {name: g.rng.choice(each) for name, each in choices.items()} | {"epsilon": 0.1}

    blocks = [
        lambda x: layer_norm(x, **spelling()) * g.weights(8) + g.weights(8),
        lambda x: rms_norm(x, **spelling()) * g.weights(8),
        lambda x: gelu(x, g.rng.integers(3)),
        attention,
        lambda x: g.Relu(linear(x, 8, 8) * g.weights(8) + other),
        lambda x: g.Gather(linear(x, 8, 8) + other, [-3], axis=2) + other,
        lambda x: g.Relu(batch_norm(conv(x, 8, 8, group=int(g.rng.choice([1, 2, 8]))), 8) + other),
        lambda x: g.MaxPool(conv(x, 8, 8, (1, 1)), kernel_shape=[3, 3], pads=[1] * 4),
        lambda x: g.Transpose(x, perm=[0, 3, 1, 2]) - other,
    ]
    values = [g.input("batch", 8, 8, 8)]
    for _ in range(g.rng.integers(1, 5)):
        other = g.rng.choice(values)
        values.append(g.rng.choice(blocks)(values[-1]))
    return values[-1]


def steady_calls(g):
    """Inputs and their outputs, if a mutant is valid and does not magnify roundings."""
    with contextlib.suppress(Fail, InvalidArgument, RuntimeException):
        session = unoptimized_session(g.model)
        for batch in [8, 1]:
            inputs = g.feed({"batch": batch})
            nudged = {n: x * (1 + 1e-6) if x.dtype == "f4" else x for n, x in inputs.items()}
            expected = session.run(None, inputs)
            is_finite = all(np.isfinite(each).all() for each in expected)
            if is_finite and not difference(session.run(None, nudged), expected, 2e-5, 2e-5):
                yield inputs, expected


def test_mutated_patterns_agree_with_onnx_runtime():
    mutants = {seed: Mutant(mutated_blocks, seed) for seed in range(90)}
    calls = {seed: found for seed, g in mutants.items() if (found := list(steady_calls(g)))}
    assert len(calls) > 70
    with serving_all([mutants[seed] for seed in calls]) as client:
        for seed, found in calls.items():
            for inputs, expected in found:
                actual = result_of(client, mutants[seed], inputs)
                assert difference(actual, expected, 1e-4, 1e-4) is None, f"seed {seed}"

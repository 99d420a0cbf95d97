"""Models written as formulas, the layers that the optimizer looks for, and checks of both."""

import functools
import itertools
import json
import math
import re
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import grpc
import numpy as np
import onnx
from graphs import run
from harness import CLI, clean_environment
from onnx import helper
from onnx.reference import ReferenceEvaluator
from serving import Refused, difference, make_graph, make_model, serving, unoptimized_session

# The free dims of a call. Only a call shows that "one" broadcasts.
USUAL = {"batch": 2, "length": 7, "keys": 9, "height": 9, "width": 10, "one": 1}
SINGLE = dict.fromkeys(USUAL, 1)
SPECIAL = np.float32([np.nan, np.inf, -np.inf, 0, -0.0, 1, -1, 100, -100])


def _operator(op_type):
    return (lambda a, b: a.g.add(op_type, a, b)), (lambda a, b: a.g.add(op_type, b, a))


class Value:
    __array_ufunc__ = None
    __add__, __radd__ = _operator("Add")
    __sub__, __rsub__ = _operator("Sub")
    __mul__, __rmul__ = _operator("Mul")
    __truediv__, __rtruediv__ = _operator("Div")
    __matmul__, __rmatmul__ = _operator("MatMul")

    def __init__(self, g):
        self.g, self.name = g, f"sketch{g.number}_{next(g.serials)}"

    def declared(self, dtype=np.float32, shape=None):
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return helper.make_tensor_value_info(self.name, kind, shape)


class Sketch:
    """The model of `formula(g, **options)`, in which `g.Relu(x)` or `x + 1.0` adds a node."""

    numbers = itertools.count()

    def __init__(self, formula, /, seed=0, opset=23, **options):
        self.number, self.serials, self.opset = next(self.numbers), itertools.count(), opset
        self.name = f"{formula.__name__}:{formula.__code__.co_firstlineno} {options}"
        self.rng = np.random.default_rng(seed)
        self.nodes, self.inputs, self.outputs, self.constants, self.makers = [], [], [], {}, {}
        self.output(formula(self, **options))
        self.model = model_of([self])

    def __getattr__(self, op_type):
        return functools.partial(self.add, op_type)

    def add(self, op_type, *inputs, outputs=1, **attrs):
        names = ["" if each is None else self.constant(each).name for each in inputs]
        results = [Value(self) for _ in range(outputs)]
        made = [each.name for each in results]
        self.nodes.append(helper.make_node(op_type, names, made, made[0], **attrs))
        return results[0] if outputs == 1 else results

    def constant(self, array):
        if isinstance(array, Value):
            return array
        value = Value(self)
        self.constants[value.name] = np.float32(array) if type(array) is float else array
        return value

    def weights(self, *shape, fan_in=1):
        return self.constant(np.float32(self.rng.normal(size=shape) / math.sqrt(fan_in)))

    def input(self, *shape, dtype=np.float32):
        """Random values. A dim may be the name of a free one."""

        def make(rng, sizes):
            dims = [sizes.get(dim, dim) for dim in shape]
            if dtype is np.float32:
                return rng.standard_normal(dims, dtype)
            return rng.random(dims) < 0.7 if dtype is bool else rng.integers(256, size=dims)

        return self._input(dtype, shape, lambda *given: np.asarray(make(*given)).astype(dtype))

    def given(self, array):
        return self._input(array.dtype, array.shape, lambda *_: array)

    def _input(self, dtype, shape, make):
        value = Value(self)
        self.inputs.append(value.declared(dtype, shape))
        self.makers[value.name] = make
        return value

    def output(self, value):
        self.outputs += [value.name] * (value.name not in self.outputs)
        return value

    def body(self, formula, *kinds):
        """A subgraph. `kinds` are the dtype and shape of its inputs; outputs are like the last."""
        outer, self.nodes = self.nodes, []
        inputs = [Value(self) for _ in kinds]
        results = formula(*inputs)
        ends = kinds[-len(results) :] or [()]
        graph = make_graph(
            self.nodes,
            [each.declared(*kind) for each, kind in zip(inputs, kinds, strict=True)],
            [each.declared(*kind) for each, kind in zip(results, ends, strict=True)],
        )
        self.nodes = outer
        return graph

    def feed(self, sizes=USUAL):
        rng = np.random.default_rng(1)
        return {name: make(rng, USUAL | sizes) for name, make in self.makers.items()}


def model_of(sketches):
    parts = [
        [each for g in sketches for each in getattr(g, part)]
        for part in ("nodes", "inputs", "outputs")
    ]
    constants = {name: array for g in sketches for name, array in g.constants.items()}
    return make_model(make_graph(*parts, constants), sketches[0].opset)


def grid(formula, **choices):
    """A sketch for each combination of options."""
    combinations = itertools.product(*choices.values())
    return [Sketch(formula, **dict(zip(choices, each, strict=True))) for each in combinations]


def sketches(*formulas):
    return [Sketch(formula) for formula in formulas]


# What may happen to an inner value of a pattern.


def untouched(x):
    return x


def as_output(x):
    return x.g.output(x)


def with_second_user(x):
    x.g.output(x.g.Cos(x))
    return x


def measured(x):
    x.g.output(x.g.Shape(x))
    return x


def interrupted(x):
    """A plan ends at a shape that depends on data, here between `x` and its user."""
    g = x.g
    g.output(g.NonZero(g.input("batch", 5, dtype=bool)))
    return x


def touching(formula, touches, **options):
    """A sketch for each node of `formula` but the last, and each way to touch its output."""

    class Touched(Sketch):
        def __init__(self, place, touch):
            self.left, self.touch = place, touch
            super().__init__(formula, **options)
            self.name += f" with node {place} {touch.__name__}"

        def add(self, *arguments, **attrs):
            result = super().add(*arguments, **attrs)
            self.left -= 1
            return self.touch(result) if self.left == -1 and type(result) is Value else result

    places = range(len(Sketch(formula, **options).nodes) - 1)
    return [Touched(place, touch) for place in places for touch in touches]


# Layers, as exporters spell them.


def linear(x, depth, columns):
    return x @ x.g.weights(depth, columns, fan_in=depth) + x.g.weights(columns)


def rms_norm(x, square="Pow", divide="Div", epsilon=1e-5, axes=(-1,), keepdims=1, power=2.0):
    g = x.g
    squares = g.Pow(x, power) if square == "Pow" else x * x
    root = g.Sqrt(g.ReduceMean(squares, list(axes), keepdims=keepdims) + epsilon)
    if divide == "Div":
        return x / root
    return x * (g.Reciprocal(root) if divide == "Reciprocal" else 1.0 / root)


def layer_norm(x, mean_axes=(-1,), mean_keepdims=1, **options):
    return rms_norm(x - x.g.ReduceMean(x, list(mean_axes), keepdims=mean_keepdims), **options)


def gelu(x, order=0, root=2**0.5, one=1.0, half=0.5):
    gate = x.g.Erf(x * (1 / root) if order == 1 else x / root) + one
    return x * gate * half if order == 0 else half * x * gate if order == 1 else x * (gate * half)


def heads(x, count, order=(0, 2, 1, 3)):
    return x.g.Transpose(x.g.Reshape(x, [0, 0, count, -1]), perm=order)


def merged(x):
    return x.g.Reshape(x.g.Transpose(x, perm=[0, 2, 1, 3]), [0, 0, -1])


def attend(scores, v, guard=None, axis=-1):
    """With a `guard`, that is the weight of each key in a fully masked row."""
    g = v.g
    weights = g.Softmax(scores, axis=axis)
    return (weights if guard is None else g.Where(g.IsNaN(weights), guard, weights)) @ v


def self_attention(x, width, count=2):
    q, k, v = (linear(x, width, width) for _ in range(3))
    scores = heads(q, count) @ heads(k, count, (0, 2, 3, 1)) / math.sqrt(width / count)
    return merged(attend(scores, heads(v, count)))


def conv(x, channels, filters, kernel=(3, 3), group=1, bias=True, **attrs):
    g, each = x.g, channels // group
    weights = g.weights(filters, each, *kernel, fan_in=each * math.prod(kernel))
    if "auto_pad" not in attrs:
        attrs.setdefault("pads", [size // 2 for size in kernel] * 2)
    return g.Conv(x, weights, *[g.weights(filters)] * bias, group=group, **attrs)


def batch_norm(x, channels):
    g = x.g
    variance = np.float32(g.rng.uniform(0.5, 2, channels))
    return g.BatchNormalization(x, *(g.weights(channels) for _ in range(3)), variance)


# Checks.


def by_numpy(model):
    """ONNX Runtime's kernels lose NaN here and there."""
    return SimpleNamespace(run=np.errstate(all="ignore")(ReferenceEvaluator(model).run))


def serving_all(cases, *flags):
    return serving({str(g.number): g.model for g in cases}, *flags)


def result_of(client, g, inputs):
    try:
        return run(client, str(g.number), **inputs)
    except grpc.RpcError as error:
        if error.code() == grpc.StatusCode.UNAVAILABLE:
            error.add_note(g.name)
            raise
        return Refused(error.details())


def kernels_of(cases):
    """What runs for each in a usual call. They are joined into one model, to need one process."""
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model_of(cases), f"{folder}/all.onnx")
        command = [CLI, "bench", "all.onnx", "--time=1ms", "--json"]
        for g in cases:
            for name, array in g.feed().items():
                np.save(f"{folder}/{name}.npy", array)
                command.append(f"{name}=@{name}.npy")
        options = {"capture_output": True, "text": True, "timeout": 120}
        done = subprocess.run(command, cwd=folder, env=clean_environment(), check=False, **options)
    assert done.returncode == 0, done.stderr
    kernels = {g.number: set() for g in cases}
    for step in json.loads(done.stdout)["nodes"]:
        kernels[int(re.search(r"sketch(\d+)_", step["node"])[1])].add(step["type"])
    return list(kernels.values())


def check(cases, calls=(USUAL,), *, only=None, has=None, lacks=None, **comparison):
    """All agree with the reference, and run `only` these kernels, or `has` one, or `lacks` one."""
    with ThreadPoolExecutor() as pool:
        kernels = pool.submit(kernels_of, cases) if only or has or lacks else None
        faults = list(disagreements(cases, calls, **comparison))
    for g, ran in zip(cases, kernels.result(), strict=True) if kernels else []:
        if (only and ran != only) or (has and has not in ran) or lacks in ran:
            faults.append(f"{g.name}: ran {sorted(ran)}")
    assert not faults, f"{len(faults)} in {len(cases)} models:\n" + "\n".join(faults[:30])


def disagreements(cases, calls, reference=unoptimized_session, rtol=1e-4, atol=1e-5):
    assert cases
    with serving_all(cases) as client:
        for g in cases:
            session = reference(g.model)
            for sizes in calls:
                inputs = g.feed(sizes)
                expected = session.run(None, inputs)
                if found := difference(result_of(client, g, inputs), expected, rtol, atol):
                    yield f"{g.name} at {'usual sizes' if sizes is USUAL else sizes}: {found}"

"""The graphs of examples/graphs, as ONNX models. Weights and the table are initializers."""

# It exists only in the benchmark's environment.
# mypy: disable-error-code="import-not-found, import-untyped"

from pathlib import Path

from onnx import ModelProto, numpy_helper, parser
from safetensors.numpy import load_file

from .serve import Inputs

MODELS = {
    "embedding_search": """(float[n, 384] queries) => (float[n, 10] cosines, int64[n, 10] rows)
        <int64[1] k = {10}> {
        unit = LpNormalization(queries)
        all = Gemm<transB = 1>(unit, table)
        cosines, rows = TopK(all, k)
    }""",
    "detection": """(float[n, 4] boxes, float[n, c] logits)
        => (float[m, 4] found_boxes, float[m] scores, int64[m] classes)
        <int64[1] zero = {0}, int64[1] one = {1}, int64[2] both = {0, 1}, int64 column = {2},
         int64[1] most = {100}, float[1] least = {0.25}, float[1] overlap = {0.5}> {
        best = ReduceMax<keepdims = 0>(logits, one)
        all_scores = Sigmoid(best)
        batch_boxes = Unsqueeze(boxes, zero)
        batch_scores = Unsqueeze(all_scores, both)
        survivors = NonMaxSuppression(batch_boxes, batch_scores, most, overlap, least)
        found = Gather<axis = 1>(survivors, column)
        found_boxes = Gather(boxes, found)
        found_logits = Gather(logits, found)
        scores = Gather(all_scores, found)
        classes = ArgMax<axis = 1, keepdims = 0>(found_logits)
    }""",
    "encoder_layer": """(float[n, 384] x) => (float[n, 384] y)
        <int64[4] by_head = {-1, 3, 12, 32}, int64[2] by_token = {-1, 384},
         float scale = {0.17677669529663687}> {
        projected = Gemm(x, qkv_weight, qkv_bias)
        split = Reshape(projected, by_head)
        stacked = Transpose<perm = [1, 2, 0, 3]>(split)
        q, k, v = Split<num_outputs = 3>(stacked)
        queries = Mul(q, scale)
        keys = Transpose<perm = [0, 1, 3, 2]>(k)
        logits = MatMul(queries, keys)
        attention = Softmax(logits)
        heads = MatMul(attention, v)
        tokens = Transpose<perm = [0, 2, 1, 3]>(heads)
        joined = Reshape(tokens, by_token)
        attended = Gemm(joined, out_weight, out_bias)
        first_sum = Add(x, attended)
        middle = LayerNormalization(first_sum, norm1_weight, norm1_bias)
        widened = Gemm(middle, up_weight, up_bias)
        hidden = Gelu(widened)
        narrowed = Gemm(hidden, down_weight, down_bias)
        second_sum = Add(middle, narrowed)
        y = LayerNormalization(second_sum, norm2_weight, norm2_bias)
    }""",
}


def example_model(graph_file: Path, inputs: Inputs) -> tuple[ModelProto, Inputs]:
    """The model, and those of the inputs that it still has to be fed."""
    name = graph_file.stem
    model = parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21]> {name} {MODELS[name]}')
    feeds = {each.name: inputs[each.name] for each in model.graph.input}
    weights = {key: value for key, value in inputs.items() if key not in feeds}
    if (stored := graph_file.with_suffix(".safetensors")).exists():
        weights |= load_file(stored)
    for key, value in weights.items():
        model.graph.initializer.append(numpy_helper.from_array(value, key.replace(".", "_")))
    return model, feeds

// Attention in its softmax and its recurrent form, and rotary positions.
#include <limits>

#include "server/model/import/onnx/lowering.h"

namespace opserve::onnx {
namespace {

using namespace ir;

constexpr double kMaskedScore = -std::numeric_limits<double>::infinity();

int64_t HeadCountOf(OnnxNode& n, const char* name) {
  constexpr int64_t kMostHeads = int64_t{1} << 24;
  const int64_t heads = n.Int(name);
  if (heads < 1 || heads > kMostHeads)
    Refuse("\"", name, "\" is ", heads, "; use 1 to ", kMostHeads);
  return heads;
}

Val HeadWidthOf(Val packed, int64_t heads) {
  return Apply("FloorDiv", {DimOf(packed, 2), Int(heads)});
}

// From [batch, length, heads * width] to [batch, length, heads, width].
Val SplitHeads(Val packed, int64_t heads) {
  if (packed.rank() != 3) Refuse(TypeAndShape(packed.known().tensor), " must have rank 3");
  return ReshapeJoined(packed, {ShapeOf(packed, 0, 2), Ints({heads}), HeadWidthOf(packed, heads)});
}

Val ScaleByHeadWidth(Val queries) {
  return queries *
         Cast(Apply("Rsqrt", {Cast(DimOf(queries, -1), DType::kDouble)}), queries.dtype());
}

bool HaveTheSameDim(Val a, int64_t a_axis, Val b, int64_t b_axis) {
  return a.known().dims[a.Axis(a_axis)] == b.known().dims[b.Axis(b_axis)];
}

// As [batch, heads, length, width].
Val AttentionOperand(OnnxNode& n, size_t input, const char* head_count) {
  const Val x = n.input(input);
  if (x.rank() != n.input(0).rank()) Refuse("its queries, keys and values must have one rank");
  if (x.rank() != 4) return Transpose(SplitHeads(x, HeadCountOf(n, head_count)), {0, 2, 1, 3});
  if (n.Has(head_count) && n.Int(head_count) != x.dim(1)) {
    Refuse("\"", head_count, "\" is not the ", x.dim(1), " heads of input ", input);
  }
  return x;
}

// Heads that share one of `shared` become its rows, so that it need not be repeated.
Val MultiplyByHeads(Val x, Val shared, bool transposes_shared) {
  if (HaveTheSameDim(x, 1, shared, 1)) return MatMul(x, shared, false, transposes_shared);
  const Val rows = Apply("FloorDiv", {DimOf(x, 1), DimOf(shared, 1)}) * DimOf(x, 2);
  const Val grouped = ReshapeJoined(x, {DimOf(x, 0), DimOf(shared, 1), rows, DimOf(x, 3)});
  const Val product = MatMul(grouped, shared, false, transposes_shared);
  return ReshapeJoined(product, {ShapeOf(x, 0, 3), DimOf(product, 3)});
}

int64_t AttentionWindowOf(OnnxNode& n, const char* name) {
  const int64_t size = n.opset() >= 25 ? n.Int(name, -1) : -1;
  if (size < -1) Refuse("\"", name, "\" is ", size, "; use -1 or more");
  return size;
}

struct AttentionBias {
  Val values;  // None if every query sees every key.
  bool may_mask_a_row;
};

Val BiasOfAttentionMask(OnnxNode& n, Val keys, DType dtype) {
  const Val mask = n.input(3);
  const Val masked = n.Number(kMaskedScore, dtype);
  const Val bias = mask.dtype() == DType::kBool ? Select(mask, 0.0, masked) : Cast(mask, dtype);
  if (n.opset() < 24 || bias.rank() == 0 || HaveTheSameDim(bias, -1, keys, 2)) return bias;
  const Val missing = Max(DimOf(keys, 2) - DimOf(bias, -1), 0.0);
  return Apply("PadV3", {bias, Concat({Ints(Integers(2 * bias.rank() - 1)), missing}), masked});
}

AttentionBias AttentionBiasOf(OnnxNode& n, Val queries, Val keys) {
  const DType dtype = queries.dtype();
  const int64_t left = AttentionWindowOf(n, "left_window_size");
  int64_t right = AttentionWindowOf(n, "right_window_size");
  if (n.Flag("is_causal")) right = 0;
  const Val lengths = n.opset() >= 24 && n.has_input(6)
                          ? ReshapeJoined(n.input(6), {DimOf(queries, 0), Ints({1, 1, 1})})
                          : Val();
  if (lengths && n.has_input(4)) Refuse("give it a past or the keys' lengths, not both");

  Val bias = n.has_input(3) ? BiasOfAttentionMask(n, keys, dtype) : Val();
  const auto hide = [&](Val is_hidden) {
    bias = Select(is_hidden, kMaskedScore, bias ? bias : n.Number(0, dtype));
  };
  const Val key_places = Iota(DimOf(keys, 2));
  Val query_places = Unsqueeze(Iota(DimOf(queries, 2)), {1});
  if (n.has_input(4)) query_places = query_places + DimOf(n.input(4), 2);
  if (lengths) query_places = query_places + (lengths - DimOf(queries, 2));
  if (right >= 0) hide(Greater(right == 0 ? key_places : key_places - Int(right), query_places));
  if (left >= 0) hide(Greater(query_places - key_places, Int(left)));
  if (lengths) hide(Apply("GreaterEqual", {key_places, lengths}));
  return {bias, n.has_input(3) || lengths || left >= 0};
}

Outputs LowerAttention(OnnxNode& n) {
  n.PromiseLike(0, n.input(0));
  for (const size_t output : {1, 2, 3}) {
    n.Promise(output, n.input(output == 2 ? 2 : 0).known().tensor.dtype, 4);
  }
  const DType dtype = n.input(0).dtype();
  const Val queries = Widened(AttentionOperand(n, 0, "q_num_heads"));
  const DType wide = queries.dtype();
  Val keys = AttentionOperand(n, 1, "kv_num_heads");
  Val values = AttentionOperand(n, 2, "kv_num_heads");
  if (n.has_input(4) || n.has_input(5)) {
    keys = Concat({n.input(4), keys}, 2);
    values = Concat({n.input(5), values}, 2);
  }

  const Val scaled = n.Has("scale") ? queries * n.Float("scale") : ScaleByHeadWidth(queries);
  const Val scores = MultiplyByHeads(scaled, Widened(keys), /*transposes_shared=*/true);
  const double cap = n.Float("softcap", 0);
  if (cap < 0) Refuse("\"softcap\" is ", cap, "; use 0 for none, or more");
  const Val capped = cap != 0 ? Apply("Tanh", {scores / cap}) * cap : scores;
  const AttentionBias bias = AttentionBiasOf(n, queries, keys);
  const Val biased = bias.values ? capped + bias.values : capped;
  const Val weights =
      Cast(Apply("SoftmaxV2", {Cast(biased, n.Type("softmax_precision", wide))}), wide);
  // The softmax of a row that sees no key is NaN, which spoils only that row of the product.
  const auto zero_masked_rows = [&](Val x) {
    if (!bias.may_mask_a_row) return x;
    const Integers last_axis = bias.values.rank() == 0 ? Integers{} : Integers{-1};
    const Val best = Reduce("ReduceMax", bias.values, last_axis, /*keeps_dims=*/true);
    return Select(Equal(best, kMaskedScore), 0.0, x);
  };

  Val y = MultiplyByHeads(weights, Cast(values, wide), /*transposes_shared=*/false);
  y = Cast(zero_masked_rows(y), dtype);
  if (n.input(0).rank() == 3) {
    y = ReshapeJoined(Transpose(y, {0, 2, 1, 3}),
                      {ShapeOf(n.input(0), 0, 2), DimOf(y, 1) * DimOf(y, 3)});
  }
  const Vals stages = {scores, capped, biased, zero_masked_rows(weights)};
  const int64_t mode = n.Int("qk_matmul_output_mode", 0);
  if (mode < 0 || mode > 3) Refuse("\"qk_matmul_output_mode\" is ", mode, "; use 0 to 3");
  return {y, keys, values, Cast(stages[mode], dtype)};
}

Val RotatePairs(Val x, Val cosines, Val sines, bool is_interleaved) {
  const Vals pair = is_interleaved
                        ? Vals{SliceAt(x, -1, 0, INT64_MAX, 2), SliceAt(x, -1, 1, INT64_MAX, 2)}
                        : ApplyAll("Split", {Int(-1), x}, {{"num_split", int64_t{2}}});
  const std::vector<Operand> rotated = {cosines * pair[0] - sines * pair[1],
                                        sines * pair[0] + cosines * pair[1]};
  return is_interleaved ? Reshape(Apply("Pack", rotated, {{"axis", int64_t{-1}}}), ShapeOf(x))
                        : Concat(rotated, -1);
}

Outputs LowerRotaryEmbedding(OnnxNode& n) {
  const Val given = n.input(0);
  n.PromiseLike(0, given);
  const bool is_packed = given.rank() != 4;
  if (!is_packed) n.Int("num_heads", 0);  // The shape has them.
  const Val x = Widened(is_packed ? SplitHeads(given, HeadCountOf(n, "num_heads")) : given);
  const auto per_token = [&](Val cache) {
    const Val rows = n.has_input(3) ? Gather(cache, n.input(3), 0) : cache;
    if (rows.rank() != 3) Refuse("its caches must have rank 2 with position ids, and else rank 3");
    return Unsqueeze(Widened(rows), {is_packed ? 2 : 1});
  };
  const auto rotate = [&](Val part) {
    return RotatePairs(part, per_token(n.input(1)), per_token(n.input(2)), n.Flag("interleaved"));
  };

  const int64_t width = n.Int("rotary_embedding_dim", 0);
  if (width < 0) Refuse("\"rotary_embedding_dim\" is ", width, "; use 0 or more");
  Val y;
  if (width == 0 || width == x.known().tensor.shape.back()) {
    y = rotate(x);
  } else {
    const Vals parts =
        ApplyAll("SplitV", {x, Ints({width, -1}), Int(-1)}, {{"num_split", int64_t{2}}});
    y = Concat({rotate(parts[0]), parts[1]}, -1);
  }
  return Cast(is_packed ? Reshape(y, ShapeOf(given)) : y, given.dtype());
}

// The state is [batch, key heads, states for each, key width, value width]. All else has those axes
// too, or 1 for them, after the batch and the time.
Outputs LowerLinearAttention(OnnxNode& n) {
  const DType dtype = n.input(0).dtype();
  const DType state_dtype = n.has_input(3) ? n.input(3).dtype() : dtype;
  n.Promise(0, dtype, 3);
  n.Promise(1, state_dtype, 4);
  n.Promise(2, state_dtype, 5);
  n.WidenInputs();
  n.Int("chunk_size", 0);  // Only a hint.
  const std::string rule = n.Choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  if (n.has_input(4) != rule.starts_with("gated") || n.has_input(5) != rule.ends_with("delta")) {
    Refuse("give it a decay only and always for a gated rule, and a beta for a delta rule");
  }
  const int64_t q_heads = HeadCountOf(n, "q_num_heads");
  const int64_t k_heads = HeadCountOf(n, "kv_num_heads");
  const bool has_v_heads = n.opset() >= 29 && n.Int("v_num_heads", 0) != 0;
  const int64_t v_heads = has_v_heads ? HeadCountOf(n, "v_num_heads") : k_heads;
  if (q_heads % k_heads != 0 || v_heads % k_heads != 0 || (has_v_heads && q_heads != k_heads)) {
    Refuse("either the query heads or the value heads may be a multiple of the key heads");
  }
  const int64_t states_each = v_heads / k_heads;

  const Val batch = DimOf(n.input(0), 0);
  const Val steps = DimOf(n.input(0), 1);
  const Val k_width = HeadWidthOf(n.input(1), k_heads);
  const Val v_width = HeadWidthOf(n.input(2), v_heads);
  const Val one = n.Constant(Ints({1}));
  const auto by_head = [&](Val x, int64_t states, const Operand& rows, Val columns) {
    return ReshapeJoined(x, {batch, steps, Ints({k_heads, states}), rows, columns});
  };
  const double scale = n.Float("scale", 0);
  Val queries = by_head(n.input(0), 1, Ints({q_heads / k_heads}), k_width);
  queries = scale == 0 ? ScaleByHeadWidth(queries) : queries * scale;
  const Val keys = by_head(n.input(1), 1, k_width, one);
  const Val values = by_head(n.input(2), states_each, one, v_width);
  Val decays = n.optional_input(4);
  if (decays)
    decays = by_head(Apply("Exp", {decays}), states_each, HeadWidthOf(decays, v_heads), one);
  Val rates = n.optional_input(5);
  if (rates) {
    rates = Apply("BroadcastTo", {rates, Concat({batch, steps, Ints({v_heads})})});
    rates = by_head(rates, states_each, one, one);
  }

  const Val state_shape = Concat({Ints({v_heads}), k_width, v_width});
  const Val past = Apply("BroadcastTo", {n.has_input(3) ? n.input(3) : n.Number(0, DType::kFloat),
                                         Concat({batch, state_shape})});
  const bool wants_states = n.opset() >= 29 && n.wants_output(2);
  const auto step = [&](Val time, const Vals& carried) {
    const auto now = [&](Val x) { return Gather(x, time, 1); };
    const Val key = now(keys);
    Val state = decays ? carried[0] * now(decays) : carried[0];
    Val update = now(values);
    if (rates) update = now(rates) * (update - MatMul(key, state, /*transposes_a=*/true));
    state = state + key * update;
    const Val output = MatMul(now(queries), state);
    return LoopStep{.carried = {state},
                    .scanned = wants_states ? Vals{output, state} : Vals{output}};
  };
  const Vals results = n.builder().Loop(
      steps * Min(batch, 1), {},
      {ReshapeJoined(past, {batch, Ints({k_heads, states_each}), k_width, v_width})}, step);

  const auto batch_first = [&](Val stacked, Val item_shape) {
    return MoveAxis(ReshapeJoined(stacked, {steps, batch, item_shape}), 1, 0);
  };
  return {Cast(batch_first(results[1], v_width * Int(q_heads * states_each)), dtype),
          Cast(ReshapeJoined(results[0], {batch, state_shape}), state_dtype),
          wants_states ? Cast(batch_first(results[2], state_shape), state_dtype) : Val()};
}

}  // namespace

std::vector<Lowering> AttentionLowerings() {
  return {
      {"Attention", 23, LowerAttention},
      {"LinearAttention", 27, LowerLinearAttention},
      {"RotaryEmbedding", 23, LowerRotaryEmbedding},
  };
}

}  // namespace opserve::onnx

// RNN, GRU and LSTM: for each direction one product for all steps' inputs, and a loop for the rest.
#include <algorithm>
#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "core/text/text.h"
#include "server/model/import/onnx/lowering.h"
#include "server/model/import/onnx/lowerings/operand_facts.h"

namespace opserve::onnx {
namespace {

using namespace ir;

using GateActivation = std::function<Val(Val)>;

// Each activation takes the next alpha and the next beta only if it has one.
class GateActivationReader {
 public:
  explicit GateActivationReader(OnnxNode& n)
      : alphas_{n.Floats("activation_alpha")}, betas_{n.Floats("activation_beta")} {}

  GateActivation Next(const std::string& written) {
    const std::string name = absl::AsciiStrToLower(written);
    for (const char* op_type : {"Relu", "Tanh", "Sigmoid", "Softplus"}) {
      if (name != absl::AsciiStrToLower(op_type)) continue;
      return [op_type](Val x) { return Apply(op_type, {x}); };
    }
    if (name == "softsign") return [](Val x) { return x / (1 + Apply("Abs", {x})); };
    if (name == "leakyrelu") {
      return [a = alphas_.NextOr(0.01F)](Val x) { return Select(Less(x, 0.0), a * x, x); };
    }
    if (name == "thresholdedrelu") {
      return [a = alphas_.NextOr(1)](Val x) { return Select(Less(x, a), 0.0, x); };
    }
    if (name == "elu") {
      return [a = alphas_.NextOr(1)](Val x) {
        return Select(Less(x, 0.0), a * Apply("Expm1", {x}), x);
      };
    }
    if (name == "affine") {
      return [a = alphas_.NextOr(1), b = betas_.NextOr(0)](Val x) { return a * x + b; };
    }
    if (name == "scaledtanh") {
      return [a = alphas_.NextOr(1), b = betas_.NextOr(1)](Val x) {
        return a * Apply("Tanh", {b * x});
      };
    }
    if (name != "hardsigmoid") Refuse("the activation ", Quote(written), " is not supported");
    return [a = alphas_.NextOr(0.2F), b = betas_.NextOr(0.5F)](Val x) {
      return Apply("ClipByValue", {a * x + b, 0.0, 1});
    };
  }

 private:
  struct Parameters {
    double NextOr(float otherwise) { return next < all.size() ? all[next++] : otherwise; }

    std::vector<float> all;
    size_t next = 0;
  };

  Parameters alphas_;
  Parameters betas_;
};

// One direction of a layer. The gates lie one after another along the weights' first axis.
struct RecurrentDirection {
  // The weights or the biases of some gates.
  Val OfGates(Val all, int64_t begin, int64_t end) const {
    return SliceAt(all, 0, begin * hidden_size, end * hidden_size);
  }

  Val Gate(size_t activation, Val x) const {
    return activations[activation](clip ? Apply("ClipByValue", {x, -*clip, *clip}) : x);
  }

  int64_t index;
  int64_t hidden_size;
  Val recurrence;
  Val recurrence_bias;  // None without biases.
  std::span<const GateActivation> activations;
  std::optional<double> clip;
};

struct RecurrentCell {
  // From a step's share of the inputs' product and the states, the next states.
  std::function<Vals(Val from_input, const Vals& states)> step;
  Val hoisted_bias;  // What of the recurrence's bias is added to the inputs' product.
};

struct RecurrentKind {
  int64_t gates;
  size_t states;
  std::vector<std::string> activations;
  RecurrentCell (*make_cell)(OnnxNode&, const RecurrentDirection&);
};

// x weights^T + bias
Val GateProduct(Val x, Val weights, Val bias = {}) {
  return Apply("BatchMatMulV2", {x, weights, bias}, {{"adj_x2", true}});
}

Vals SplitGates(Val gates, int64_t count) {
  return ApplyAll("Split", {Int(1), gates}, {{"num_split", count}});
}

Val RecurrentWeights(OnnxNode& n, size_t input, const Integers& dims) {
  const Val weights = n.input(input);
  if (weights.dims() == dims) return weights;
  Refuse("input ", input, " is ", TypeAndShape(weights.known().tensor), "; make it [",
         absl::StrJoin(dims, ","), "]");
}

RecurrentCell MakeRnnCell(OnnxNode& /*n*/, const RecurrentDirection& d) {
  const auto step = [d](Val from_input, const Vals& states) -> Vals {
    return {d.Gate(0, from_input + GateProduct(states[0], d.recurrence))};
  };
  return {step, d.recurrence_bias};
}

RecurrentCell MakeGruCell(OnnxNode& n, const RecurrentDirection& d) {
  const auto blend = [d](Val update, Val candidate, Val h) -> Vals {
    return {(1 - update) * d.Gate(1, candidate) + update * h};
  };
  if (n.Flag("linear_before_reset")) {
    const auto step = [d, blend](Val from_input, const Vals& states) {
      const Vals x = SplitGates(from_input, 3);
      const Vals h = SplitGates(GateProduct(states[0], d.recurrence, d.recurrence_bias), 3);
      return blend(d.Gate(0, x[0] + h[0]), x[2] + d.Gate(0, x[1] + h[1]) * h[2], states[0]);
    };
    return {step, {}};
  }
  const Val of_gates = d.OfGates(d.recurrence, 0, 2);
  const Val of_candidate = d.OfGates(d.recurrence, 2, 3);
  const auto step = [=](Val from_input, const Vals& states) {
    const Vals x = SplitGates(from_input, 3);
    const Vals h = SplitGates(GateProduct(states[0], of_gates), 2);
    const Val reset = d.Gate(0, x[1] + h[1]) * states[0];
    return blend(d.Gate(0, x[0] + h[0]), x[2] + GateProduct(reset, of_candidate), states[0]);
  };
  return {step, d.recurrence_bias};
}

RecurrentCell MakeLstmCell(OnnxNode& n, const RecurrentDirection& d) {
  enum LstmGate : uint8_t { kInput, kOutput, kForget, kCandidate };
  Vals peepholes;
  if (n.has_input(7)) {
    const Val all = RecurrentWeights(n, 7, {n.input(2).dim(0), 3 * d.hidden_size});
    peepholes = SplitGates(SliceAt(all, 0, d.index, d.index + 1), 3);
  }
  const bool is_coupled = n.Flag("input_forget");
  const auto step = [=](Val from_input, const Vals& states) -> Vals {
    const Vals sums = SplitGates(from_input + GateProduct(states[0], d.recurrence), 4);
    const auto gate = [&](LstmGate which, Val cell) {
      return d.Gate(0, peepholes.empty() ? sums[which] : sums[which] + peepholes[which] * cell);
    };
    const Val input = gate(kInput, states[1]);
    const Val forget = is_coupled ? 1 - input : gate(kForget, states[1]);
    const Val cell = forget * states[1] + input * d.Gate(1, sums[kCandidate]);
    // As in ONNX Runtime, only the gates are clipped.
    return {gate(kOutput, cell) * d.activations[2](cell), cell};
  };
  return {step, d.recurrence_bias};
}

std::vector<GateActivation> GateActivationsOf(OnnxNode& n, const RecurrentKind& kind,
                                              size_t directions) {
  const size_t count = directions * kind.activations.size();
  const std::vector<std::string> given = n.Strings("activations");
  // RNN's default names two, whatever the direction, and files repeat it.
  if (!given.empty() && given.size() != count && (count != 1 || given.size() != 2)) {
    Refuse("\"activations\" has ", given.size(), " names; give ", count);
  }
  const std::vector<std::string>& names = given.empty() ? kind.activations : given;
  GateActivationReader reader(n);
  std::vector<GateActivation> activations(count);
  for (size_t i = 0; i < count; ++i) activations[i] = reader.Next(names[i % names.size()]);
  return activations;
}

// Gives the first state after each step, then the last states. Past its length, if there are
// lengths, a sequence keeps its states and gives zeros.
Vals RunRecurrence(const RecurrentCell& cell, Val from_inputs, const Vals& initial, Val lengths,
                   bool is_reversed) {
  const Val steps = Squeeze(DimOf(from_inputs, 0), {0});
  const Val last = steps - 1;
  // An empty batch may be of any length.
  const Val trips = steps * Min(DimOf(from_inputs, 1), 1);
  Vals results = steps.builder().Loop(trips, {}, initial, [&](Val iteration, const Vals& states) {
    const Val time = is_reversed ? last - iteration : iteration;
    Vals next = cell.step(Gather(from_inputs, time, 0), states);
    if (!lengths) return LoopStep{.carried = next, .scanned = {next[0]}};
    const Val is_within = Less(time, lengths);
    const Val output = Select(is_within, next[0], 0.0);
    for (size_t i = 0; i < next.size(); ++i) next[i] = Select(is_within, next[i], states[i]);
    return LoopStep{.carried = next, .scanned = {output}};
  });
  std::ranges::rotate(results, results.end() - 1);
  if (is_reversed) results[0] = SliceAt(results[0], 0, -1, INT64_MIN, -1);
  // As in ONNX Runtime, an empty sequence ends with zeros.
  for (size_t i = 1; lengths && i < results.size(); ++i) {
    results[i] = Select(Equal(lengths, 0.0), 0.0, results[i]);
  }
  return results;
}

Outputs LowerRecurrent(OnnxNode& n, const RecurrentKind& kind) {
  constexpr int64_t kLargestHiddenSize = int64_t{1} << 24;
  const std::string way = n.Choice("direction", {"forward", "reverse", "bidirectional"});
  const int64_t directions = way == "bidirectional" ? 2 : 1;
  const bool is_batch_first = n.opset() >= 14 && n.Flag("layout");
  const int64_t hidden = n.Has("hidden_size") ? n.Int("hidden_size") : n.input(2).dim(-1);
  if (hidden < 1 || hidden > kLargestHiddenSize) {
    Refuse("its hidden size is ", hidden, "; use 1 to ", kLargestHiddenSize);
  }
  const std::optional<double> clip =
      n.Has("clip") ? std::optional<double>(n.Float("clip")) : std::nullopt;
  if (clip && *clip <= 0) Refuse("\"clip\" is ", *clip, "; use more than 0");
  const std::vector<GateActivation> activations = GateActivationsOf(n, kind, directions);

  const int64_t rows = kind.gates * hidden;
  const Val weights = RecurrentWeights(n, 1, {directions, rows, n.input(1).dim(-1)});
  const Val recurrences = RecurrentWeights(n, 2, {directions, rows, hidden});
  const Val biases = n.has_input(3) ? RecurrentWeights(n, 3, {directions, 2 * rows}) : Val();
  const Integers swap_first_axes = is_batch_first ? Integers{1, 0, 2} : Integers{0, 1, 2};
  const Val x = Transpose(n.input(0), swap_first_axes);
  const Val steps = DimOf(x, 0);
  const Val batch = DimOf(x, 1);
  const Val lengths = n.has_input(4) ? CheckedSequenceLengths(n.input(4), steps, batch) : Val();
  const Val state_shape = Concat({Ints({directions}), batch, Ints({hidden})});
  Vals initial(kind.states);
  for (size_t i = 0; i < kind.states; ++i) {
    const Val given =
        n.has_input(5 + i) ? Transpose(n.input(5 + i), swap_first_axes) : n.Number(0, x.dtype());
    initial[i] = Apply("BroadcastTo", {given, state_shape});
  }

  std::vector<std::vector<Operand>> parts(1 + kind.states);
  for (int64_t index = 0; index < directions; ++index) {
    const auto own = [index](Val both) { return Gather(both, Int(index), 0); };
    const size_t each = kind.activations.size();
    const RecurrentCell cell = kind.make_cell(
        n, {index, hidden, own(recurrences), biases ? SliceAt(own(biases), 0, rows) : Val(),
            std::span(activations).subspan(index * each, each), clip});
    Val bias = biases ? SliceAt(own(biases), 0, 0, rows) : Val();
    if (cell.hoisted_bias) bias = bias + cell.hoisted_bias;
    Vals states(kind.states);
    std::ranges::transform(initial, states.begin(), own);
    const Vals results = RunRecurrence(cell, GateProduct(x, own(weights), bias), states, lengths,
                                       way == "reverse" || index == 1);
    // A loop that never runs does not know the batch.
    parts[0].emplace_back(ReshapeJoined(results[0], {steps, Ints({1}), batch, Ints({hidden})}));
    for (size_t i = 1; i < parts.size(); ++i) parts[i].emplace_back(Unsqueeze(results[i], {0}));
  }

  Vals outputs(parts.size());
  for (size_t i = 0; i < parts.size(); ++i) {
    outputs[i] =
        directions == 1 ? std::get<Val>(parts[i][0].content()) : Concat(parts[i], i == 0 ? 1 : 0);
    if (is_batch_first) {
      outputs[i] = Transpose(outputs[i], i == 0 ? Integers{2, 0, 1, 3} : swap_first_axes);
    }
  }
  return outputs;
}

Lower RecurrentLayer(RecurrentKind kind) {
  const auto lower = [kind = std::move(kind)](OnnxNode& n) { return LowerRecurrent(n, kind); };
  return [widened = InFloat32(lower)](OnnxNode& n) {
    for (size_t i = 0; i < 3; ++i) n.Promise(i, n.input(0).known().tensor.dtype, i == 0 ? 4 : 3);
    return widened(n);
  };
}

}  // namespace

std::vector<Lowering> RecurrentLowerings() {
  return {
      {"GRU", 7, RecurrentLayer({3, 1, {"Sigmoid", "Tanh"}, MakeGruCell})},
      {"LSTM", 7, RecurrentLayer({4, 2, {"Sigmoid", "Tanh", "Tanh"}, MakeLstmCell})},
      {"RNN", 7, RecurrentLayer({1, 1, {"Tanh"}, MakeRnnCell})},
  };
}

}  // namespace opserve::onnx

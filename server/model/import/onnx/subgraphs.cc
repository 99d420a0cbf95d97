// If, Loop and Scan.
#include <algorithm>

#include "core/text/text.h"
#include "server/model/import/onnx/lowering.h"
#include "server/model/import/onnx/scope.h"

namespace opserve::onnx {
namespace {

Vals Part(const Vals& all, size_t begin, size_t end = SIZE_MAX) {
  end = std::min(end, all.size());
  return {all.begin() + static_cast<int64_t>(std::min(begin, end)),
          all.begin() + static_cast<int64_t>(end)};
}

Vals AddIf(const Scope& scope, const NodeDef& node, OnnxNode& n) {
  return scope.builder().If(
      n.input(0), [&] { return scope.AddSubgraph(node, "then_branch", {}); },
      [&] { return scope.AddSubgraph(node, "else_branch", {}); });
}

Vals AddLoop(const Scope& scope, const NodeDef& node, OnnxNode& n) {
  Vals initial;
  for (size_t i = 2; i < node.inputs.size(); ++i) initial.push_back(n.input(i));
  const Val condition = n.optional_input(1);
  const auto step = [&](Val iteration, const Vals& carried) {
    Vals inputs = {iteration, n.Number(1, DType::kBool)};
    inputs.insert(inputs.end(), carried.begin(), carried.end());
    const Vals outputs = scope.AddSubgraph(node, "body", inputs);
    if (outputs.empty()) Refuse("its body gives no condition");
    // Without a condition of its own, a loop passes over its body's.
    return ir::LoopStep{condition ? outputs[0] : Val(), Part(outputs, 1, 1 + carried.size()),
                        Part(outputs, 1 + carried.size())};
  };
  return scope.builder().Loop(n.optional_input(0), condition, initial, step);
}

// An axis and a direction for each scanned input or output.
struct ScanWays {
  ScanWays(OnnxNode& n, const char* axes_name, const char* directions_name, size_t count)
      : axes(ListOf(n, axes_name, count)), directions(ListOf(n, directions_name, count)) {}

  // Zeros if it is left out, or has no name.
  static Integers ListOf(OnnxNode& n, const char* name, size_t count) {
    if (name == nullptr || !n.Has(name)) return Integers(count);
    Integers list = n.Ints(name);
    if (list.size() != count) Refuse("\"", name, "\" must have ", count, " values");
    return list;
  }

  Val Directed(Val x, size_t index, int64_t axis) const {
    return directions[index] == 0 ? x : ir::SliceAt(x, axis, -1, INT64_MIN, -1);
  }

  Integers axes;
  Integers directions;
};

// The length that all have along their axes. ConcatV2 refuses the call unless they agree.
Val CommonLength(const Vals& scanned, const Integers& axes) {
  std::vector<Operand> markers;
  for (size_t i = 0; i < scanned.size(); ++i) {
    const Val shape = ir::Concat({ir::DimOf(scanned[i], axes[i]), ir::Ints({0})});
    markers.emplace_back(ir::Apply("Fill", {shape, ir::Int(0)}));
  }
  // Its dims would be known without it, but not the sum of its rows.
  const Val zeros = ir::Reduce("ReduceSum", ir::Concat(markers, 1), {0, 1}, /*keeps_dims=*/false);
  return ir::DimOf(scanned[0], axes[0]) + zeros;
}

size_t CountScanStates(const NodeDef& node, OnnxNode& n, size_t input_count) {
  const auto scan_count = static_cast<size_t>(n.Int("num_scan_inputs"));
  if (scan_count == 0 || scan_count > input_count ||
      node.outputs.size() < input_count - scan_count) {
    Refuse("\"num_scan_inputs\" does not fit its ", input_count, " inputs and ",
           node.outputs.size(), " outputs");
  }
  return input_count - scan_count;
}

// The inputs are the states, and then those that `in` describes.
Vals ScanInputs(const Scope& scope, const NodeDef& node, const Vals& inputs, const ScanWays& in) {
  const size_t state_count = inputs.size() - in.axes.size();
  Vals scanned = Part(inputs, state_count);
  for (size_t i = 0; i < scanned.size(); ++i) scanned[i] = in.Directed(scanned[i], i, in.axes[i]);
  const auto step = [&](Val iteration, const Vals& states) {
    Vals given = states;
    for (size_t i = 0; i < scanned.size(); ++i)
      given.push_back(ir::Gather(scanned[i], iteration, in.axes[i]));
    const Vals outputs = scope.AddSubgraph(node, "body", given);
    return ir::LoopStep{{}, Part(outputs, 0, state_count), Part(outputs, state_count)};
  };
  return scope.builder().Loop(CommonLength(scanned, in.axes), {}, Part(inputs, 0, state_count),
                              step);
}

// In opset 8, everything has a batch axis in front.
Vals AddBatchedScan(const Scope& scope, const NodeDef& node, OnnxNode& n) {
  Vals inputs;
  for (size_t i = 1; i < node.inputs.size(); ++i) inputs.push_back(n.input(i));
  const ScanWays in(n, nullptr, "directions",
                    inputs.size() - CountScanStates(node, n, inputs.size()));
  const auto scan_one = [&](Val index, const Vals& /*carried*/) {
    Vals own;
    for (const Val& input : inputs) own.push_back(ir::Gather(input, index, 0));
    return ir::LoopStep{.scanned = ScanInputs(scope, node, own, in)};
  };
  return scope.builder().Loop(CommonLength(inputs, Integers(inputs.size())), {}, {}, scan_one);
}

Vals AddScan(const Scope& scope, const NodeDef& node, OnnxNode& n) {
  if (n.opset() < 9) return AddBatchedScan(scope, node, n);
  const Vals inputs = n.inputs();
  const size_t state_count = CountScanStates(node, n, inputs.size());
  const ScanWays in(n, "scan_input_axes", "scan_input_directions", inputs.size() - state_count);
  const ScanWays out(n, "scan_output_axes", "scan_output_directions",
                     node.outputs.size() - state_count);
  ir::Builder& builder = scope.builder();
  Vals outputs = ScanInputs(scope, node, inputs, in);
  for (size_t i = 0; i < out.axes.size() && state_count + i < outputs.size(); ++i) {
    Val& output = outputs[state_count + i];
    output = out.Directed(output, i, 0);
    if (out.axes[i] == 0) continue;
    output = builder.Expand({output}, 1, [axis = out.axes[i]](ir::Site& site) -> Vals {
      return {ir::MoveAxis(site.inputs()[0], 0, axis)};
    })[0];
  }
  return outputs;
}

}  // namespace

Vals AddControlFlow(const Scope& scope, const NodeDef& node, const Vals& inputs) {
  ir::Site site(scope.builder(), inputs);
  OnnxNode n(node, scope.opset(), site);
  const auto add = node.op_type == "If" ? AddIf : (node.op_type == "Loop" ? AddLoop : AddScan);
  Vals outputs = add(scope, node, n);
  n.CheckAllWasRead();
  return outputs;
}

}  // namespace opserve::onnx

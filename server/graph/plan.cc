#include "server/graph/plan.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"
#include "core/status.h"
#include "core/text/text.h"
#include "proto_registry/port_assignment.h"
#include "server/engine/cost.h"
#include "server/graph/limits.h"
#include "server/graph/wiring.h"

namespace opserve {
namespace {

// Inference sees values up to this size. They may become part of a cached plan's key.
constexpr size_t kMostBytesShown = 4096;
constexpr int64_t kMostCost = int64_t{1} << 50;

// Each port takes one of the node's inputs, and the dynamic ones share equally what is left.
absl::StatusOr<PortSlots> SlotsFor(const Prototype& prototype, size_t count) {
  const std::vector<Port>& ports = prototype.inputs;
  const auto dynamic =
      static_cast<size_t>(std::ranges::count(ports, PortKind::kDynamic, &Port::kind));
  const size_t spare = count - std::min(count, ports.size() - dynamic);
  if (dynamic == 0 ? spare > 0 : spare % dynamic != 0) {
    const auto name_of = [](std::string* out, const Port& port) { *out += port.name; };
    return InvalidArgument(prototype.op_type, ": ", count,
                           " inputs do not fit its ports: ", absl::StrJoin(ports, ", ", name_of));
  }
  PortSlots slots;
  for (uint32_t port = 0; port < ports.size(); ++port) {
    const size_t taken = ports[port].kind == PortKind::kDynamic ? spare / dynamic : 1;
    for (uint32_t instance = 0; instance < taken; ++instance) slots.push_back({port, instance});
  }
  return slots;
}

// A plugin's shape function may refuse to work without a dim, or without values that it takes
// for a shape. A built-in's never does.
bool MayWorkLater(const Op& op, std::span<const Tensor> inputs) {
  const bool reads_values = op.prototype().info.shape_source == ShapeSource::kInputValues;
  return !op.is_built_in() && std::ranges::any_of(inputs, [&](const Tensor& input) {
    const bool is_like_shape =
        input.shape.size() <= 2 && (input.dtype == DType::kInt32 || input.dtype == DType::kInt64);
    return !IsFullyKnown(input.shape) || (!input.data && (reads_values || is_like_shape));
  });
}

// A plugin's kernel may have the last word on a shape that looks known.
void Loosen(const Op& op, Tensor& output) {
  const ShapeSource source = op.prototype().info.shape_source;
  const bool is_up_to_kernel =
      source == ShapeSource::kKernel || source == ShapeSource::kKernelWithinRange;
  if (op.is_built_in() || !is_up_to_kernel || !IsFullyKnown(output.shape)) return;
  output.shape = {kUnknownRank};
  output.ranges.clear();
}

class Planner {
 public:
  Planner(const Engine& engine, const Graph& graph, const Cancellation& cancellation)
      : engine_(engine),
        graph_(graph),
        cancellation_(cancellation),
        step_of_node_(graph.nodes.size()) {}

  absl::StatusOr<Plan> Make(std::span<const Tensor> sources) && {
    OPSERVE_ASSIGN_OR_RETURN(const Wiring wiring, Wire(graph_, sources));
    plan_.tensors.assign(sources.begin(), sources.end());
    for (Tensor& source : plan_.tensors) {
      if (source.data.size() > kMostBytesShown) source.data = {};
    }
    for (const size_t node : wiring.order) {
      OPSERVE_RETURN_IF_ERROR(AtNode(graph_.nodes[node], AddStep(node, wiring.inputs[node])));
    }
    for (const Link& link : wiring.outputs) {
      const absl::StatusOr<size_t> output = TensorAt(link);
      if (!output.ok()) return WithContext("the graph's outputs", output.status());
      plan_.outputs.push_back(*output);
    }
    plan_.steps.resize(wiring.needed_count);
    plan_.steps.shrink_to_fit();
    Connect(wiring);
    for (Tensor& tensor : plan_.tensors) tensor.data = {};
    return std::move(plan_);
  }

 private:
  absl::StatusOr<size_t> TensorAt(const Link& link) const {
    if (link.kind == Link::Kind::kSource) return link.index;
    const Step& step = plan_.steps[step_of_node_[link.index]];
    const std::string& node_name = graph_.nodes[link.index].name;
    const auto outputs = std::span(plan_.tensors).subspan(step.first_output, step.output_count);
    if (link.output_name.empty() && !outputs.empty()) return step.first_output;
    const auto found = node_outputs_.find(Cat(node_name, ":", link.output_name));
    if (found != node_outputs_.end()) return found->second;
    constexpr size_t kMostListed = 8;
    const auto name_of = [](std::string* out, const Tensor& each) { *out += Printable(each.name); };
    return InvalidArgument(
        "node ", Quote(node_name), " has no output ", Quote(link.output_name), "; it has ",
        outputs.empty() ? "none" : "",
        absl::StrJoin(outputs.first(std::min(outputs.size(), kMostListed)), ", ", name_of),
        outputs.size() > kMostListed ? "..." : "");
  }

  absl::Status AddStep(size_t index, const std::vector<Link>& links) {
    const GraphNode& node = graph_.nodes[index];
    Step step;
    step.node = index;
    OPSERVE_ASSIGN_OR_RETURN(step.op, engine_.registry().Find(node.op_type));
    const Prototype& prototype = step.op->prototype();
    OPSERVE_ASSIGN_OR_RETURN(const PortSlots slots, SlotsFor(prototype, links.size()));
    std::vector<Tensor> inputs;
    bool has_dtypes = true;
    for (size_t i = 0; i < links.size(); ++i) {
      if (links[i].kind == Link::Kind::kSkipped) continue;
      const Port& port = prototype.inputs[slots[i].port];
      OPSERVE_ASSIGN_OR_RETURN(step.inputs.emplace_back(), TensorAt(links[i]));
      step.input_names.push_back(TensorName(port, slots[i].instance));
      Tensor& input = inputs.emplace_back(plan_.tensors[step.inputs.back()]);
      if (input.dtype != DType::kUndefined) continue;
      // Any dtype will do for checking the rest.
      has_dtypes = false;
      if (!port.dtypes.empty()) input.dtype = port.dtypes.ToVector().front();
    }
    OPSERVE_ASSIGN_OR_RETURN(BoundCall bound,
                             Infer(step, CallOf(node, step, std::move(inputs)), has_dtypes));
    step.cost = EstimateCost(prototype.info, bound.inputs.tensors) +
                EstimateCost(prototype.info, bound.outputs.tensors);
    step.first_output = plan_.tensors.size();
    step.output_count = bound.outputs.tensors.size();
    if (node_outputs_.size() + step.output_count > limits::kMaxGraphTensors) {
      return InvalidArgument("the nodes have more than the limit of ", limits::kMaxGraphTensors,
                             " outputs in all");
    }
    for (Tensor output : bound.outputs.tensors) {
      output.name = Cat(node.name, ":", output.name);
      Loosen(*step.op, output);
      node_outputs_.emplace(output.name, plan_.tensors.size());
      plan_.tensors.push_back(std::move(output));
    }
    if (has_dtypes) KeepIfFinal(std::move(bound), step);
    step_of_node_[index] = plan_.steps.size();
    plan_.steps.push_back(std::move(step));
    return absl::OkStatus();
  }

  // Where inference has to wait, this only validates, and the outputs are as declared or unknown.
  absl::StatusOr<BoundCall> Infer(const Step& step, OpCall call, bool has_dtypes) const {
    if (has_dtypes) {
      if (!MayWorkLater(*step.op, call.inputs)) {
        return engine_.Infer(*step.op, std::move(call), cancellation_);
      }
      absl::StatusOr<BoundCall> bound = engine_.Infer(*step.op, call, cancellation_);
      if (!absl::IsInvalidArgument(bound.status()) && !absl::IsInternal(bound.status()))
        return bound;
    }
    absl::StatusOr<BoundCall> bound =
        BindToPrototype(step.op->prototype(), std::move(call), InputValues::kOptional);
    if (!bound.ok()) return WithContext(step.op->prototype().op_type, bound.status());
    return bound;
  }

  void KeepIfFinal(BoundCall bound, Step& step) {
    // A plugin's shape function runs where its kernel will, since it may leave state behind.
    bool is_final = step.op->is_built_in();
    for (const uint32_t input : bound.values_read) {
      if (plan_.tensors[step.inputs[input]].data) {
        plan_.sources_read.push_back(step.inputs[input]);
      } else {
        is_final = false;
      }
    }
    for (Tensor& input : bound.inputs.tensors) {
      is_final &= IsFullyKnown(input.shape);
      input.data = {};
    }
    if (is_final) step.inferred = std::move(bound);
  }

  void Connect(const Wiring& wiring) {
    plan_.use_counts.resize(plan_.tensors.size());
    for (const size_t output : plan_.outputs) ++plan_.use_counts[output];
    for (size_t i = 0; i < plan_.steps.size(); ++i) {
      Step& step = plan_.steps[i];
      plan_.cost = std::min(plan_.cost + step.cost, kMostCost);
      for (const size_t input : step.inputs) ++plan_.use_counts[input];
      for (const Link& link : wiring.inputs[step.node]) {
        if (link.kind != Link::Kind::kNode) continue;
        ++step.awaited;
        plan_.steps[step_of_node_[link.index]].followers.push_back(i);
      }
    }
    std::ranges::sort(plan_.sources_read);
    const auto repeats = std::ranges::unique(plan_.sources_read);
    plan_.sources_read.erase(repeats.begin(), repeats.end());
  }

  const Engine& engine_;
  const Graph& graph_;
  const Cancellation& cancellation_;
  std::vector<size_t> step_of_node_;
  absl::flat_hash_map<std::string, size_t> node_outputs_;  // By "node:output_name".
  Plan plan_;
};

}  // namespace

absl::StatusOr<Plan> MakePlan(const Engine& engine, const Graph& graph,
                              std::span<const Tensor> sources, const Cancellation& cancellation) {
  return Planner(engine, graph, cancellation).Make(sources);
}

OpCall CallOf(const GraphNode& node, const Step& step, std::vector<Tensor> inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i].name = step.input_names[i];
  return {node.op_type, std::move(inputs), node.attrs, node.outputs};
}

}  // namespace opserve

#include "server/model/run/program.h"

#include <algorithm>
#include <atomic>

#include "server/model/key_writer.h"

namespace opserve {

uint64_t NewId() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

Program::Program(ir::Graph graph)
    : inputs_(std::move(graph.inputs)), outputs_(std::move(graph.outputs)) {
  slots_.reserve(graph.values.size());
  for (ir::Value& value : graph.values) {
    const size_t data_bytes = value.tensor.data.size();
    heap_bytes_ += sizeof(Slot) + (data_bytes <= ir::kSmallValueBytes ? data_bytes : 0);
    const bool is_constant = value.is_constant();
    slots_.push_back({.tensor = std::move(value.tensor),
                      .follows_from_shapes = is_constant,
                      .is_packed = value.is_packed});
  }

  code_.reserve(graph.nodes.size());  // Kernels refer to their nodes.
  const auto follows_from_shapes = [&](ir::ValueId id) { return slots_[id].follows_from_shapes; };
  absl::flat_hash_map<std::string, size_t> twins;
  absl::flat_hash_map<const Fusion*, size_t> groups;
  for (ir::Node& moved : graph.nodes) {
    for (const ir::ValueId input : moved.inputs) slots_[input].last_use = std::ssize(code_);
    Instruction& instruction = code_.emplace_back(Instruction{std::move(moved)});
    ir::Node& node = instruction.node;
    instruction.group_begin = groups.try_emplace(node.group.get(), code_.size() - 1).first->second;
    const bool is_arithmetic =
        node.IsBuiltIn("Shape") ||
        (node.IsPure() && std::ranges::all_of(node.inputs, follows_from_shapes));
    for (const ir::ValueId output : node.outputs)
      slots_[output].follows_from_shapes = is_arithmetic;
    if (node.op != nullptr && node.op->is_built_in()) {
      instruction.kernel = std::make_unique<NodeKernel>(node);
      KeyWriter key;
      key.Add(node.op->prototype().op_type);
      key.Add(node.ports);
      key.Add(node.attrs);
      key.Add(node.declared_outputs);
      instruction.twin = twins.try_emplace(std::move(key).Finish(), code_.size() - 1).first->second;
    }

    heap_bytes_ += sizeof(Instruction) + node.inputs.size() * sizeof(std::string);
    for (const auto& [name, attr] : node.attrs) heap_bytes_ += 2 * sizeof(attr) + AttrBytes(attr);
    for (ir::Body& body : node.bodies) {
      instruction.bodies.push_back(std::make_shared<const Program>(std::exchange(body.graph, {})));
      heap_bytes_ += instruction.bodies.back()->heap_bytes();
    }
  }
  for (const ir::ValueId output : outputs_) slots_[output].last_use = std::ssize(code_);
}

std::shared_ptr<const Dependencies> Program::DependenciesAt(size_t position) const {
  const std::lock_guard lock(mutex_);
  const auto found = dependencies_.find(position);
  return found == dependencies_.end() ? nullptr : found->second;
}

std::shared_ptr<const Dependencies> Program::Learn(size_t position,
                                                   const std::map<ir::ValueId, bool>& more) const {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<const Dependencies>& known = dependencies_[position];
  std::map<ir::ValueId, bool> all = known ? known->reads_data : more;
  for (const auto& [value, reads_data] : more) all[value] |= reads_data;
  if (known == nullptr || all != known->reads_data) {
    known = std::make_shared<const Dependencies>(Dependencies{NewId(), std::move(all)});
  }
  return known;
}

}  // namespace opserve

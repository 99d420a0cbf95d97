#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/model/ir/graph.h"
#include "server/model/run/node_kernel.h"

namespace opserve {

// The values from before a node on which what is made for it rests, as far as calls have shown.
struct Dependencies {
  uint64_t id = 0;                         // No others have it.
  std::map<ir::ValueId, bool> reads_data;  // By value: whether more than its shape counts.
};

// An optimized graph with its kernels, ready for any shapes. Thread-safe.
class Program {
 public:
  struct Instruction {
    ir::Node node;                                       // Its bodies have no graphs left.
    std::unique_ptr<const NodeKernel> kernel = nullptr;  // For a built-in.
    std::vector<std::shared_ptr<const Program>> bodies = {};
    size_t twin = 0;         // The position of the first with the same built-in and attributes.
    size_t group_begin = 0;  // That of the first in its node's group.
  };

  struct Slot {
    Tensor tensor;                     // As far as it is known; with data if it is constant.
    int64_t last_use = -1;             // A position; past the last for an output.
    bool follows_from_shapes = false;  // Nothing but shapes and constants leads to it.
    bool is_packed = false;            // As in ir::Value.
  };

  explicit Program(ir::Graph graph);

  const std::vector<Instruction>& code() const { return code_; }
  const std::vector<Slot>& slots() const { return slots_; }
  const Slot& slot(ir::ValueId value) const { return slots_[value]; }
  const std::vector<ir::ValueId>& inputs() const { return inputs_; }
  const std::vector<ir::ValueId>& outputs() const { return outputs_; }

  // Roughly, and apart from large constants.
  size_t heap_bytes() const { return heap_bytes_; }

  // Null until something has been made for that position.
  std::shared_ptr<const Dependencies> DependenciesAt(size_t position) const;
  // Adds to them, and gives all. They have a new id if they have grown.
  std::shared_ptr<const Dependencies> Learn(size_t position,
                                            const std::map<ir::ValueId, bool>& more) const;

 private:
  std::vector<Instruction> code_;
  std::vector<Slot> slots_;
  std::vector<ir::ValueId> inputs_;
  std::vector<ir::ValueId> outputs_;
  size_t heap_bytes_ = sizeof(Program);

  mutable std::mutex mutex_;
  mutable absl::flat_hash_map<size_t, std::shared_ptr<const Dependencies>> dependencies_;
};

// A number that no other call gives.
uint64_t NewId();

}  // namespace opserve

// All that can be settled about a stretch of a program once its inputs' shapes are known.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "server/model/run/program.h"

namespace opserve {

// The values that a program has computed or been given, and still needs.
using LiveValues = absl::flat_hash_map<ir::ValueId, Tensor>;

// It ends before a node that is no built-in, whose shape rests on data, or that reads a value
// which a step computes. Shape arithmetic is done by then, and is no step. Only within a plan can
// nodes be fused, and tensors have their channels last.
//
// Its arena is a few blocks, which tensors whose lives do not overlap take in turn. A block exists
// only from its first use to its last, so a chain never holds more than two.
struct Plan {
  // Where a tensor lies: at the start of a block, or in a constant.
  struct Place {
    int32_t block = -1;
    size_t bytes = 0;
    Buffer constant = {};
  };

  struct Step {
    const ir::Node* node = nullptr;  // The last that it computes, or serves.
    const StepKernel* kernel = nullptr;
    std::shared_ptr<const StepKernel::Shaped> shaped = nullptr;
    std::shared_ptr<const NodeKernel::Reshaped> described = nullptr;  // For messages.
    absl::InlinedVector<Place, 2> inputs = {};
    absl::InlinedVector<Place, 1> outputs = {};
    absl::InlinedVector<int32_t, 2> blocks_to_free = {};
    std::span<const int> may_overwrite = {};  // Inputs that may be its output's memory too.
  };

  struct Import {
    ir::ValueId value;
    int32_t block;  // -1 if no step needs its data.
    bool is_last_use;
  };

  struct Export {
    ir::ValueId value;
    Tensor description;
    Place place;
  };

  std::vector<Import> imports;
  std::vector<Step> steps;
  std::vector<Export> exports;
  std::vector<size_t> block_bytes;  // 0 for an imported one.
  const Program::Instruction* first = nullptr;
  // The position after it. If that is where it began, the node there has to run without a plan.
  size_t end = 0;
  int64_t cost = 0;
  double shared_weights = 0;  // Of all its steps.
  size_t heap_bytes = sizeof(Plan);
};

// A failure names the node. `used` gains the live values that the plan rests on, and whether their
// data counts. REQUIRES: the node at `position` is a built-in's.
absl::StatusOr<Plan> MakePlan(const Engine& engine, const Program& program, size_t position,
                              const LiveValues& live, const Cancellation& cancellation,
                              std::map<ir::ValueId, bool>& used);

// Gives the plan's blocks their final numbers and sizes, and says when each is freed. Until then,
// each tensor has a block of its own.
void ShareBlocks(Plan& plan);

}  // namespace opserve

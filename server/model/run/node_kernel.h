#pragma once

#include <memory>
#include <span>
#include <vector>

#include "server/model/fusions/step_kernel.h"
#include "server/model/ir/graph.h"

namespace opserve {

// How a built-in's node computes, in three stages: it is created with its model, reshaped for each
// new shape and run for each call.
class NodeKernel final : public StepKernel {
 public:
  // What follows from the inputs' shapes, and from the values that were read.
  struct Reshaped final : Shaped {
    enum class Kind {
      kComputes,
      kReadsOnlyShapes,
      kSharesFirstInput,  // Its output is that memory, so it need not run.
      kDependsOnData,     // Its outputs cannot be allocated for it.
    };

    std::span<const Tensor> outputs() const { return bound.outputs.tensors; }
    std::span<const uint32_t> inputs_read() const { return bound.values_read; }
    size_t HeapBytes() const override;

    Kind kind = Kind::kComputes;
    BoundCall bound;  // Without data.
    int64_t block_count = 1;
  };

  explicit NodeKernel(const ir::Node& node) : node_(node) {}

  std::string_view name() const override { return node_.op->prototype().op_type; }

  // The inputs have known shapes, and data where it is small and known.
  absl::StatusOr<std::shared_ptr<const Reshaped>> Reshape(const Engine& engine,
                                                          std::vector<Tensor> inputs) const;
  void Run(const Engine& engine, std::span<Operands> calls) const override;

 private:
  Reshaped::Kind KindOf(const BoundCall& bound) const;
  absl::StatusOr<int64_t> RunOne(const Engine& engine, const Operands& operands) const;

  const ir::Node& node_;
};

}  // namespace opserve

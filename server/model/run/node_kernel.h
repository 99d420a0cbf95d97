#pragma once

#include <memory>
#include <span>
#include <vector>

#include "server/model/fusions/step_kernel.h"
#include "server/model/ir/graph.h"

namespace opserve {

// How one node computes, in three stages: it is created with its model, reshaped for each new
// shape and run for each call.
class NodeKernel : public StepKernel {
 public:
  // What follows from the inputs' shapes, and from the values that were read.
  struct Reshaped : Shaped {
    enum class Kind {
      kComputes,
      kReadsOnlyShapes,
      kSharesFirstInput,  // Its output is that memory, so it need not run.
      kDependsOnData,     // Its outputs cannot be allocated for it.
    };

    virtual std::span<const Tensor> outputs() const = 0;
    virtual std::span<const uint32_t> inputs_read() const = 0;

    Kind kind = Kind::kComputes;
  };

  // The inputs have known shapes, and data where it is small and known.
  virtual absl::StatusOr<std::shared_ptr<const Reshaped>> Reshape(
      const Engine& engine, std::vector<Tensor> inputs) const = 0;
};

// The kernel that runs a built-in operator's node. It refers to `node`.
std::unique_ptr<const NodeKernel> CreateKernel(const ir::Node& node);

}  // namespace opserve

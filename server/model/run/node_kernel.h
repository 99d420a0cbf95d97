#pragma once

#include <memory>
#include <span>
#include <vector>

#include "server/engine/engine.h"
#include "server/model/ir/graph.h"

namespace opserve {

// How one node computes, in three stages: it is created with its model, reshaped for each new
// shape and run for each call. Thread-safe.
class NodeKernel {
 public:
  // What follows from the inputs' shapes, and from the values that were read.
  struct Shaped {
    enum class Kind {
      kComputes,
      kReadsOnlyShapes,
      kSharesFirstInput,  // Its output is that memory, so it need not run.
      kDependsOnData,     // Its outputs cannot be allocated for it.
    };

    virtual ~Shaped() = default;
    virtual std::span<const Tensor> outputs() const = 0;
    virtual std::span<const uint32_t> inputs_read() const = 0;
    virtual size_t HeapBytes() const = 0;

    Kind kind = Kind::kComputes;
    int64_t cost = 0;  // In vectorized additions.
  };

  // One call's part in a run. The outputs have their sizes, and may hold earlier data.
  struct Operands {
    const Shaped& shaped;
    std::span<const Buffer> inputs;
    std::span<const Buffer> outputs;
    const Cancellation& cancellation;
    absl::StatusOr<int64_t> blocks = 0;  // Set by the run.
  };

  virtual ~NodeKernel() = default;

  // The inputs have known shapes, and data where it is small and known.
  virtual absl::StatusOr<std::unique_ptr<const Shaped>> Reshape(
      const Engine& engine, std::vector<Tensor> inputs) const = 0;

  // Several calls may pass together. Each gets the bits that it would get alone, or its own
  // failure.
  virtual void Run(const Engine& engine, std::span<Operands> calls) const = 0;
};

// The kernel that runs a built-in operator's node. It refers to `node`.
std::unique_ptr<const NodeKernel> CreateKernel(const ir::Node& node);

}  // namespace opserve

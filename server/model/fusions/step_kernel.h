#pragma once

#include <span>

#include "server/engine/engine.h"

namespace opserve {

// What computes a step of a plan. It is created with its model. Thread-safe.
class StepKernel {
 public:
  // What follows from the shapes of a call.
  struct Shaped {
    virtual ~Shaped() = default;
    virtual size_t HeapBytes() const = 0;

    int64_t cost = 0;            // In vectorized additions.
    double multiplications = 0;  // Of its matrix products.
  };

  // One call's part in a run. The outputs have their sizes, and may hold earlier data.
  struct Operands {
    template <typename T>
    const T* In(size_t input) const {
      return reinterpret_cast<const T*>(inputs[input].data());
    }

    const Shaped& shaped;
    std::span<const Buffer> inputs;
    std::span<const Buffer> outputs;
    const Cancellation& cancellation;
    absl::StatusOr<int64_t> blocks = 0;  // Set by the run.
  };

  virtual ~StepKernel() = default;

  // For profiles.
  virtual std::string_view name() const = 0;

  // How many weights calls that pass together fetch only once.
  virtual double SharedWeights() const { return 0; }

  // Several calls may pass together. Each gets the bits that it would get alone, or its own
  // failure.
  virtual void Run(const Engine& engine, std::span<Operands> calls) const = 0;
};

}  // namespace opserve

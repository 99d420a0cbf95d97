#pragma once

#include <memory>
#include <vector>

#include "server/model/fusions/layout.h"
#include "server/model/fusions/step_kernel.h"
#include "server/model/fusions/step_workers.h"
#include "server/model/ir/graph.h"

namespace opserve {

// Computes the one output of some nodes in one step, or of one node in a better way than its
// operator. The nodes stay in their graph: their shape functions check each call, and they run
// themselves where the fusion does not fit the shapes.
class Fusion : public StepKernel {
 public:
  // The values of a plan that is being made, whose shapes are all known.
  class Site {
   public:
    virtual const Tensor& Describe(ir::ValueId value) = 0;
    virtual Layout LayoutOf(ir::ValueId value) = 0;

    const Dims& ShapeOf(ir::ValueId value) { return Describe(value).shape; }
    int64_t CountOf(ir::ValueId value) { return ElementCount(ShapeOf(value)).value_or(0); }

   protected:
    ~Site() = default;
  };

  struct Input {
    ir::ValueId value;
    Layout layout = Layout::kPlain;  // The plan converts it if need be.
  };

  struct Fitted : Shaped {
    size_t HeapBytes() const override { return 512 + 128 * inputs.size(); }

    int AddInput(Input input) {
      inputs.push_back(input);
      return static_cast<int>(inputs.size() - 1);
    }

    std::vector<Input> inputs;
    Layout layout = Layout::kPlain;  // Of the output.
    std::vector<int> may_overwrite;  // Inputs that may be the output's memory too.
  };

  // Null if it does not fit. Where the output is empty, it is never run.
  virtual std::unique_ptr<const Fitted> Fit(Site& site) const = 0;

  void Run(const Engine& engine, std::span<Operands> calls) const override {
    for (Operands& call : calls) {
      StepWorkers workers(engine, call.cancellation);
      if (call.outputs[0].size() > 0) Compute(workers, call);
      call.blocks = workers.Outcome();
    }
  }

  size_t node_count = 1;

 private:
  virtual void Compute(StepWorkers& workers, const Operands& call) const = 0;
};

}  // namespace opserve

#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "server/engine/inference_memo.h"
#include "server/engine/op.h"
#include "server/plugins/worker_stock.h"

namespace opserve {

// What the calls of one operator have learned of its shape function.
struct ShapeGuesses {
  InferenceMemo memo;
  std::atomic<bool> have_missed = false;  // It depends on more than its call.
};

// One call of an isolated operator. It holds a worker, as does each buffer that it hands out.
class WorkerCall final : public OpCode, public Allocator {
 public:
  WorkerCall(const Op& op, ShapeGuesses& guesses, const WorkerStock& stock,
             std::shared_ptr<Worker> worker, const Cancellation& cancellation)
      : op_(op),
        guesses_(guesses),
        stock_(stock),
        worker_(std::move(worker)),
        cancellation_(cancellation) {}

  Allocator* memory() override { return this; }
  bool maps_constants() const override { return true; }
  bool Guess(BoundCall& call) override;
  absl::Status Infer(BoundCall& call) override;
  absl::StatusOr<int64_t> Compute(BoundCall& call, const KernelHost& host) override;

  // For one thread at a time.
  absl::StatusOr<Buffer> Allocate(size_t size) override;
  bool Accepts(const Buffer& buffer) const override;

  // Runs the kernel, and leaves its outputs where and as it left them.
  absl::StatusOr<int64_t> RunKernel(BoundCall& call, const KernelHost& host,
                                    std::optional<Probe> probe);

  const Worker& worker() const { return *worker_; }

 private:
  absl::StatusOr<StageReply> Ask(StageRequest request, const BoundCall& call, Allocator& memory);
  absl::Status InferInWorker(BoundCall& call);
  absl::Status PrepareAgain(BoundCall& call, Parallel& pool);
  absl::Status TakeOutputs(StageReply& reply, BoundCall& call);
  Buffer BufferAt(Extent extent) const;

  const Op& op_;
  ShapeGuesses& guesses_;
  std::optional<std::vector<Tensor>> guess_;
  const WorkerStock& stock_;
  const std::shared_ptr<Worker> worker_;
  const Cancellation& cancellation_;
};

}  // namespace opserve

#pragma once

#include <memory>
#include <optional>

#include "server/engine/op.h"
#include "server/plugins/worker_stock.h"

namespace opserve {

// One call of an isolated operator. It holds a worker, as does each buffer that it hands out.
class WorkerCall final : public OpCode, public Allocator {
 public:
  WorkerCall(const WorkerStock& stock, std::shared_ptr<Worker> worker,
             const Cancellation& cancellation)
      : stock_(stock), worker_(std::move(worker)), cancellation_(cancellation) {}

  Allocator* memory() override { return this; }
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
  StageRequest Request(const BoundCall& call) const;
  absl::Status TakeOutputs(StageReply& reply, BoundCall& call);
  Buffer BufferAt(Extent extent) const;

  const WorkerStock& stock_;
  const std::shared_ptr<Worker> worker_;
  const Cancellation& cancellation_;
};

}  // namespace opserve

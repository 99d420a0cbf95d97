#include "server/plugins/worker/stage_runner.h"

#include <mutex>

#include "core/status.h"
#include "server/plugins/library.h"
#include "server/plugins/worker/death_note.h"
#include "server/plugins/worker/server_link.h"

namespace opserve {
namespace {

// The pool, as a kernel sees it.
class BlockThreads final : public Parallel {
 public:
  BlockThreads(WorkerPool& pool, int threads) : pool_(pool), threads_(threads) {}

  int threads() const override { return threads_; }

  void ParallelFor(int64_t count, absl::FunctionRef<void(int64_t)> block) override {
    if (threads_ == 1) {
      for (int64_t i = 0; i < count; ++i) block(i);
      return;
    }
    pool_.ParallelFor(count, [block](int64_t index) {
      GiveThreadSignalStack();
      block(index);
    });
  }

 private:
  WorkerPool& pool_;
  const int threads_;
};

// Outputs come from the server, which keeps the budget and alone divides the arena.
class OutputMemory final : public Allocator {
 public:
  explicit OutputMemory(ArenaView& arena) : arena_(arena) {}

  absl::StatusOr<Buffer> Allocate(size_t size) override {
    const std::lock_guard lock(mutex_);
    TellServer(MemoryRequest{size});
    const auto reply = std::get<MemoryReply>(HearServer());
    OPSERVE_RETURN_IF_ERROR(reply.status);
    return arena_.Open(reply.data);
  }

 private:
  ArenaView& arena_;
  std::mutex mutex_;
};

}  // namespace

StageReply StageRunner::Run(StageRequest request) {
  StageReply reply;
  if (request.wants_remarks) {
    reply.remarks = LibraryRemarks();
    return reply;
  }
  NoteMissingAttr("");
  if (request.probe) arena_.Guard();
  reply.status = RunStage(std::move(request), reply);
  arena_.Close();
  return reply;
}

std::vector<Tensor> StageRunner::Open(std::vector<SharedTensor> shared) {
  std::vector<Tensor> tensors;
  tensors.reserve(shared.size());
  for (auto& [tensor, extent] : shared) {
    if (extent) tensor.data = arena_.Open(*extent);
    tensors.push_back(std::move(tensor));
  }
  return tensors;
}

absl::Status StageRunner::RunStage(StageRequest request, StageReply& reply) {
  OPSERVE_ASSIGN_OR_RETURN(const std::shared_ptr<const Op> op, registry_.Find(request.op_type));
  OPSERVE_ASSIGN_OR_RETURN(const std::shared_ptr<OpCode> code, op->Begin(arena_.cancellation()));
  BoundCall call{.prototype = &op->prototype(),
                 .inputs = {Open(std::move(request.inputs)), request.inputs_by_port},
                 .outputs = {Open(std::move(request.outputs)), request.outputs_by_port},
                 .attrs = std::move(request.attrs),
                 .values_read = {}};
  if (request.computes) {
    arena_.ForbidTheRest();
    const Probe manner = request.probe.value_or(Probe{.threads = pool_.threads()});
    BlockThreads threads(pool_, manner.threads);
    OutputMemory memory(arena_);
    OPSERVE_ASSIGN_OR_RETURN(
        reply.blocks,
        code->Compute(call, {threads, memory, arena_.cancellation(), request.block_count,
                             &HeapAllocator(), manner.output_fill}));
  } else {
    OPSERVE_RETURN_IF_ERROR(code->Infer(call));
    reply.attrs = std::move(call.attrs);
  }
  for (Tensor& output : call.outputs.tensors) {
    const std::optional<Extent> extent = arena_.Find(std::exchange(output.data, {}));
    reply.outputs.push_back({std::move(output), extent});
  }
  reply.values_read = std::move(call.values_read);
  return absl::OkStatus();
}

}  // namespace opserve

#include "server/plugins/worker/stage_runner.h"

#include <dlfcn.h>

#include <algorithm>
#include <future>
#include <mutex>

#include "core/status.h"
#include "server/engine/call_memory.h"
#include "server/plugins/worker/death_note.h"
#include "server/plugins/worker/server_link.h"

namespace opserve {
namespace {

const bool kHasThreadSanitizer = dlsym(RTLD_DEFAULT, "__tsan_init") != nullptr;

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
    if (kHasThreadSanitizer) return RunOnNewThreads(count, block);
    pool_.ParallelFor(count, [block](int64_t index) {
      GiveThreadSignalStack();
      block(index);
    });
  }

 private:
  // The pool would often leave short blocks to one thread, where no race shows.
  void RunOnNewThreads(int64_t count, absl::FunctionRef<void(int64_t)> block) const {
    const auto share = [&](int64_t first) {
      for (int64_t i = first; i < count; i += threads_) block(i);
    };
    std::vector<std::future<void>> others;
    for (int64_t first = 1; first < std::min<int64_t>(count, threads_); ++first) {
      others.push_back(std::async(std::launch::async, share, first));
    }
    share(0);
    for (std::future<void>& other : others) other.get();
  }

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

bool IsDescribedAlike(const Tensor& a, const Tensor& b) {
  return a.dtype == b.dtype && a.shape == b.shape && a.format == b.format && a.ranges == b.ranges;
}

// Infers as if the outputs were not yet reserved, and says whether that gives the guess.
absl::StatusOr<bool> Confirm(OpCode& code, const std::vector<Tensor>& guess, BoundCall& call) {
  std::vector<Tensor> reserved = call.outputs.tensors;
  for (Tensor& output : call.outputs.tensors)
    output = {.name = output.name, .shape = {kUnknownRank}};
  OPSERVE_RETURN_IF_ERROR(code.Infer(call));
  return std::ranges::equal(std::exchange(call.outputs.tensors, std::move(reserved)), guess,
                            IsDescribedAlike);
}

}  // namespace

StageReply StageRunner::Run(StageRequest request) {
  StageReply reply;
  NoteMissingAttr("");
  if (request.probe) arena_.Guard();
  reply.status = RunStage(std::move(request), reply);
  arena_.Close();
  constants_.Close();
  return reply;
}

absl::StatusOr<std::vector<Tensor>> StageRunner::Open(std::vector<SharedTensor> shared) {
  const std::vector<Descriptor> descriptors = TakeServersDescriptors();
  auto descriptor = descriptors.begin();
  std::vector<Tensor> tensors;
  tensors.reserve(shared.size());
  for (auto& [tensor, extent, constant] : shared) {
    if (constant) {
      if (descriptor == descriptors.end()) return SystemFailure("receive a constant", EMFILE);
      OPSERVE_ASSIGN_OR_RETURN(tensor.data,
                               constants_.Open(tensors.size(), *constant, *descriptor++));
    }
    if (extent) tensor.data = arena_.Open(*extent);
    tensors.push_back(std::move(tensor));
  }
  return tensors;
}

absl::Status StageRunner::Compute(OpCode& code, const StageRequest& request, BoundCall& call,
                                  StageReply& reply) {
  arena_.ForbidTheRest();
  if (request.guess) {
    OPSERVE_ASSIGN_OR_RETURN(const bool is_right, Confirm(code, *request.guess, call));
    reply.was_misguessed = !is_right;
    if (!is_right) return absl::OkStatus();
  }
  const Probe manner = request.probe.value_or(Probe{.threads = pool_.threads()});
  BlockThreads threads(pool_, manner.threads);
  OutputMemory memory(arena_);
  OPSERVE_ASSIGN_OR_RETURN(
      reply.blocks, code.Compute(call, {threads, memory, arena_.cancellation(), request.block_count,
                                        &HeapAllocator(), manner.output_fill, manner.range_count}));
  // One may share a constant's memory.
  for (Tensor& output : call.outputs.tensors) {
    if (!output.data || arena_.Find(output.data)) continue;
    OPSERVE_RETURN_IF_ERROR(MoveData(output, memory, pool_));
  }
  return absl::OkStatus();
}

absl::Status StageRunner::RunStage(StageRequest request, StageReply& reply) {
  OPSERVE_ASSIGN_OR_RETURN(const std::shared_ptr<const Op> op, registry_.Find(request.op_type));
  OPSERVE_ASSIGN_OR_RETURN(const std::shared_ptr<OpCode> code, op->Begin(arena_.cancellation()));
  OPSERVE_ASSIGN_OR_RETURN(std::vector<Tensor> inputs, Open(std::move(request.inputs)));
  OPSERVE_ASSIGN_OR_RETURN(std::vector<Tensor> outputs, Open(std::move(request.outputs)));
  BoundCall call{.prototype = &op->prototype(),
                 .inputs = {std::move(inputs), request.inputs_by_port},
                 .outputs = {std::move(outputs), request.outputs_by_port},
                 .attrs = std::move(request.attrs),
                 .values_read = {}};
  if (request.computes) {
    OPSERVE_RETURN_IF_ERROR(Compute(*code, request, call, reply));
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

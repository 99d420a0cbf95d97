#include "server/plugins/worker_call.h"

#include <algorithm>

#include "core/exec/shareable_memory.h"
#include "server/engine/call_memory.h"
#include "server/engine/inference.h"
#include "server/plugins/scheduling.h"

namespace opserve {
namespace {

// Copying this much out of the arena costs less than keeping the worker from its next call.
constexpr size_t kMostBytesCopiedOut = size_t{128} << 10;

std::vector<SharedTensor> Share(const std::vector<Tensor>& tensors, const Arena& arena) {
  std::vector<SharedTensor> shared;
  shared.reserve(tensors.size());
  for (const Tensor& tensor : tensors) {
    shared.push_back({{tensor.name, tensor.dtype, tensor.shape, {}, tensor.format, tensor.ranges},
                      arena.Find(tensor.data)});
  }
  return shared;
}

}  // namespace

bool WorkerCall::Guess(BoundCall& call) {
  if (!guesses_.have_missed && guesses_.memo.Recall(call)) guess_ = call.outputs.tensors;
  return guess_.has_value();
}

absl::Status WorkerCall::Infer(BoundCall& call) {
  if (!op_.has_shape_function()) return InferInWorker(call);
  return guesses_.memo.InferAndKeep(call, [this](BoundCall& same) { return InferInWorker(same); });
}

absl::Status WorkerCall::InferInWorker(BoundCall& call) {
  OPSERVE_ASSIGN_OR_RETURN(StageReply reply, Ask({}, call, *this));
  const auto is_input = [&](uint32_t index) { return index < call.inputs.tensors.size(); };
  if (!std::ranges::all_of(reply.values_read, is_input)) {
    return worker_->Reject(call.prototype->op_type, "the index of no input");
  }
  call.values_read = std::move(reply.values_read);
  call.attrs = std::move(reply.attrs);  // Unchecked, since only the worker will read them.
  for (SharedTensor& output : reply.outputs) output.data.reset();
  return TakeOutputs(reply, call);
}

absl::StatusOr<int64_t> WorkerCall::RunKernel(BoundCall& call, const KernelHost& host,
                                              std::optional<Probe> probe) {
  StageRequest request;
  request.computes = true;
  request.block_count = host.block_count;
  request.probe = probe;
  request.guess = std::exchange(guess_, std::nullopt);
  const bool has_guessed = request.guess.has_value();
  OPSERVE_ASSIGN_OR_RETURN(StageReply reply, Ask(std::move(request), call, host.allocator));
  if (has_guessed && reply.was_misguessed) {
    OPSERVE_RETURN_IF_ERROR(PrepareAgain(call, host.pool));
    return RunKernel(call, host, probe);
  }
  OPSERVE_RETURN_IF_ERROR(TakeOutputs(reply, call));
  return std::max<int64_t>(reply.blocks, 1);
}

absl::Status WorkerCall::PrepareAgain(BoundCall& call, Parallel& pool) {
  guesses_.have_missed = true;
  for (Tensor& output : call.outputs.tensors)
    output = {.name = output.name, .shape = {kUnknownRank}};
  OPSERVE_RETURN_IF_ERROR(InferOutputs(op_, *this, call));
  OPSERVE_RETURN_IF_ERROR(ReserveOutputs(call, *this));
  ClearOutputs(call, pool);
  return absl::OkStatus();
}

absl::StatusOr<int64_t> WorkerCall::Compute(BoundCall& call, const KernelHost& host) {
  OPSERVE_ASSIGN_OR_RETURN(const int64_t blocks, RunKernel(call, host, std::nullopt));
  if (absl::Status finished = FinishOutputs(call); !finished.ok()) {
    worker_->Retire();  // It may have written as much as it claims.
    return finished;
  }
  size_t bytes = 0;
  for (const Tensor& output : call.outputs.tensors) bytes += output.data.size();
  // Outputs that stay hold the whole arena, inputs too, for as long as the client takes.
  const bool is_worth_arena =
      bytes > kMostBytesCopiedOut && bytes > worker_->arena().used_bytes() / 4;
  if (is_worth_arena && stock_.CanSpareOne()) return blocks;
  for (Tensor& output : call.outputs.tensors) {
    OPSERVE_RETURN_IF_ERROR(MoveData(output, stock_.budget(), host.pool));
  }
  return blocks;
}

absl::StatusOr<Buffer> WorkerCall::Allocate(size_t size) {
  OPSERVE_ASSIGN_OR_RETURN(const Extent extent, worker_->arena().Grant(size));
  return BufferAt(extent);
}

bool WorkerCall::Accepts(const Buffer& buffer) const {
  return worker_->arena().Find(buffer).has_value();
}

Buffer WorkerCall::BufferAt(Extent extent) const {
  // With an owner count of its own, or it would seem shared.
  return {{worker_->arena().At(extent.offset), [held = worker_](std::byte* /*data*/) {}},
          extent.size};
}

absl::StatusOr<StageReply> WorkerCall::Ask(StageRequest request, const BoundCall& call,
                                           Allocator& memory) {
  request.op_type = call.prototype->op_type;
  request.inputs = Share(call.inputs.tensors, worker_->arena());
  request.outputs = Share(call.outputs.tensors, worker_->arena());
  request.inputs_by_port = call.inputs.count_by_port;
  request.outputs_by_port = call.outputs.count_by_port;
  request.attrs = call.attrs;
  request.is_alone = stock_.IsQuiet();
  if (request.computes) SetThreadPatient(!request.is_alone);
  std::vector<int> constants;
  for (size_t i = 0; i < request.inputs.size(); ++i) {
    const Buffer& data = call.inputs.tensors[i].data;
    if (const ShareableFile* const file = ShareableFile::Of(data)) {
      request.inputs[i].constant = {file->id, data.size()};
      constants.push_back(file->descriptor);
    }
  }
  return worker_->Run(std::move(request), constants, cancellation_, memory);
}

// The engine goes on to check dtypes and shapes, as it does for any operator.
absl::Status WorkerCall::TakeOutputs(StageReply& reply, BoundCall& call) {
  std::vector<Tensor>& outputs = call.outputs.tensors;
  if (reply.outputs.size() != outputs.size()) {
    return worker_->Reject(call.prototype->op_type, "the wrong number of outputs");
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    auto& [output, extent, constant] = reply.outputs[i];
    if (extent && !worker_->arena().IsGranted(*extent)) {
      return worker_->Reject(call.prototype->op_type, "an output outside the call's memory");
    }
    output.name = std::move(outputs[i].name);
    output.data = extent ? BufferAt(*extent) : Buffer();
    outputs[i] = std::move(output);
  }
  return absl::OkStatus();
}

}  // namespace opserve

#include "sdk/check/trial.h"

#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "core/status.h"
#include "core/text/element_text.h"
#include "kernels/kernel_runner.h"
#include "server/engine/cost.h"
#include "server/engine/engine.h"

namespace opserve::cli {
namespace {

// Enough to get past those of abort.
constexpr size_t kFramesThatIdentify = 4;

bool IsWithin(const Tensor& inferred, const Tensor& left) {
  if (left.dtype != inferred.dtype) return false;
  if (inferred.ranges.empty()) return ShapeMatches(inferred.shape, left.shape);
  return std::ranges::equal(inferred.ranges, left.shape, [](DimRange range, int64_t dim) {
    return dim >= range.min && (range.max == kUnknownDim || dim <= range.max);
  });
}

// The engine has replaced dims that have ranges with their largest values.
std::string AsInferred(Tensor output) {
  for (size_t axis = 0; axis < output.ranges.size(); ++axis) {
    if (output.ranges[axis].min != output.ranges[axis].max) output.shape[axis] = kUnknownDim;
  }
  return TypeAndShape(output);
}

// One with the same subject has the same places, as it has for each dtype of a template.
Finding WithBacktrace(Finding finding, const std::vector<Fault::Frame>& frames) {
  for (const auto& [function, place] : frames) {
    // Inlined library code would crowd out the kernel's own line.
    if (!finding.backtrace.empty() && place.find("/include/c++/") != std::string::npos) continue;
    if (finding.backtrace.size() < kFramesThatIdentify) finding.subject += place;
    finding.backtrace.push_back(place.empty() ? function : Cat(function, " at ", place));
  }
  return finding;
}

// Stands between the engine and a worker, and writes down what it sees.
class Watcher final : public OpCode {
 public:
  Watcher(std::shared_ptr<WorkerCall> worker, const Conditions& conditions, Trial& trial)
      : call_(std::move(worker)),
        conditions_(conditions),
        trial_(trial),
        memory_(*call_, conditions.layout) {}

  Allocator* memory() override { return &memory_; }

  absl::Status Infer(BoundCall& call) override {
    const absl::Status status = call_->Infer(call);
    NoteFault(status);
    return status;
  }

  absl::StatusOr<int64_t> Compute(BoundCall& call, const KernelHost& host) override {
    std::vector<Tensor> inputs = call.inputs.tensors;
    const std::vector<Tensor> inferred = call.outputs.tensors;
    for (Tensor& input : inputs) {
      Name("input", input);
      input.data = Buffer::CopyOf(input.data.data(), input.data.size());
    }
    for (const Tensor& output : inferred) {
      Name("output", output);
      std::ranges::fill(output.data.As<std::byte>(), conditions_.layout.fill);
    }
    KernelHost own_host = host;
    OPSERVE_ASSIGN_OR_RETURN(const int64_t possible, CountBlocks(call, INT64_MAX));
    own_host.block_count = trial_.blocks = std::min(conditions_.most_blocks, possible);

    const absl::StatusOr<int64_t> blocks = call_->RunKernel(
        call, own_host,
        Probe{conditions_.threads, conditions_.layout.fill, conditions_.range_count});
    for (const Tensor& output : call.outputs.tensors) Name("output", output);
    NoteFault(blocks.status());
    for (const GuardedMemory::Stray stray : memory_.FindOverwrittenCanaries()) {
      NoteStray("writes", stray, {});
    }
    NoteModifiedInputs(inputs, call.inputs.tensors);
    if (blocks.ok()) NoteBadShapes(inferred, call.outputs.tensors);
    return blocks;
  }

 private:
  struct Known {
    std::string name;  // Such as: input "x".
    std::string type;
    size_t bytes;
  };

  void Name(std::string_view side, const Tensor& tensor) {
    known_.emplace(tensor.data.data(), Known{Cat(side, " \"", tensor.name, "\""),
                                             TypeAndShape(tensor), tensor.data.size()});
  }

  void NoteFault(const absl::Status& status) {
    const std::string text(status.message());
    if (const auto& thrown = call_->worker().throw_backtrace(); !thrown.empty()) {
      trial_.findings.push_back(WithBacktrace({kind::kCrash, "", text}, thrown));
    }
    // It has thrown, or run out of memory.
    trial_.lost_worker |= call_->worker().is_retired();
    const std::optional<Fault>& fault = call_->worker().fault();
    if (!fault || fault->lacked_memory) return;
    const std::string_view found = fault->was_stuck ? kind::kHang
                                   : fault->is_race ? kind::kRace
                                                    : kind::kCrash;
    Finding finding = WithBacktrace({found, fault->cause, text}, fault->backtrace);
    const auto stray = fault->arena_offset
                           ? memory_.Locate(call_->worker().arena().At(*fault->arena_offset))
                           : std::nullopt;
    if (stray) {
      const char* const verb =
          !fault->is_write ? "reaches" : (*fault->is_write ? "writes" : "reads");
      return NoteStray(verb, *stray, std::move(finding.backtrace));
    }
    trial_.findings.push_back(std::move(finding));
  }

  void NoteStray(std::string_view verb, GuardedMemory::Stray stray,
                 std::vector<std::string> frames) {
    const auto entry = known_.find(stray.buffer);
    const bool is_known = entry != known_.end();
    const std::string subject = Cat(verb, stray.offset < 0 ? " before " : " past the end of ",
                                    is_known ? entry->second.name : "an output that it allocated");
    const std::string size =
        is_known ? Cat(" ", entry->second.type, ", which has ", entry->second.bytes, " bytes") : "";
    trial_.findings.push_back({kind::kOutOfBounds, subject,
                               Cat("the kernel ", subject, size, ", at byte ", stray.offset),
                               std::move(frames)});
  }

  void NoteModifiedInputs(const std::vector<Tensor>& before, const std::vector<Tensor>& after) {
    for (size_t i = 0; i < before.size(); ++i) {
      const std::span bytes = before[i].data.As<std::byte>();
      const auto changed = std::ranges::mismatch(bytes, after[i].data.As<std::byte>()).in1;
      if (changed == bytes.end()) continue;
      const size_t position = (changed - bytes.begin()) / SizeOf(before[i].dtype);
      const auto show = [&](const Tensor& input) {
        return ElementToString(ElementAt(input, position), input.dtype);
      };
      trial_.findings.push_back(
          {kind::kInputModified, before[i].name,
           Cat("the kernel changes element ", position, " of input \"", before[i].name, "\" from ",
               show(before[i]), " to ", show(after[i]))});
    }
  }

  void NoteBadShapes(const std::vector<Tensor>& inferred, std::vector<Tensor> left) {
    for (size_t i = 0; i < inferred.size(); ++i) {
      left[i].ranges.clear();
      const absl::StatusOr<size_t> bytes = ByteSize(left[i].dtype, left[i].shape);
      const bool fits = bytes.ok() && *bytes <= left[i].data.size();
      const bool is_within = IsWithin(inferred[i], left[i]);
      if (fits && is_within) continue;
      trial_.findings.push_back(
          {kind::kBadShape, left[i].name,
           Cat("the kernel leaves output \"", left[i].name, "\" as ", TypeAndShape(left[i]),
               ", but ",
               is_within ? Cat("it has ", left[i].data.size(), " bytes")
                         : Cat("it was inferred as ", AsInferred(inferred[i])))});
    }
  }

  const std::shared_ptr<WorkerCall> call_;
  const Conditions& conditions_;
  Trial& trial_;
  GuardedMemory memory_;
  std::map<const std::byte*, Known> known_;
};

class WatchedOp final : public Op {
 public:
  WatchedOp(const IsolatedOp& op, const Conditions& conditions, Trial& trial)
      : op_(op), conditions_(conditions), trial_(trial) {}

  const Prototype& prototype() const override { return op_.prototype(); }
  bool is_built_in() const override { return false; }
  bool has_shape_function() const override { return op_.has_shape_function(); }

  absl::StatusOr<std::shared_ptr<OpCode>> Begin(const Cancellation& cancellation) const override {
    OPSERVE_ASSIGN_OR_RETURN(std::shared_ptr<WorkerCall> worker, op_.BeginInWorker(cancellation));
    return std::make_shared<Watcher>(std::move(worker), conditions_, trial_);
  }

 private:
  const IsolatedOp& op_;
  const Conditions& conditions_;
  Trial& trial_;
};

}  // namespace

Trial RunTrial(const IsolatedOp& op, const OpCall& call, const Conditions& conditions,
               WorkerPool& pool) {
  Trial trial;
  const OpRegistry::OpList watched = {std::make_shared<WatchedOp>(op, conditions, trial)};
  const Engine engine(std::make_shared<OpRegistry>(watched), pool, HeapAllocator());
  absl::StatusOr<OpResult> result = engine.Run(call);
  trial.status = result.status();
  // A kernel may refuse with any code, but these are misuses of the API.
  if (absl::IsInternal(trial.status) && trial.findings.empty() &&
      !absl::StrContains(trial.status.message(), AbslView(kKernelReturnedCode))) {
    const std::string text(absl::StripPrefix(trial.status.message(), call.op_type + ": "));
    trial.findings.push_back({kind::kCrash, text.substr(0, text.find(':')), text});
  }
  if (!result.ok()) return trial;
  trial.outputs = std::move(result->outputs);
  for (Tensor& output : trial.outputs) {
    output.data = Buffer::CopyOf(output.data.data(), output.data.size());  // Frees the worker.
  }
  return trial;
}

}  // namespace opserve::cli

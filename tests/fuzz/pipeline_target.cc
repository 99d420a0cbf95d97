// The whole way of a call, for every built-in operator. No call may break a kernel or keep memory,
// and what inference promises must hold, however little it was told.
#include <algorithm>
#include <random>

#include "core/exec/buffer_pool.h"
#include "server/engine/engine.h"
#include "tests/fuzz/call_maker.h"
#include "tests/fuzz/target.h"

namespace opserve::fuzz {
namespace {

const std::shared_ptr<const OpRegistry>& Registry() {
  static const std::shared_ptr<const OpRegistry> registry = BuiltInRegistry().value();
  return registry;
}

std::string Describe(const OpCall& call) {
  std::string text = call.op_type;
  for (const Tensor& input : call.inputs) text += Cat(" ", input.name, ":", TypeAndShape(input));
  for (const auto& [name, attr] : call.attrs) text += Cat(" ", name, "=", AttrToString(attr));
  for (const Tensor& output : call.outputs) text += Cat(" -> ", TypeAndShape(output));
  return text;
}

// Takes away some values, dims and ranks, leaving a description that the call still fits.
OpCall Blur(OpCall call, Choices& choices) {
  for (Tensor& input : call.inputs) {
    if (choices.OneIn(4)) continue;
    input.data = {};
    const bool has_ranges = choices.OneIn(2);
    for (int64_t& dim : input.shape) {
      DimRange range = {dim, dim};
      if (choices.OneIn(2)) {
        range = {choices.Pick<int64_t>({0, dim}), choices.Pick({dim, kUnknownDim, INT64_MAX})};
        dim = kUnknownDim;
      }
      if (has_ranges) input.ranges.push_back(range);
    }
    if (!has_ranges && choices.OneIn(4)) input.shape = {kUnknownRank};
  }
  return call;
}

bool Fits(const Tensor& actual, const Tensor& inferred) {
  const auto matches = [](int64_t dim, int64_t stated) {
    return stated == kUnknownDim || stated == dim;
  };
  const auto is_within = [](int64_t dim, DimRange range) {
    return dim >= range.min && (range.max == kUnknownDim || dim <= range.max);
  };
  if (actual.dtype != inferred.dtype) return false;
  if (HasUnknownRank(inferred.shape)) return true;
  return std::ranges::equal(actual.shape, inferred.shape, matches) &&
         (inferred.ranges.empty() || std::ranges::equal(actual.shape, inferred.ranges, is_within));
}

// `result` is that of running a call that `description` stands for.
void CheckInference(const Engine& engine, const OpCall& description,
                    const absl::StatusOr<OpResult>& result) {
  const absl::StatusOr<std::vector<Tensor>> inferred = engine.Infer(description);
  const std::string context = Describe(description) + ": ";
  Require(!absl::IsInternal(inferred.status()), context, inferred.status().ToString());
  if (!result.ok()) return;
  Require(inferred.ok(), context, "runs, but inference says ", inferred.status().ToString());
  Require(inferred->size() == result->outputs.size(), context, "the count of outputs differs");
  for (size_t i = 0; i < inferred->size(); ++i) {
    Require(Fits(result->outputs[i], (*inferred)[i]), context, "output ", i, " is ",
            TypeAndShape(result->outputs[i]), ", inferred as ", TypeAndShape((*inferred)[i]));
  }
}

void CheckCall(const Engine& engine, const OpCall& call, Choices& choices) {
  const absl::StatusOr<OpResult> result = engine.Run(call);
  const absl::Status& status = result.status();
  Require(status.ok() || absl::IsInvalidArgument(status) || absl::IsResourceExhausted(status),
          Describe(call), ": ", status.ToString());
  if (result.ok()) {
    for (const Tensor& output : result->outputs) {
      Require(CheckTensor(output).ok(), Describe(call), ": ", output.name, " is unsound");
    }
  }
  CheckInference(engine, call, result);
  CheckInference(engine, Blur(call, choices), result);
}

}  // namespace

void TestOneInput(std::string_view input) {
  static WorkerPool workers(2);
  Choices choices(input);
  const std::shared_ptr<const Op> op = choices.Pick(Registry()->ops());
  // The small budgets run out part of the way through a call.
  BufferPool memory(choices.OneIn(8) ? size_t{64} << choices.Below(14) : size_t{4} << 20);
  const Engine engine(Registry(), workers, memory);
  const OpCall call = MakeCall(op->prototype(), choices);
  CheckCall(engine, call, choices);
  Require(memory.usage().in_use == 0, Describe(call), ": kept ", memory.usage().in_use, " bytes");
}

std::vector<std::string> Seeds() {
  // Any bytes make a call, so noise will do.
  constexpr size_t kSeedsPerOp = 64;
  std::mt19937 random(1);
  std::vector<std::string> seeds(kSeedsPerOp * Registry()->ops().size(), std::string(256, '\0'));
  for (std::string& seed : seeds) {
    std::ranges::generate(seed, [&] { return static_cast<char>(random()); });
  }
  return seeds;
}

}  // namespace opserve::fuzz

#include "proto_registry/op_info.h"

#include <algorithm>
#include <array>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/limits.h"
#include "core/status.h"
#include "core/text/text.h"
#include "proto_registry/output_rules.h"

namespace opserve {
namespace {

constexpr std::string_view kBlockEntry = "RunCpuKernelWithBlock";

absl::Status ReadBool(std::string_view value, bool& field) {
  if (absl::SimpleAtob(AbslView(value), &field)) return absl::OkStatus();
  return InvalidArgument(Quote(value), " is not True or False");
}

template <typename Field>
absl::Status ReadInt(std::string_view value, int64_t min, int64_t max, Field& field) {
  int64_t number = 0;
  if (!absl::SimpleAtoi(AbslView(value), &number) || number < min || number > max) {
    return InvalidArgument(Quote(value), " is not an integer from ", min, " to ", max);
  }
  field = static_cast<Field>(number);
  return absl::OkStatus();
}

// A description must be UTF-8 to cross the wire, whatever its file was saved as.
std::string PrintableLines(std::string_view text) {
  const auto append = [](std::string* out, absl::string_view line) {
    *out += Printable(StdView(line));
  };
  return absl::StrJoin(absl::StrSplit(AbslView(text), '\n'), "\n", append);
}

absl::Status Apply(std::string_view key, std::string_view value, RegisteredPrototype& registered) {
  constexpr int64_t kMaxCost = 1'000'000'000;
  Prototype& prototype = registered.prototype;
  OpInfo& info = prototype.info;
  const auto is = [key](const char* name) { return absl::EqualsIgnoreCase(AbslView(key), name); };
  if (is("flagSupportBlockDim")) return ReadBool(value, info.supports_blocks);
  if (is("blockDimByIndex")) return ReadInt(value, -1, limits::kMaxRank - 1, info.block_axis);
  if (is("subTypeOfInferShape")) return ReadInt(value, 1, 4, info.shape_source);
  if (is("writesEveryByte")) return ReadBool(value, info.writes_every_byte);
  if (is("allocatesOutputs")) return ReadBool(value, info.allocates_outputs);
  if (is("isRandom")) return ReadBool(value, info.is_random);
  if (is("skimsFirstInput")) return ReadBool(value, info.skims_first_input);
  if (is("costPerElement")) return ReadInt(value, 1, kMaxCost, info.cost_per_element);
  if (is("outputs")) {
    OPSERVE_ASSIGN_OR_RETURN(registered.shape_function, ParseOutputRules(value, prototype));
  }
  if (is("functionName")) info.has_block_entry = value == kBlockEntry;
  if (is("description")) prototype.description = PrintableLines(value);
  return absl::OkStatus();
}

std::string_view WithoutOpInfoPrefix(std::string_view key) {
  constexpr std::string_view kPrefix = "opInfo.";
  return key.substr(absl::StartsWithIgnoreCase(AbslView(key), AbslView(kPrefix)) ? kPrefix.size()
                                                                                 : 0);
}

}  // namespace

absl::Status ApplyOpInfo(std::string_view key, std::string_view value,
                         RegisteredPrototype& registered) {
  key = WithoutOpInfoPrefix(key);
  return WithContext(Cat("op info ", key), Apply(key, value, registered));
}

std::optional<std::string> NearMissInOpInfo(std::string_view key, std::string_view value) {
  const auto known = std::to_array<std::string>(
      {"flagSupportBlockDim", "blockDimByIndex", "subTypeOfInferShape", "writesEveryByte",
       "allocatesOutputs", "costPerElement", "functionName", "description", "outputs"});
  key = WithoutOpInfoPrefix(key);
  if (key.find('.') != std::string_view::npos && key.starts_with("output")) return std::nullopt;
  const auto is = [key](const auto& name) { return absl::EqualsIgnoreCase(AbslView(key), name); };
  if (std::ranges::none_of(known, is)) {
    const std::vector<std::string> nearest = NearestNames(key, known);
    if (nearest.empty()) return std::nullopt;
    return Cat("there is no key ", Printable(key), "; did you mean ", nearest.front(), "?");
  }
  if (!is("functionName") || value == kBlockEntry) return std::nullopt;
  const auto entries = std::to_array<std::string>({std::string(kBlockEntry), "RunCpuKernel"});
  const std::vector<std::string> meant = NearestNames(value, entries);
  if (meant.empty() || meant.front() != kBlockEntry) return std::nullopt;
  return Cat("there is no function ", Printable(value), "; did you mean ", kBlockEntry, "?");
}

}  // namespace opserve

#include "proto_registry/op_info.h"

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/limits.h"
#include "core/status.h"
#include "core/text/text.h"

namespace opserve {
namespace {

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

absl::Status Apply(std::string_view key, std::string_view value, Prototype& prototype) {
  constexpr int64_t kMaxCost = 1'000'000'000;
  OpInfo& info = prototype.info;
  const auto is = [key](const char* name) { return absl::EqualsIgnoreCase(AbslView(key), name); };
  if (is("flagSupportBlockDim")) return ReadBool(value, info.supports_blocks);
  if (is("blockDimByIndex")) return ReadInt(value, -1, limits::kMaxRank - 1, info.block_axis);
  if (is("subTypeOfInferShape")) return ReadInt(value, 1, 4, info.shape_source);
  if (is("writesEveryByte")) return ReadBool(value, info.writes_every_byte);
  if (is("allocatesOutputs")) return ReadBool(value, info.allocates_outputs);
  if (is("costPerElement")) return ReadInt(value, 1, kMaxCost, info.cost_per_element);
  if (is("functionName")) info.has_block_entry = value == "RunCpuKernelWithBlock";
  if (is("description")) prototype.description = PrintableLines(value);
  return absl::OkStatus();
}

}  // namespace

absl::Status ApplyOpInfo(std::string_view key, std::string_view value, Prototype& prototype) {
  constexpr std::string_view kPrefix = "opInfo.";
  if (absl::StartsWithIgnoreCase(AbslView(key), AbslView(kPrefix)))
    key.remove_prefix(kPrefix.size());
  return WithContext(Cat("op info ", key), Apply(key, value, prototype));
}

}  // namespace opserve

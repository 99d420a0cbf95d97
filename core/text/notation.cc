#include "core/text/notation.h"

#include <algorithm>
#include <array>
#include <cstdint>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "core/status.h"
#include "core/text/text.h"

namespace opserve {
namespace {

struct NamedFormat {
  Format format;
  const char* name;
};

constexpr auto kFormats = std::to_array<NamedFormat>({
    {Format::kNd, "ND"},
    {Format::kNchw, "NCHW"},
    {Format::kNhwc, "NHWC"},
    {Format::kChwn, "CHWN"},
    {Format::kHwcn, "HWCN"},
    {Format::kNcdhw, "NCDHW"},
    {Format::kNdhwc, "NDHWC"},
    {Format::kDhwcn, "DHWCN"},
    {Format::kNc1hwc0, "NC1HWC0"},
    {Format::kNdc1hwc0, "NDC1HWC0"},
    {Format::kFractalZ, "FRACTAL_Z"},
    {Format::kFractalNz, "FRACTAL_NZ"},
});

// The place of the first `wanted` that is outside all brackets, or the size of `text`.
size_t FindUnbracketed(std::string_view text, char wanted) {
  int depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (depth == 0 && text[i] == wanted) return i;
    if (text[i] == '[') ++depth;
    if (text[i] == ']') --depth;
  }
  return text.size();
}

bool ParseSize(std::string_view text, int64_t& size) {
  return absl::SimpleAtoi(AbslView(text), &size) && size >= 0;
}

// Reads "3", "?", "-1", "1..8" or "1..".
absl::StatusOr<DimRange> ParseDim(std::string_view text) {
  DimRange range;
  if (text == "?" || text == "-1") return range;
  if (const size_t dots = text.find(".."); dots != std::string_view::npos) {
    const std::string_view max = text.substr(dots + 2);
    if (ParseSize(text.substr(0, dots), range.min) && (max.empty() || ParseSize(max, range.max))) {
      return range;
    }
  } else if (ParseSize(text, range.min)) {
    return DimRange{range.min, range.min};
  }
  return InvalidArgument(Quote(text), " is not a dim; write a size, ? or a range such as 1..8");
}

absl::Status ParseShapeInto(std::string_view text, TypeSpec& spec) {
  if (!text.ends_with(']')) return InvalidArgument("the shape ", Quote(text), " must end with ]");
  const std::vector<std::string_view> dims = SplitList(text);
  Dims& shape = spec.shape.emplace();
  if (dims.size() == 1 && (dims[0] == "..." || dims[0] == "-2")) {
    shape = {kUnknownRank};
    return absl::OkStatus();
  }
  bool has_bounds = false;
  for (const std::string_view dim : dims) {
    OPSERVE_ASSIGN_OR_RETURN(const DimRange range, ParseDim(dim));
    shape.push_back(range.min == range.max ? range.min : kUnknownDim);
    spec.ranges.push_back(range);
    has_bounds |= range.min != range.max && range != DimRange{};
  }
  if (!has_bounds) spec.ranges.clear();
  return CheckPartialTensor(spec.ToTensor());
}

}  // namespace

std::string_view Trim(std::string_view text) {
  return StdView(absl::StripAsciiWhitespace(AbslView(text)));
}

std::vector<std::string_view> SplitList(std::string_view text) {
  text = Trim(text);
  if (text.starts_with('[') && FindUnbracketed(text.substr(1), ']') + 2 == text.size()) {
    text = Trim(text.substr(1, text.size() - 2));
  }
  std::vector<std::string_view> items;
  while (!text.empty()) {
    const size_t comma = FindUnbracketed(text, ',');
    items.push_back(Trim(text.substr(0, comma)));
    text.remove_prefix(std::min(comma + 1, text.size()));
  }
  return items;
}

Tensor TypeSpec::ToTensor() const {
  return {.dtype = dtype, .shape = shape.value_or(Dims{kUnknownRank}), .ranges = ranges};
}

absl::StatusOr<TypeSpec> ParseTypeSpec(std::string_view text) {
  const size_t bracket = text.find('[');
  TypeSpec spec;
  OPSERVE_ASSIGN_OR_RETURN(spec.dtype, ParseDTypeName(Trim(text.substr(0, bracket))));
  if (bracket != std::string_view::npos) {
    OPSERVE_RETURN_IF_ERROR(ParseShapeInto(Trim(text.substr(bracket)), spec));
  }
  return spec;
}

absl::StatusOr<DType> ParseDTypeName(std::string_view name) {
  if (const std::optional<DType> dtype = ParseDType(name)) return *dtype;
  return InvalidArgument(Quote(name), " is not a dtype; use one of ", DTypeSet::All().ToString());
}

absl::StatusOr<Format> ParseFormatName(std::string_view name) {
  const std::string upper = absl::AsciiStrToUpper(AbslView(name));
  std::vector<std::string> names;
  for (const NamedFormat& known : kFormats) {
    if (absl::StripPrefix(upper, "FORMAT_") == known.name) return known.format;
    names.emplace_back(known.name);
  }
  return InvalidArgument(Quote(name), " is not a format; use one of ", absl::StrJoin(names, ", "));
}

std::string FormatName(Format format) {
  const auto* const known = std::ranges::find(kFormats, format, &NamedFormat::format);
  return known == kFormats.end() ? Cat("format ", static_cast<int32_t>(format)) : known->name;
}

}  // namespace opserve

// Lists, dtypes, shapes and formats, as people type them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/tensor.h"

namespace opserve {

std::string_view Trim(std::string_view text);

// The trimmed items of "a,b" or "[a,b]". Commas within inner brackets do not split.
std::vector<std::string_view> SplitList(std::string_view text);

// A dtype and perhaps a shape: "float16", "float16[2,3]", "float16[?,1..8]" or "float16[...]".
struct TypeSpec {
  DType dtype = DType::kUndefined;
  std::optional<Dims> shape = std::nullopt;
  std::vector<DimRange> ranges = {};

  // A tensor without data. With no shape, its rank is unknown.
  Tensor ToTensor() const;
};

absl::StatusOr<TypeSpec> ParseTypeSpec(std::string_view text);

// As ParseDType, but a failure lists the dtypes.
absl::StatusOr<DType> ParseDTypeName(std::string_view name);

// Reads "NCHW" or "FORMAT_NCHW", in any case.
absl::StatusOr<Format> ParseFormatName(std::string_view name);
std::string FormatName(Format format);

}  // namespace opserve

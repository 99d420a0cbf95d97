// The Open Inference Protocol's names for dtypes.
#pragma once

#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/dtype.h"
#include "inference/open_inference.pb.h"

namespace opserve::open_inference {

struct Datatype {
  DType dtype;
  const char* name;
  inference::DataType in_config;
};

// Nothing for complex and quantized dtypes, which the protocol lacks.
std::optional<Datatype> DatatypeOf(DType dtype);

// The most usual of those that the protocol has, else kUndefined.
DType TypicalDType(DTypeSet allowed);

absl::StatusOr<DType> ParseDatatype(std::string_view name);

}  // namespace opserve::open_inference

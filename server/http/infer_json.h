// The bodies of an inference: JSON, perhaps with tensors after it as in Triton's binary extension.
#pragma once

#include <nlohmann/json.hpp>

#include "server/http/translation.h"

namespace opserve::http {

using Json = nlohmann::json;

inline std::string TextOf(const Json& json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

// Adds the fields of a ModelInferRequest to `message`.
absl::Status ReadInferRequest(const Buffer& body, size_t json_bytes, Allocator& budget,
                              MessageWriter& message, Translation::BinaryOutputs& binary);

// Of a ModelInferResponse.
absl::StatusOr<Answer> WriteInferResponse(ByteChain message,
                                          const Translation::BinaryOutputs& binary,
                                          Allocator& budget);

}  // namespace opserve::http

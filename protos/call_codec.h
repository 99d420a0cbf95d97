// Requests, to and from the wire.
#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "core/op_call.h"
#include "opserve/v1/op_service.pb.h"
#include "protos/message_parser.h"
#include "protos/message_writer.h"

namespace opserve {

// A call whose inputs are allocated, but whose large payloads are still in the received message,
// so that copying them can be left to another thread.
class DecodedCall {
 public:
  // For RunOpRequest and InferShapeRequest. A failure names the operator and the field.
  template <typename Request>
  static absl::StatusOr<DecodedCall> From(const Request& request, const Payloads& payloads,
                                          Allocator& allocator);

  const std::string& op_type() const { return call_.op_type; }
  size_t bytes_to_copy() const { return bytes_to_copy_; }

  // Copies the payloads and lets the message go.
  OpCall Finish() &&;

 private:
  template <typename Request>
  absl::Status Decode(const Request& request, const Payloads& payloads, Allocator& allocator);
  absl::Status AddInput(const v1::Tensor& message, const Payloads& payloads, Allocator& allocator);

  OpCall call_;
  Payloads payloads_;
  std::vector<std::pair<std::string, Buffer>> copies_;
  size_t bytes_to_copy_ = 0;
};

// As a RunOpRequest or an InferShapeRequest, which have the same fields.
MessageWriter EncodeCall(const OpCall& call);

}  // namespace opserve

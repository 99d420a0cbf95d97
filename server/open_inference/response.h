#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/op_call.h"
#include "inference/open_inference.pb.h"
#include "protos/message_writer.h"

namespace opserve::open_inference {

// The answer to one ModelInferRequest. It is one message, as the protocol has no chunks.
class Response {
 public:
  // Fails if the request asks for too much, or for an output twice.
  static absl::StatusOr<Response> To(const inference::ModelInferRequest& request);

  // As a ModelInferResponse, which refers to the memory of the outputs that were asked for.
  absl::StatusOr<MessageWriter> Encode(const OpResult& result) const;

 private:
  absl::StatusOr<std::vector<const Tensor*>> Select(const std::vector<Tensor>& outputs) const;

  std::string model_name_;
  std::string id_;
  std::vector<std::string> wanted_;  // Empty for all.
};

}  // namespace opserve::open_inference

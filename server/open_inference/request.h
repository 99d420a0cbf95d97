// A ModelInferRequest becomes a request of our own, and so meets the same checks and limits. The
// payloads are moved, and stay those of the message that they were parsed with.
#pragma once

#include "absl/status/status.h"
#include "core/prototype.h"
#include "inference/open_inference.pb.h"
#include "opserve/v1/op_service.pb.h"

namespace opserve::open_inference {

absl::Status Translate(inference::ModelInferRequest& request, const Prototype& prototype,
                       v1::RunOpRequest& call);

absl::Status Translate(inference::ModelInferRequest& request, v1::RunGraphRequest& call);

}  // namespace opserve::open_inference

// From a ModelInferRequest to a request of the service. As for opserve's own RPCs, the inputs are
// allocated, and large ones are left to be filled.
#pragma once

#include "core/exec/cancellation.h"
#include "core/prototype.h"
#include "inference/open_inference.pb.h"
#include "protos/call_codec.h"

namespace opserve::open_inference {

absl::StatusOr<OpRequest> DecodeOpRequest(const inference::ModelInferRequest& message,
                                          const Prototype& prototype, const DecodeContext& context);

absl::StatusOr<GraphRequest> DecodeGraphRequest(const inference::ModelInferRequest& message,
                                                const DecodeContext& context);

// Triton's parameter `timeout`, in microseconds, becomes a deadline.
absl::Status ApplyTimeout(const inference::ModelInferRequest& message, Cancellation& cancellation);

}  // namespace opserve::open_inference

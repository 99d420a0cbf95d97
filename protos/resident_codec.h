// What requests and answers say of resident tensors, to and from the wire.
#pragma once

#include <cstdint>

#include "core/resident.h"
#include "opserve/v1/op_service.pb.h"
#include "protos/message_writer.h"

namespace opserve {

// On the wire, 0 is never.
uint64_t EncodeLifetime(Lifetime lifetime);
Lifetime DecodeLifetime(uint64_t milliseconds);

KeptOutputs DecodeKeptOutputs(const v1::KeptOutputs& message);

// Adds to a RunOpRequest or a RunGraphRequest, which number those fields alike.
void AddResidency(const Residency& residency, MessageWriter& request);

void EncodeResident(const ResidentTensor& tensor, v1::ResidentTensor& message);
absl::StatusOr<ResidentTensor> DecodeResident(const v1::ResidentTensor& message);

}  // namespace opserve

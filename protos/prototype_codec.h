// Prototypes, to and from DescribeOp's answer.
#pragma once

#include "absl/status/statusor.h"
#include "core/prototype.h"
#include "opserve/v1/op_service.pb.h"
#include "protos/message_parser.h"

namespace opserve {

v1::DescribeOpResponse EncodePrototype(const Prototype& prototype);
absl::StatusOr<Prototype> DecodePrototype(const v1::DescribeOpResponse& message,
                                          const Payloads& payloads);

}  // namespace opserve

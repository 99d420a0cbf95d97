// Between gRPC's types and ours, without copying payloads.
#pragma once

#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/status.h>

#include "absl/status/status.h"
#include "protos/byte_chain.h"
#include "protos/message_writer.h"

namespace opserve {

// Leaves `buffer` empty.
ByteChain TakeBytes(grpc::ByteBuffer& buffer);

enum class PayloadUse { kShare, kCopy };
grpc::ByteBuffer ToByteBuffer(MessageWriter message, PayloadUse use = PayloadUse::kShare);

absl::Status FromGrpcStatus(const grpc::Status& status);
grpc::Status ToGrpcStatus(const absl::Status& status);

}  // namespace opserve

#pragma once

#include <grpcpp/client_context.h>
#include <grpcpp/completion_queue.h>

#include <memory>
#include <optional>

#include "absl/functional/function_ref.h"
#include "client/cpp/channel.h"
#include "protos/byte_chain.h"
#include "protos/message_writer.h"

namespace opserve {

// Gives each message to send, and says whether it is the last.
struct Outgoing {
  MessageWriter message;
  bool is_last = true;
};
using MessageSource = absl::FunctionRef<Outgoing()>;

// Takes each message received. A failure cancels the RPC and becomes its result.
using MessageSink = absl::FunctionRef<absl::Status(ByteChain)>;

// Makes one RPC, sending and receiving at the same time, and waits for its status.
absl::Status Exchange(const Channel& channel, const std::string& method, const CallOptions& options,
                      MessageSource source, MessageSink sink);

}  // namespace opserve

#pragma once

#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "client/cpp/channel.h"
#include "core/exec/cancellation.h"
#include "protos/byte_chain.h"
#include "protos/message_writer.h"

namespace opserve {

struct Outgoing {
  MessageWriter message;
  bool is_last = true;
};

// Gives the next message to send, or nothing to wait until one more has been received.
using MessageSource = absl::FunctionRef<std::optional<Outgoing>()>;

// Takes each message received. A failure cancels the RPC and becomes its result.
using MessageSink = absl::FunctionRef<absl::Status(ByteChain)>;

// Makes one RPC, sending and receiving at the same time, and waits for its status. A connection
// that fails or breaks gives Unavailable. REQUIRES: `source` has a first message.
absl::Status Exchange(const Channel& channel, const std::string& method, Clock::time_point deadline,
                      MessageSource source, MessageSink sink);

}  // namespace opserve

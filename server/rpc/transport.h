#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "core/exec/cancellation.h"
#include "protos/message_writer.h"
#include "server/service/tls_credentials.h"

namespace opserve {

// One RPC's connection to its client, as a handler sees it. The server's is gRPC; tests have a
// fake. Any thread may call it. Nothing blocks, and no event is delivered from inside a call.
class Transport {
 public:
  virtual ~Transport() = default;

  // At most one read and one write may be in flight. Each ends in an event to the handler.
  virtual void Read() = 0;
  virtual void Write(MessageWriter message) = 0;

  // Ends the RPC, and must be called exactly once, even after the client has gone.
  // REQUIRES: no write is in flight, and `last` comes only with an ok status.
  virtual void Finish(const absl::Status& status, std::optional<MessageWriter> last) = 0;

  // Asks for a Quiet event, which comes once the events that are ready have been delivered.
  // REQUIRES: called while handling an event.
  virtual void NotifyWhenQuiet() = 0;

  // Breaks the RPC off, so that what is in flight fails.
  virtual void Abort() = 0;

  virtual Clock::time_point deadline() const = 0;

  // The header of that name, or empty.
  virtual std::string_view authorization() const = 0;
  // It was trusted when the connection was made.
  virtual ClientCertificate client_certificate() const = 0;
  // Of the names and values of all the request's headers.
  virtual size_t header_bytes() const = 0;

  // The shipped proxy's number for its choice of this replica, or 0.
  virtual uint64_t proxy_turn() const { return 0; }

  // For logs. The client may have chosen the request id.
  virtual std::string peer() const = 0;
  virtual std::string request_id() const = 0;
  virtual std::string_view traceparent() const = 0;
};

// An RPC's id: the client's, if that is fit for a log, or else one from a number of its own.
uint64_t NextSerialNumber();
std::string RequestIdFor(std::string_view given, uint64_t serial_number);

}  // namespace opserve

#pragma once

#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "core/exec/descriptor.h"
#include "server/plugins/messages.h"

namespace opserve {

// Messages over a stream socket. One thread may send while another receives. Fails with Unavailable
// if the other end has closed, with DataLoss if what came is no message, or as `wait` does.
class Channel {
 public:
  // Returns once the socket may be ready for these poll events, or fails.
  using Wait = absl::FunctionRef<absl::Status(short events)>;

  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  template <typename Message>
  absl::Status Send(const Message& message, Wait wait) {
    std::string frame(sizeof(Header), '\0');
    Encode(message, frame);
    return SendFrame(frame, wait);
  }

  template <typename Message>
  absl::Status Receive(Message& message, Wait wait) {
    OPSERVE_ASSIGN_OR_RETURN(const std::string_view bytes, ReceiveFrame(wait));
    return Decode(bytes, message) ? absl::OkStatus() : absl::DataLossError("a broken message");
  }

  // Whether the socket became ready within `timeout_ms`, which is -1 for no limit.
  bool Poll(short events, int timeout_ms) const;

  // Poll without sleeping, for about as long as it takes to wake a thread twice.
  bool Spin(short events) const;

 private:
  struct Header {
    uint32_t mark;
    uint32_t size;
  };

  absl::Status SendFrame(std::string& frame, Wait wait);
  // The result lasts until the next call.
  absl::StatusOr<std::string_view> ReceiveFrame(Wait wait);
  absl::Status ReceiveAtLeast(size_t bytes, Wait wait);

  Descriptor socket_;
  std::string inbox_;
  size_t filled_ = 0;
  size_t consumed_ = 0;
};

}  // namespace opserve

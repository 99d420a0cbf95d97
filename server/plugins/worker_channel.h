#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "core/exec/descriptor.h"
#include "server/plugins/messages.h"

namespace opserve {

// Messages over a stream socket. One thread may send while another receives. Fails with Unavailable
// if the other end has closed, with DataLoss if what came is no message, or as `wait` does.
class WorkerChannel {
 public:
  // Returns once the socket may be ready for these poll events, or fails.
  using Wait = absl::FunctionRef<absl::Status(short events)>;

  // Only a worker takes descriptors.
  enum class End { kServers, kWorkers };

  WorkerChannel(Descriptor socket, End end) : socket_(std::move(socket)), end_(end) {}

  template <typename Message>
  absl::Status Send(const Message& message, Wait wait, std::span<const int> descriptors = {}) {
    outbox_.assign(sizeof(Header), '\0');
    Encode(message, outbox_);
    return SendFrame(outbox_, descriptors, wait);
  }

  template <typename Message>
  absl::Status Receive(Message& message, Wait wait) {
    OPSERVE_ASSIGN_OR_RETURN(const std::string_view bytes, ReceiveFrame(wait));
    return Decode(bytes, message) ? absl::OkStatus() : absl::DataLossError("a broken message");
  }

  // Those that have come since the last call.
  std::vector<Descriptor> TakeDescriptors() { return std::exchange(descriptors_, {}); }

  // Whether the socket became ready within `timeout_ms`, which is -1 for no limit.
  bool Poll(short events, int timeout_ms) const;

  // Poll without sleeping, for about as long as it takes to wake a thread twice.
  bool Spin(short events) const;

 private:
  struct Header {
    uint32_t mark;
    uint32_t size;
  };

  absl::Status SendFrame(std::string& frame, std::span<const int> descriptors, Wait wait);
  // The result lasts until the next call.
  absl::StatusOr<std::string_view> ReceiveFrame(Wait wait);
  absl::Status ReceiveAtLeast(size_t bytes, Wait wait);

  ssize_t ReceiveSome();

  Descriptor socket_;
  End end_;
  std::string outbox_;
  std::vector<Descriptor> descriptors_;
  std::string inbox_;
  size_t filled_ = 0;
  size_t consumed_ = 0;
};

}  // namespace opserve

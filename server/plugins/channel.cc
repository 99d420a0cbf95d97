#include "server/plugins/channel.h"

#include <poll.h>
#include <sched.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>

#include "core/exec/cancellation.h"
#include "core/text/text.h"

namespace opserve {
namespace {

// Tells a frame from what a plugin writes to the wrong descriptor.
constexpr uint32_t kFrameMark = 0xF7A3E001;
constexpr size_t kMostFrameBytes = size_t{64} << 20;
constexpr std::chrono::microseconds kLongestSpin{100};
constexpr size_t kUsualInboxBytes = size_t{16} << 10;

// After a send or a receive that moved nothing.
absl::Status WaitOrFail(ssize_t result, short events, Channel::Wait wait) {
  if (result < 0 && (errno == EAGAIN || errno == EINTR)) return wait(events);
  return absl::UnavailableError("the channel is closed");
}

}  // namespace

bool Channel::Poll(short events, int timeout_ms) const {
  pollfd wanted{socket_.number(), events, 0};
  return poll(&wanted, 1, timeout_ms) > 0;
}

bool Channel::Spin(short events) const {
  for (const Clock::time_point end = Clock::now() + kLongestSpin; Clock::now() < end;) {
    sched_yield();  // The other end may be waiting for this very core.
    if (Poll(events, 0)) return true;
  }
  return false;
}

absl::Status Channel::SendFrame(std::string& frame, Wait wait) {
  const size_t size = frame.size() - sizeof(Header);
  if (size > kMostFrameBytes) {
    return ResourceExhausted("attributes and shapes take more than ", FormatBytes(kMostFrameBytes));
  }
  const Header header{kFrameMark, static_cast<uint32_t>(size)};
  std::memcpy(frame.data(), &header, sizeof(header));
  for (std::string_view rest = frame; !rest.empty();) {
    const ssize_t sent =
        send(socket_.number(), rest.data(), rest.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent > 0) {
      rest.remove_prefix(sent);
    } else {
      OPSERVE_RETURN_IF_ERROR(WaitOrFail(sent, POLLOUT, wait));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string_view> Channel::ReceiveFrame(Wait wait) {
  filled_ -= consumed_;
  std::memmove(inbox_.data(), inbox_.data() + std::exchange(consumed_, 0), filled_);
  if (filled_ == 0 && inbox_.size() > kUsualInboxBytes) std::string().swap(inbox_);

  Header header{};
  OPSERVE_RETURN_IF_ERROR(ReceiveAtLeast(sizeof(header), wait));
  std::memcpy(&header, inbox_.data(), sizeof(header));
  if (header.mark != kFrameMark || header.size > kMostFrameBytes) {
    return absl::DataLossError("bytes that are no message");
  }
  OPSERVE_RETURN_IF_ERROR(ReceiveAtLeast(sizeof(header) + header.size, wait));
  consumed_ = sizeof(header) + header.size;
  return std::string_view(inbox_).substr(sizeof(header), header.size);
}

absl::Status Channel::ReceiveAtLeast(size_t bytes, Wait wait) {
  inbox_.resize(std::max({inbox_.size(), bytes, kUsualInboxBytes}));
  while (filled_ < bytes) {
    const ssize_t received =
        recv(socket_.number(), inbox_.data() + filled_, inbox_.size() - filled_, MSG_DONTWAIT);
    if (received > 0) {
      filled_ += received;
    } else {
      OPSERVE_RETURN_IF_ERROR(WaitOrFail(received, POLLIN, wait));
    }
  }
  return absl::OkStatus();
}

}  // namespace opserve

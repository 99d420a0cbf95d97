#include "server/plugins/worker_channel.h"

#include <poll.h>
#include <sched.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>

#include "core/exec/cancellation.h"
#include "core/exec/shareable_memory.h"
#include "core/text/text.h"

namespace opserve {
namespace {

// Tells a frame from what a plugin writes to the wrong descriptor.
constexpr uint32_t kFrameMark = 0xF7A3E001;
constexpr size_t kMostFrameBytes = size_t{64} << 20;
constexpr std::chrono::microseconds kLongestSpin{100};
constexpr size_t kUsualInboxBytes = size_t{16} << 10;

// Some bytes, and room for descriptors.
class Parcel {
 public:
  Parcel(const char* bytes, size_t size) : part_{const_cast<char*>(bytes), size} {
    header_.msg_iov = &part_;
    header_.msg_iovlen = 1;
  }
  Parcel(const Parcel&) = delete;
  Parcel& operator=(const Parcel&) = delete;
  ~Parcel() = default;

  msghdr* header() { return &header_; }

  void MakeRoom(size_t descriptors) {
    header_.msg_control = control_;
    header_.msg_controllen = CMSG_SPACE(descriptors * sizeof(int));
  }

  void Enclose(std::span<const int> descriptors) {
    MakeRoom(descriptors.size());
    cmsghdr* const rights = CMSG_FIRSTHDR(&header_);
    rights->cmsg_len = CMSG_LEN(descriptors.size_bytes());
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), descriptors.data(), descriptors.size_bytes());
  }

  void TakeEnclosed(std::vector<Descriptor>& descriptors) {
    const cmsghdr* const rights = CMSG_FIRSTHDR(&header_);
    for (size_t at = 0; rights != nullptr && CMSG_LEN(at) < rights->cmsg_len; at += sizeof(int)) {
      int number = -1;
      std::memcpy(&number, CMSG_DATA(rights) + at, sizeof(number));
      descriptors.emplace_back(number);
    }
  }

 private:
  iovec part_;
  msghdr header_ = {};
  alignas(cmsghdr) char control_[CMSG_SPACE(ShareableFile::kMostInACall * sizeof(int))] = {};
};

// After a send or a receive that moved nothing.
absl::Status CheckOpen(ssize_t result) {
  if (result < 0 && (errno == EAGAIN || errno == EINTR)) return absl::OkStatus();
  if (result < 0 && errno == ETOOMANYREFS) return SystemFailure("send constants to a worker");
  return absl::UnavailableError("the channel is closed");
}

}  // namespace

bool WorkerChannel::Poll(short events, int timeout_ms) const {
  pollfd wanted{socket_.number(), events, 0};
  return poll(&wanted, 1, timeout_ms) > 0;
}

bool WorkerChannel::Spin(short events) const {
  for (const Clock::time_point end = Clock::now() + kLongestSpin; Clock::now() < end;) {
    sched_yield();  // The other end may be waiting for this very core.
    if (Poll(events, 0)) return true;
  }
  return false;
}

absl::Status WorkerChannel::SendFrame(std::string& frame, std::span<const int> descriptors,
                                      Wait wait) {
  const size_t size = frame.size() - sizeof(Header);
  if (size > kMostFrameBytes) {
    return ResourceExhausted("attributes and shapes take more than ", FormatBytes(kMostFrameBytes));
  }
  const Header header{kFrameMark, static_cast<uint32_t>(size)};
  std::memcpy(frame.data(), &header, sizeof(header));
  for (std::string_view rest = frame; !rest.empty();) {
    Parcel parcel(rest.data(), rest.size());
    if (!descriptors.empty()) parcel.Enclose(descriptors);
    const ssize_t sent = sendmsg(socket_.number(), parcel.header(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent > 0) {
      rest.remove_prefix(sent);
      descriptors = {};
    } else {
      OPSERVE_RETURN_IF_ERROR(CheckOpen(sent));
      OPSERVE_RETURN_IF_ERROR(wait(POLLOUT));
    }
  }
  if (frame.size() > kUsualInboxBytes) std::string().swap(frame);
  return absl::OkStatus();
}

absl::StatusOr<std::string_view> WorkerChannel::ReceiveFrame(Wait wait) {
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

absl::Status WorkerChannel::ReceiveAtLeast(size_t bytes, Wait wait) {
  inbox_.resize(std::max({inbox_.size(), bytes, kUsualInboxBytes}));
  while (filled_ < bytes) {
    // A message is seldom there already.
    OPSERVE_RETURN_IF_ERROR(wait(POLLIN));
    if (const ssize_t received = ReceiveSome(); received > 0) {
      filled_ += received;
    } else {
      OPSERVE_RETURN_IF_ERROR(CheckOpen(received));
    }
  }
  return absl::OkStatus();
}

ssize_t WorkerChannel::ReceiveSome() {
  Parcel parcel(inbox_.data() + filled_, inbox_.size() - filled_);
  if (end_ == End::kWorkers) parcel.MakeRoom(ShareableFile::kMostInACall);
  // A thread that slept in here would also be woken whenever the other end reads.
  const ssize_t received =
      recvmsg(socket_.number(), parcel.header(), MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (received > 0) parcel.TakeEnclosed(descriptors_);
  return received;
}

}  // namespace opserve

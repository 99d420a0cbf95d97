#include "server/descriptor_limit.h"

#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <mutex>
#include <set>

namespace opserve {
namespace {

struct StarvedListeners {
  std::mutex mutex;
  std::set<int> numbers;
};

StarvedListeners& Starved() {
  static auto& listeners = *new StarvedListeners();
  return listeners;
}

}  // namespace

void RaiseDescriptorLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

// gRPC's polling is edge-triggered, so it would sleep until another client came. A listener sends
// nothing, so shutting down its writing does no more than wake those who poll it.
void RetryWaitingClients() {
  const std::lock_guard lock(Starved().mutex);
  for (const int listener : Starved().numbers) shutdown(listener, SHUT_WR);
  Starved().numbers.clear();
}

}  // namespace opserve

// gRPC 1.51 stops listening for good when accept4 fails for want of descriptors or memory. This
// takes the place of libc's, and reports "try again".
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" __attribute__((visibility("default"))) int accept4(int listener, sockaddr* address,
                                                              socklen_t* size, int flags) {
  const auto result = static_cast<int>(syscall(SYS_accept4, listener, address, size, flags));
  if (result < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM)) {
    const std::lock_guard lock(opserve::Starved().mutex);
    opserve::Starved().numbers.insert(listener);
    errno = EAGAIN;
  }
  return result;
}

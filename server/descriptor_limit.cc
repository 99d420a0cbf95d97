#include "server/descriptor_limit.h"

#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

namespace opserve {

void RaiseDescriptorLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace opserve

// gRPC 1.51 stops listening for good when accept4 fails for want of descriptors or memory. This
// takes the place of libc's, and reports "try again", which gRPC does when the next client comes.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" __attribute__((visibility("default"))) int accept4(int listener, sockaddr* address,
                                                              socklen_t* size, int flags) {
  const auto result = static_cast<int>(syscall(SYS_accept4, listener, address, size, flags));
  if (result < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM))
    errno = EAGAIN;
  return result;
}

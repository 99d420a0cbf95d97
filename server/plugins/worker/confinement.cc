#include "server/plugins/worker/confinement.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <fstream>

#include "server/plugins/messages.h"

namespace opserve {
namespace {

size_t ThreadStackBytes() {
  pthread_attr_t defaults;
  size_t bytes = 0;
  if (pthread_getattr_default_np(&defaults) != 0) return 0;
  pthread_attr_getstacksize(&defaults, &bytes);
  pthread_attr_destroy(&defaults);
  return bytes;
}

bool HasShadowMemory() {
  return dlsym(RTLD_DEFAULT, "__asan_init") != nullptr ||
         dlsym(RTLD_DEFAULT, "__tsan_init") != nullptr;
}

}  // namespace

// PR_SET_PDEATHSIG would follow the thread that started us, and spare our children.
absl::Status DieWithServer() {
  if (fcntl(kLifelineFd, F_SETOWN, -getpid()) != 0 || fcntl(kLifelineFd, F_SETSIG, SIGKILL) != 0 ||
      fcntl(kLifelineFd, F_SETFL, O_ASYNC) != 0) {
    return SystemFailure("watch the server");
  }
  pollfd lifeline{kLifelineFd, POLLIN, 0};
  return poll(&lifeline, 1, 0) == 0 ? absl::OkStatus() : absl::AbortedError("the server has ended");
}

absl::Status LimitHeap(size_t bytes, int threads) {
  std::ofstream("/proc/self/oom_score_adj") << 1000;
  if (HasShadowMemory()) return absl::OkStatus();
  // The limit covers all private memory, which stacks are and the arena is not. It is the soft one,
  // so that a crash report can lift it.
  rlimit limit{};
  getrlimit(RLIMIT_DATA, &limit);
  limit.rlim_cur = std::min<rlim_t>(limit.rlim_cur, bytes + (threads * ThreadStackBytes()));
  return setrlimit(RLIMIT_DATA, &limit) == 0 ? absl::OkStatus() : SystemFailure("limit the heap");
}

LeakWatch::LeakWatch() : statistics_(open("/proc/self/statm", O_RDONLY | O_CLOEXEC)) {
  rlimit limit{};
  getrlimit(RLIMIT_DATA, &limit);
  most_bytes_ = (PrivateBytes() / 2) + (limit.rlim_cur / 2);
}

bool LeakWatch::IsSpent(bool must_look) {
  const Clock::time_point now = Clock::now();
  if (!must_look && now < next_look_) return false;
  next_look_ = now + std::chrono::microseconds(500);
  return PrivateBytes() > most_bytes_;
}

size_t LeakWatch::PrivateBytes() const {
  constexpr int kDataField = 5;
  std::array<char, 256> text{};
  if (pread(statistics_.number(), text.data(), text.size() - 1, 0) < 0) return 0;
  char* rest = text.data();
  size_t pages = 0;
  for (int field = 0; field <= kDataField; ++field) pages = std::strtoull(rest, &rest, 10);
  return pages * getpagesize();
}

}  // namespace opserve

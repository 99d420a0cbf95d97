#include "core/exec/heap_watch.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "core/exec/machine.h"

namespace opserve {

HeapWatch::Watched::Watched(HeapWatch& watch, const ChildProcess& process, Descriptor statistics)
    : watch_(watch), process_(process), statistics_(std::move(statistics)) {
  const std::lock_guard lock(watch_.mutex_);
  watch_.watched_.push_back(this);
}

HeapWatch::Watched::~Watched() {
  const std::lock_guard lock(watch_.mutex_);
  std::erase(watch_.watched_, this);
}

// The pages that are resident, less those of files and of shared memory.
size_t HeapWatch::Watched::HeapBytes() const {
  std::array<char, 256> text{};
  if (was_killed_ || pread(statistics_.number(), text.data(), text.size() - 1, 0) < 0) return 0;
  char* rest = text.data();
  std::array<size_t, 3> pages{};
  for (size_t& count : pages) count = std::strtoull(rest, &rest, 10);
  const auto [mapped, resident, shared] = pages;
  return (resident - std::min(resident, shared)) * getpagesize();
}

HeapWatch::HeapWatch(size_t limit) : limit_(limit), thread_([this] { Run(); }) {}

HeapWatch::~HeapWatch() {
  {
    const std::lock_guard lock(mutex_);
    is_stopped_ = true;
  }
  stopped_.notify_one();
  thread_.join();
}

absl::StatusOr<std::unique_ptr<HeapWatch::Watched>> HeapWatch::Watch(const ChildProcess& process) {
  const std::string path = Cat("/proc/", process.id(), "/statm");
  OPSERVE_ASSIGN_OR_RETURN(
      Descriptor statistics,
      Descriptor::From(open(path.c_str(), O_RDONLY | O_CLOEXEC), "watch a process's heap"));
  return std::make_unique<Watched>(*this, process, std::move(statistics));
}

// It looks again before the CPUs could have filled what is left.
void HeapWatch::Run() {
  constexpr size_t kBytesThatACpuFillsInAMillisecond = size_t{4} << 20;
  const size_t fill_rate = kBytesThatACpuFillsInAMillisecond * AvailableCpus();
  std::unique_lock lock(mutex_);
  while (!is_stopped_) {
    const size_t pause = std::clamp<size_t>(Enforce() / fill_rate, 5, 1000);
    stopped_.wait_for(lock, std::chrono::milliseconds(pause));
  }
}

size_t HeapWatch::Enforce() {
  std::vector<std::pair<size_t, Watched*>> heaps;
  size_t total = 0;
  for (Watched* each : watched_) total += heaps.emplace_back(each->HeapBytes(), each).first;
  std::ranges::sort(heaps);
  for (; total > limit_; heaps.pop_back()) {
    const auto [bytes, largest] = heaps.back();
    largest->was_killed_ = true;
    largest->process_.Kill();
    total -= bytes;
  }
  return limit_ - total;
}

}  // namespace opserve

#include "core/exec/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <thread>
#include <vector>

#include "absl/strings/str_split.h"

namespace opserve {
namespace {

namespace fs = std::filesystem;

// The positive numbers that start a file. "max" and -1, which mean no limit, end the list.
std::vector<double> ReadNumbers(const fs::path& path) {
  std::ifstream file(path);
  std::vector<double> numbers;
  for (double number = 0; file >> number && number > 0;) numbers.push_back(number);
  return numbers;
}

template <typename T>
void Tighten(std::optional<T>& limit, T value) {
  limit = std::min(limit.value_or(value), value);
}

void TightenByFolder(const fs::path& folder, CgroupLimits& limits) {
  if (const auto v2 = ReadNumbers(folder / "cpu.max"); v2.size() == 2) {
    Tighten(limits.cpus, v2[0] / v2[1]);
  }
  const auto quota = ReadNumbers(folder / "cpu.cfs_quota_us");
  const auto period = ReadNumbers(folder / "cpu.cfs_period_us");
  if (!quota.empty() && !period.empty()) Tighten(limits.cpus, quota[0] / period[0]);

  constexpr double kUnlimitedInV1 = 0x1p62;
  for (const char* name : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
    const auto bytes = ReadNumbers(folder / name);
    if (!bytes.empty() && bytes[0] < kUnlimitedInV1) {
      Tighten(limits.memory_bytes, static_cast<size_t>(bytes[0]));
    }
  }
}

}  // namespace

CgroupLimits ReadCgroupLimits(const std::string& root) {
  CgroupLimits limits;
  std::ifstream memberships(fs::path(root) / "proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    // "id:controllers:path"; v2 has no controllers, and so no subfolder.
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    // From the top down, since a container may see its own group mounted as the top.
    fs::path folder = fs::path(root) / "sys/fs/cgroup" / fields[1];
    TightenByFolder(folder, limits);
    for (const fs::path& part : fs::path(fields[2]).relative_path()) {
      TightenByFolder(folder /= part, limits);
    }
  }
  return limits;
}

int AvailableCpus() {
  cpu_set_t affinity;
  int cpus = sched_getaffinity(0, sizeof(affinity), &affinity) == 0
                 ? CPU_COUNT(&affinity)
                 : static_cast<int>(std::thread::hardware_concurrency());
  if (const std::optional<double> quota = ReadCgroupLimits().cpus; quota && *quota < cpus) {
    cpus = static_cast<int>(std::ceil(*quota));
  }
  return std::max(cpus, 1);
}

size_t AvailableMemory() {
  const auto physical = static_cast<size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return std::min(physical, ReadCgroupLimits().memory_bytes.value_or(physical));
}

}  // namespace opserve

#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace opserve {

struct CgroupLimits {
  std::optional<double> cpus;
  std::optional<size_t> memory_bytes;  // Above it, the group is killed or throttled.
};

// The tightest limits that this process's cgroups, v1 or v2, or their ancestors set. `root` is
// the folder that holds proc/ and sys/.
CgroupLimits ReadCgroupLimits(const std::string& root = "/");

// The CPUs in this process's affinity mask, or its cgroup quota rounded up if that is fewer.
int AvailableCpus();

// The machine's memory, or this process's cgroup limit if that is less.
size_t AvailableMemory();

constexpr size_t RoundUp(size_t size, size_t step) { return (size + step - 1) / step * step; }

}  // namespace opserve

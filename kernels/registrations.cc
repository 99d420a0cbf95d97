#include "kernels/registrations.h"

#include <mutex>
#include <utility>

aicpu::CpuKernel::~CpuKernel() = default;

namespace opserve {
namespace {

std::mutex pending_mutex;
std::map<std::string, KernelFactory> pending;

}  // namespace

bool RegisterKernel(const std::string& op_type, KernelFactory factory) {
  const std::lock_guard lock(pending_mutex);
  return pending.try_emplace(op_type, factory).second;
}

std::map<std::string, KernelFactory> TakeRegisteredKernels() {
  const std::lock_guard lock(pending_mutex);
  return std::exchange(pending, {});
}

}  // namespace opserve

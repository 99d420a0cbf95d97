// A Service whose one operator, Probe, copies its input.
#pragma once

#include <cstring>
#include <thread>

#include "cpu_kernel_utils.h"
#include "server/rpc/rpc_host.h"
#include "tests/support/scripted_op.h"
#include "tests/support/tensors.h"

namespace opserve::testing {

// For a bool input it runs until it is cancelled, and for a double one it throws.
inline uint32_t Echo(KernelContext& ctx) {
  const aicpu::Tensor& x = *ctx.Input(0);
  if (x.GetDataType() == aicpu::DT_DOUBLE) throw std::runtime_error("broken");
  while (x.GetDataType() == aicpu::DT_BOOL && !aicpu::CpuKernelUtils::IsCancelled(ctx)) {
    std::this_thread::yield();
  }
  std::memcpy(ctx.Output(0)->GetData(), x.GetData(), x.GetDataSize());
  return 0;
}

// `count` integers that start at `first`.
inline OpCall EchoCall(int32_t count, int32_t first = 0) {
  std::vector<int32_t> values(count);
  for (int32_t i = 0; i < count; ++i) values[i] = first + i;
  return {"Probe", {I32({count}, values)}};
}

inline OpCall EndlessCall() { return {"Probe", {Zeros(DType::kBool, {100000})}}; }

inline bool IsEchoOf(const OpCall& call, const absl::StatusOr<OpResult>& result) {
  return result.ok() && Values<int32_t>(result->outputs.at(0)) == Values<int32_t>(call.inputs[0]);
}

struct EchoService : CallObserver {
  explicit EchoService(const RpcLimits& limits = {}, size_t memory_limit = size_t{64} << 20)
      : scripted({.compute = Echo, .memory_limit = memory_limit}),
        service(std::make_shared<Snapshot>(scripted.engine)),
        host{service, *this, limits} {}
  EchoService(const EchoService&) = delete;
  EchoService& operator=(const EchoService&) = delete;
  ~EchoService() override { AwaitIdle(); }

  void Record(const CallRecord& /*record*/) override { ++calls_recorded; }

  // A worker lets go of a call a moment after it has answered.
  void AwaitIdle() const {
    while (scripted.pool.load().queued > 0 || scripted.pool.load().running > 0)
      std::this_thread::yield();
  }

  size_t MemoryInUse() const {
    AwaitIdle();
    return scripted.memory.usage().in_use;
  }

  std::atomic<int> calls_recorded = 0;
  ScriptedEngine scripted;
  Service service;
  RpcHost host;
};

}  // namespace opserve::testing

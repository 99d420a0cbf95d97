// Operators that go wrong on request, in every way that isolation must contain.
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "kernel_log.h"
#include "test_op.h"

namespace ge {
namespace {

constexpr int kChannel = 3;
constexpr int kLibrary = 7;

int Recurse(const volatile int* depth) {
  const volatile int deeper = *depth + 1;
  return deeper < 0 ? 0 : Recurse(&deeper) + 1;
}

[[noreturn]] void Hang() {
  while (true) pause();
}

void Misbehave(const std::string& how) {
  volatile int zero = 0;
  int* volatile nowhere = nullptr;
  if (how == "segfault") *nowhere = 1;
  if (how == "abort") std::abort();
  if (how == "exit") std::exit(7);
  if (how == "quick_exit") _exit(0);
  if (how == "kill") raise(SIGKILL);
  if (how == "divide") raise(SIGFPE);  // AArch64 divides by zero without complaint.
  if (how == "recurse") zero = Recurse(&zero);
  if (how == "throw") throw std::runtime_error("thrown on request");
  if (how == "throw_in_thread") std::thread([] { Misbehave("throw"); }).join();
  if (how == "hang") Hang();
  if (how == "hang_deaf") {
    std::signal(SIGQUIT, SIG_IGN);
    Hang();
  }
  if (how == "hang_with_child") {
    fork();
    Hang();
  }
  if (how == "crash_with_child") fork() == 0 ? Hang() : std::abort();
  if (how == "crash_later") {
    std::thread([] {
      usleep(200'000);
      std::abort();
    }).detach();
  }
  if (how == "chatter") {
    while (true) KERNEL_LOG_WARN("still here");
  }
  if (how == "hog") {
    const std::vector<std::vector<char>> hoard(2048, std::vector<char>(1 << 20));
  }
  if (how == "hold_48MiB") {
    const std::vector<char> held(48 << 20, 1);
    sleep(1);
  }
  if (how == "garbage") zero = static_cast<int>(write(kChannel, "not a message", 13));
  if (how == "close") {
    close(kChannel);
    Hang();
  }
  if (how == "print") {
    std::printf("printed by a kernel\n");
    KERNEL_LOG_WARN("logged by a kernel");
  }
}

// Static initializers get no attributes.
const bool kLoaded = [] {
  const char* const how = std::getenv("MISBEHAVE_ON_LOAD");
  if (how != nullptr && std::string(how) == "orphan") opserve::RegisterKernel("Orphan", nullptr);
  if (how != nullptr) Misbehave(how);
  return true;
}();

}  // namespace

// y = 2x, unless it is asked for something else.
REG_OP(Faulty)
    .INPUT(x, DT_FLOAT)
    .OUTPUT(y, DT_FLOAT)
    .ATTR(in_kernel, String, "")
    .ATTR(in_block, String, "")
    .ATTR(in_shape_function, String, "")
    .ATTR(await_file, String, "")
    .ATTR(latin1, String, "caf\xe9")
    .ATTR(send, ListInt, {})
    .OP_END_FACTORY_REG(Faulty);

IMPLEMT_INFERFUNC(Faulty, FaultyInferShape) {
  Misbehave(op.get_attr_in_shape_function());
  return op.update_output_desc_y(op.get_input_desc_x());
}
INFER_FUNC_REG(Faulty, FaultyInferShape);

KERNEL(Faulty) {
  const Floats floats(ctx);
  const std::string how = ctx.GetAttr("in_kernel")->GetString();
  Misbehave(how);
  if (how == "scribble") std::memset(floats.x, 0x55, size_t{1} << 26);
  if (how == "scribble_back") {
    for (float* at = floats.y;; --at) *at = 1;
  }
  if (how == "grow") ctx.Output(0)->GetTensorShape()->SetDimSizes({floats.count + 1});
  if (how == "await_cancel") {
    while (!aicpu::CpuKernelUtils::IsCancelled(ctx)) usleep(1000);
  }
  if (how == "refuse") return 1;
  if (how == "retype") ctx.Output(0)->SetDataType(aicpu::DT_INT32);
  if (how == "fork" && fork() == 0) return 1;
  if (how == "leak") {
    void* const volatile lost = std::malloc(8 << 20);
    if (lost == nullptr) return 1;
  }
  if (how == "spoil_library" && (write(kLibrary, "spoilt", 6) > 0 || ftruncate(kLibrary, 0) == 0))
    return 1;
  if (how == "overread") {
    for (int64_t i = 0; i < floats.count; ++i) floats.y[i] = floats.x[i * 8];
    return 0;
  }
  if (const std::string gate = ctx.GetAttr("await_file")->GetString(); !gate.empty()) {
    while (access(gate.c_str(), F_OK) != 0) usleep(1000);
  }

  // Bytes that pass for the worker's own.
  const std::vector<int64_t> send = ctx.GetAttr("send")->GetListInt();
  const std::string bytes(send.begin(), send.end());
  if (!bytes.empty() && write(kChannel, bytes.data(), bytes.size()) > 0) Hang();

  if (const std::string in_block = ctx.GetAttr("in_block")->GetString(); !in_block.empty()) {
    // Only another thread can end the wait, so this also shows that blocks run side by side.
    const std::thread::id caller = std::this_thread::get_id();
    std::atomic<bool> was_helped = false;
    aicpu::CpuKernelUtils::ParallelFor(ctx, 2, 1, [&](int64_t /*begin*/, int64_t /*end*/) {
      if (std::this_thread::get_id() != caller) {
        Misbehave(in_block);
        was_helped = true;
      }
      while (!was_helped) usleep(100);
    });
  }
  return floats.Scale(2);
}

FLOAT_MAP(ProcessId) {
  Floats(ctx).y[0] = static_cast<float>(getpid());  // At most 2^22, so exact.
  return 0;
}

// The other test plugin's gives 2x.
FLOAT_MAP(Version) { return Floats(ctx).Scale(1); }

// y = x times the rank of x, which the shape function passes on.
REG_OP(TimesRank).INPUT(x, DT_FLOAT).OUTPUT(y, DT_FLOAT).OP_END_FACTORY_REG(TimesRank);
IMPLEMT_INFERFUNC(TimesRank, TimesRankInferShape) {
  op.SetAttr("rank", static_cast<float>(op.get_input_desc_x().GetShape().GetDimNum()));
  return op.update_output_desc_y(op.get_input_desc_x());
}
INFER_FUNC_REG(TimesRank, TimesRankInferShape);
KERNEL(TimesRank) { return Floats(ctx).Scale(ctx.GetAttr("rank")->GetFloat()); }

// Has a built-in's name.
FLOAT_MAP(Acos) { return Floats(ctx).Scale(-1); }

// Counts up through whatever output is declared.
REG_OP(Shapeless).INPUT(x, DT_FLOAT).OUTPUT(y, TensorType::ALL()).OP_END_FACTORY_REG(Shapeless);
KERNEL(Shapeless) {
  auto* const y = static_cast<uint8_t*>(ctx.Output(0)->GetData());
  for (uint64_t i = 0; i < ctx.Output(0)->GetDataSize(); ++i) y[i] = i;
  return 0;
}

// Allocates x[0] zeros.
FLOAT_MAP(Zeros) {
  const auto count = static_cast<int64_t>(Floats(ctx).x[0]);
  return opserve::AllocateOutput(ctx, 0, {count}) == nullptr ? 1 : 0;
}
OPSERVE_OP_INFO(Zeros).AllocatesOutputs();

}  // namespace ge

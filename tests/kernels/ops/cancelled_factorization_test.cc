// How much work a factorization still does once it is cancelled. A protected page of its scratch
// memory cancels it at a known point, so no clock is needed.
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "tests/kernels/ops/test_engine.h"
#include "tests/support/tensors.h"

namespace opserve::testing {
namespace {

constexpr int64_t kTrappedOrder = 1024;
constexpr size_t kTrappedBytes = kTrappedOrder * kTrappedOrder * sizeof(float);

// Cancels when the first buffer that is larger than the matrix is touched at `offset`.
class TrappingAllocator final : public Allocator {
 public:
  explicit TrappingAllocator(size_t offset) : offset_(offset) {
    active = this;
    struct sigaction action = {};
    action.sa_handler = [](int /*signal*/) { active->Spring(); };
    action.sa_flags = SA_RESETHAND;
    sigaction(SIGSEGV, &action, &former_action_);
  }
  ~TrappingAllocator() override { sigaction(SIGSEGV, &former_action_, nullptr); }

  absl::StatusOr<Buffer> Allocate(size_t size) override {
    if (size <= kTrappedBytes || memory_ != nullptr) return others_.Allocate(size);
    void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) return absl::ResourceExhaustedError("mmap failed");
    memory_.reset(static_cast<std::byte*>(pages), [size](std::byte* at) { munmap(at, size); });
    std::fill_n(memory_.get(), size, std::byte{0xA5});
    at_cancellation_.resize(size);
    mprotect(memory_.get() + offset_, 1, PROT_NONE);
    return Buffer(memory_, size);
  }

  const Cancellation& cancellation() const { return cancellation_; }

  size_t BytesChangedSinceCancellation() const {
    size_t changed = 0;
    for (size_t i = 0; i < at_cancellation_.size(); ++i) {
      if (at_cancellation_[i] != memory_.get()[i]) ++changed;
    }
    return changed;
  }

 private:
  static inline TrappingAllocator* active = nullptr;

  void Spring() {
    mprotect(memory_.get() + offset_, 1, PROT_READ | PROT_WRITE);
    std::copy_n(memory_.get(), at_cancellation_.size(), at_cancellation_.data());
    cancellation_.Cancel();
  }

  const size_t offset_;
  struct sigaction former_action_ = {};
  PoisonAllocator others_{std::byte{0}};
  Cancellation cancellation_;
  std::shared_ptr<std::byte> memory_;
  std::vector<std::byte> at_cancellation_;
};

void ExpectPromptStop(const OpCall& call, size_t offset) {
  SCOPED_TRACE(call.op_type);
  WorkerPool pool(1);
  TrappingAllocator allocator(offset);
  const Engine engine(BuiltInRegistry().value(), pool, allocator);
  const absl::Status status = engine.Run(call, allocator.cancellation()).status();
  EXPECT_TRUE(absl::IsCancelled(status)) << status;
  EXPECT_LT(allocator.BytesChangedSinceCancellation(), kTrappedBytes / 8);
}

TEST(CancelledFactorizations, FinishNoPassOverTheMatrix) {
  Tensor matrix = Zeros(DType::kFloat, {kTrappedOrder, kTrappedOrder});
  for (int64_t i = 0; i < kTrappedOrder; ++i) matrix.data.As<float>()[i * kTrappedOrder + i] = 1;
  const OpCall inverse = {"MatrixInverse", {matrix}};
  const OpCall solve = {"MatrixSolve", {matrix, matrix}};
  for (const OpCall& call :
       {inverse, solve, OpCall{"MatrixDeterminant", {matrix}}, OpCall{"Cholesky", {matrix}}}) {
    ExpectPromptStop(call, kTrappedBytes / 4);
  }
  // The solution follows the matrix.
  for (const OpCall& call : {inverse, solve}) ExpectPromptStop(call, kTrappedBytes * 5 / 4);
}

}  // namespace
}  // namespace opserve::testing

#include "tests/kernels/ops/test_engine.h"

#include <hwy/targets.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <new>

namespace opserve::testing {

absl::StatusOr<Buffer> PoisonAllocator::Allocate(size_t size) {
  constexpr size_t kGuardSize = 64;
  constexpr std::align_val_t kAlignment{Buffer::kAlignment};
  auto* const data = static_cast<std::byte*>(::operator new(size + kGuardSize, kAlignment));
  std::fill_n(data, size + kGuardSize, poison_);
  const auto release = [size, poison = poison_](std::byte* freed) {
    if (std::count(freed + size, freed + size + kGuardSize, poison) != kGuardSize) {
      std::fputs("a kernel wrote past the end of a buffer\n", stderr);
      std::abort();
    }
    ::operator delete(freed, kAlignment);
  };
  return Buffer(std::shared_ptr<std::byte>(data, release), size);
}

TestEngine::TestEngine(int threads)
    : pool_(threads),
      allocator_(static_cast<std::byte>(0xA0 + threads)),
      engine_(BuiltInRegistry().value(), pool_, allocator_) {}

std::vector<int64_t> SimdTargets() { return hwy::SupportedAndGeneratedTargets(); }

ScopedSimdTarget::ScopedSimdTarget(int64_t target) : target_(target) {
  hwy::SetSupportedTargetsForTest(target);
}

ScopedSimdTarget::~ScopedSimdTarget() { hwy::SetSupportedTargetsForTest(0); }

const char* ScopedSimdTarget::name() const { return hwy::TargetName(target_); }

}  // namespace opserve::testing

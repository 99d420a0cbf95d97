#include "core/buffer.h"

#include <cstring>
#include <new>

#include "core/status.h"
#include "core/text/text.h"

namespace opserve {
namespace {

constexpr std::align_val_t kAlignment{Buffer::kAlignment};

Buffer Adopt(void* memory, size_t size) {
  const auto release = [](std::byte* data) { ::operator delete(data, kAlignment); };
  return {{static_cast<std::byte*>(memory), release}, size};
}

class Heap final : public Allocator {
 public:
  absl::StatusOr<Buffer> Allocate(size_t size) override {
    void* memory = ::operator new(size, kAlignment, std::nothrow);
    if (memory == nullptr) return ResourceExhausted("out of memory for ", FormatBytes(size));
    return Adopt(memory, size);
  }
};

}  // namespace

Buffer Buffer::CopyOf(const void* data, size_t size) {
  Buffer copy = Adopt(::operator new(size, opserve::kAlignment), size);
  if (size > 0) std::memcpy(copy.data(), data, size);
  return copy;
}

Allocator& HeapAllocator() {
  static Heap heap;
  return heap;
}

}  // namespace opserve

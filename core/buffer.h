#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace opserve {

// A run of bytes with shared ownership. Copies refer to the same bytes.
class Buffer {
 public:
  // Allocators align to this, the widest vector.
  static constexpr size_t kAlignment = 64;

  // A null buffer: no value, as opposed to a value of zero bytes.
  Buffer() = default;
  Buffer(std::shared_ptr<std::byte> data, size_t size) : data_(std::move(data)), size_(size) {}

  // An aligned copy on the heap, outside any budget. For small or client-side data.
  static Buffer CopyOf(const void* data, size_t size);

  // Takes a vector's memory over, with no copy. It may not be aligned.
  template <typename T>
  static Buffer Of(std::vector<T> values) {
    if (values.empty()) return CopyOf(nullptr, 0);
    const auto owner = std::make_shared<std::vector<T>>(std::move(values));
    return {{owner, reinterpret_cast<std::byte*>(owner->data())}, owner->size() * sizeof(T)};
  }

  explicit operator bool() const { return data_ != nullptr; }
  std::byte* data() const { return data_.get(); }
  size_t size() const { return size_; }
  const std::shared_ptr<std::byte>& shared_data() const { return data_; }

  template <typename T>
  std::span<T> As() const {
    return {reinterpret_cast<T*>(data()), size_ / sizeof(T)};
  }

  // REQUIRES: offset + size <= this->size().
  Buffer Slice(size_t offset, size_t size) const { return {{data_, data() + offset}, size}; }

  bool IsAligned() const { return reinterpret_cast<uintptr_t>(data()) % kAlignment == 0; }

  // Whether a write could be seen through another Buffer.
  bool IsShared() const { return data_.use_count() != 1; }

 private:
  std::shared_ptr<std::byte> data_;
  size_t size_ = 0;
};

// Where tensor memory comes from. Implementations are thread-safe.
class Allocator {
 public:
  // Holds what can be made again. Its methods are called on any thread.
  class Cache {
   public:
    virtual ~Cache() = default;
    virtual void Empty() = 0;
    // Drops what was not used since the previous call.
    virtual void ReleaseIdle() = 0;
  };

  virtual ~Allocator() = default;

  // Returns `size` aligned bytes, not null even for size 0. They may hold earlier data. Fails with
  // ResourceExhausted.
  virtual absl::StatusOr<Buffer> Allocate(size_t size) = 0;

  // Whether `buffer` may stand in for one from here. Not so for memory that must be shared.
  virtual bool Accepts(const Buffer& /*buffer*/) const { return true; }

  // Counts `bytes` of the heap against any limit, until the result goes. Fails as Allocate does.
  virtual absl::StatusOr<std::shared_ptr<void>> Charge(size_t /*bytes*/) { return nullptr; }

  // For as long as it lives, the cache is emptied before memory is refused.
  virtual void AddCache(const std::weak_ptr<Cache>& /*cache*/) {}

  // Gives back to the system the freed buffers that it keeps for reuse.
  virtual void Trim() {}
};

inline std::string_view AsText(const Buffer& bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Allocates from the heap, outside any budget.
Allocator& HeapAllocator();

}  // namespace opserve

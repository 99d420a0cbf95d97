#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/buffer.h"

namespace opserve::cli {

// Gives each buffer whole pages between guards, which a probing worker may not touch. A buffer must
// stay aligned, so it lies against one guard as closely as it can, and the rest of its pages holds
// a canary.
class GuardedMemory final : public Allocator {
 public:
  struct Layout {
    bool against_end = true;
    std::byte canary{0};
    std::byte fill{0};                 // What buffers start as.
    size_t most_bytes = SIZE_MAX / 2;  // For one buffer.
  };

  // A byte that is in no buffer.
  struct Stray {
    const std::byte* buffer;  // The nearest.
    ptrdiff_t offset;         // From its start.
  };

  GuardedMemory(Allocator& arena, Layout layout) : arena_(arena), layout_(layout) {}

  absl::StatusOr<Buffer> Allocate(size_t size) override;
  bool Accepts(const Buffer& buffer) const override;

  // For each buffer, the nearest byte of its canary that has changed.
  std::vector<Stray> FindOverwrittenCanaries() const;
  std::optional<Stray> Locate(const std::byte* address) const;

 private:
  struct Block {
    std::span<std::byte> pages;
    std::span<std::byte> buffer;
  };

  Allocator& arena_;
  const Layout layout_;
  std::vector<Block> blocks_;
};

}  // namespace opserve::cli

#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "absl/container/inlined_vector.h"

namespace opserve {

// A received message, in the pieces that the network delivered. Copies share the bytes.
class ByteChain {
 public:
  using Piece = std::span<const std::byte>;

  ByteChain() = default;
  // `owner` keeps alive all that is appended.
  explicit ByteChain(std::shared_ptr<const void> owner) : owner_(std::move(owner)) {}

  void Append(Piece piece);

  size_t size() const { return ends_.empty() ? 0 : ends_.back(); }

  // The bytes from `offset` to the end of the piece that holds it. REQUIRES: offset < size().
  Piece PieceAt(size_t offset) const;

  // REQUIRES: offset + size <= this->size().
  void CopyTo(size_t offset, size_t size, void* target) const;

 private:
  std::shared_ptr<const void> owner_;
  absl::InlinedVector<Piece, 2> pieces_;
  absl::InlinedVector<size_t, 2> ends_;
};

}  // namespace opserve

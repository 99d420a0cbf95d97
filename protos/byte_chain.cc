#include "protos/byte_chain.h"

#include <algorithm>
#include <cstring>

namespace opserve {

void ByteChain::Append(Piece piece) {
  if (piece.empty()) return;
  ends_.push_back(size() + piece.size());
  pieces_.push_back(piece);
}

ByteChain::Piece ByteChain::PieceAt(size_t offset) const {
  const auto* const end = std::ranges::upper_bound(ends_, offset);
  return pieces_[end - ends_.begin()].last(*end - offset);
}

void ByteChain::CopyTo(size_t offset, size_t size, void* target) const {
  for (size_t copied = 0; copied < size;) {
    const Piece piece = PieceAt(offset + copied);
    const size_t length = std::min(piece.size(), size - copied);
    std::memcpy(static_cast<std::byte*>(target) + copied, piece.data(), length);
    copied += length;
  }
}

}  // namespace opserve

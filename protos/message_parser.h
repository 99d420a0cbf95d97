// Parses messages without copying tensor data into std::string.
//
// A large message is first copied without its payloads, the `bytes` fields: each is
// replaced by a note of where it lies. Protobuf's own parser then reads this small skeleton, so its
// rules all hold, and each payload can be copied once, straight to where it is needed.
#pragma once

#include <google/protobuf/arena.h>
#include <google/protobuf/message.h>

#include <array>
#include <cstddef>
#include <string>

#include "absl/status/statusor.h"
#include "protos/byte_chain.h"

namespace opserve {

// Bounds on a message apart from its payloads, since parsing can enlarge that part a hundredfold.
struct SkeletonBounds {
  size_t bytes = size_t{4} << 20;
  size_t fields = size_t{1} << 18;
};

// For a whole model, in a file or as a server describes it.
inline constexpr SkeletonBounds kModelBounds = {.bytes = size_t{2} << 30,
                                                .fields = size_t{1} << 23};

// Up to this size, a second copy of the payloads is cheaper than finding them.
inline constexpr size_t kParseWholeBytes = size_t{16} << 10;

// Reads the payloads of a parsed message. `field` is the value of one of its `bytes` fields.
class Payloads {
 public:
  // For a message whose `bytes` fields hold the bytes themselves.
  Payloads() = default;
  explicit Payloads(ByteChain message)
      : message_(std::make_shared<const ByteChain>(std::move(message))) {}

  bool are_inline() const { return message_ == nullptr; }
  size_t SizeOf(const std::string& field) const;
  void CopyTo(const std::string& field, std::byte* target) const {
    CopyPart(field, 0, SizeOf(field), target);
  }
  // REQUIRES: offset + size <= SizeOf(field).
  void CopyPart(const std::string& field, size_t offset, size_t size, std::byte* target) const;
  // As CopyTo, but gives the source's pages back to the system meanwhile, so that a large message
  // is never in memory twice. REQUIRES: nothing reads this field's bytes again.
  void MoveTo(const std::string& field, std::byte* target) const;

 private:
  std::shared_ptr<const ByteChain> message_;
};

// Fails with InvalidArgument if the bytes are not such a message, or with ResourceExhausted if it
// passes the bounds.
absl::StatusOr<Payloads> ParseMessage(ByteChain bytes, google::protobuf::Message& message,
                                      size_t parse_whole_bytes = kParseWholeBytes,
                                      SkeletonBounds bounds = {});

// A message whose parts, if they are few, need no heap memory.
template <typename Message>
class StackMessage {
 public:
  Message& operator*() { return *message_; }
  Message* operator->() { return message_; }

 private:
  alignas(std::max_align_t) std::array<char, 2048> first_block_;
  google::protobuf::Arena arena_{first_block_.data(), first_block_.size()};
  Message* message_ = Message::default_instance().New(&arena_);
};

}  // namespace opserve

// Ways to feed bytes to the parser, and to compare it with protobuf's own.
#pragma once

#include <google/protobuf/message.h>

#include <memory>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "protos/message_parser.h"

namespace opserve::testing {

// Pieces of 1 to `longest` bytes, each in memory of its own so that a sanitizer sees any overrun.
inline ByteChain Chop(std::string_view bytes, size_t longest = SIZE_MAX, uint32_t seed = 1) {
  const auto pieces = std::make_shared<std::vector<std::vector<char>>>();
  ByteChain chain(pieces);
  std::minstd_rand random(seed);
  while (!bytes.empty()) {
    const std::string_view piece = bytes.substr(0, 1 + (random() % longest));
    chain.Append(std::as_bytes(std::span(pieces->emplace_back(piece.begin(), piece.end()))));
    bytes.remove_prefix(piece.size());
  }
  return chain;
}

// Puts the payloads back into a message that ParseMessage filled.
inline void RestorePayloads(const Payloads& payloads, google::protobuf::Message& message) {
  const auto restored = [&](const std::string& note) {
    std::string data(payloads.SizeOf(note), '\0');
    payloads.CopyTo(note, reinterpret_cast<std::byte*>(data.data()));
    return data;
  };
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const auto* field : fields) {
    const bool is_payload = field->type() == google::protobuf::FieldDescriptor::TYPE_BYTES;
    if (is_payload && field->is_repeated()) {
      for (int i = 0; i < reflection.FieldSize(message, field); ++i) {
        reflection.SetRepeatedString(&message, field, i,
                                     restored(reflection.GetRepeatedString(message, field, i)));
      }
    } else if (is_payload) {
      reflection.SetString(&message, field, restored(reflection.GetString(message, field)));
    } else if (field->message_type() != nullptr && field->is_repeated()) {
      for (int i = 0; i < reflection.FieldSize(message, field); ++i) {
        RestorePayloads(payloads, *reflection.MutableRepeatedMessage(&message, field, i));
      }
    } else if (field->message_type() != nullptr) {
      RestorePayloads(payloads, *reflection.MutableMessage(&message, field));
    }
  }
}

// Says how our parser, made to build a skeleton, differs from protobuf's on these bytes.
template <typename Message>
std::optional<std::string> ParserDifference(const std::string& bytes, size_t longest_piece,
                                            uint32_t seed) {
  Message want;
  Message got;
  const bool is_valid = want.ParseFromString(bytes);
  const absl::StatusOr<Payloads> payloads = ParseMessage(Chop(bytes, longest_piece, seed), got, 0);
  if (payloads.ok() != is_valid) return "protobuf disagrees with: " + payloads.status().ToString();
  if (!is_valid) return std::nullopt;
  RestorePayloads(*payloads, got);
  // As text, since maps then come in order and NaN equals NaN.
  if (got.DebugString() == want.DebugString()) return std::nullopt;
  return "got " + got.DebugString() + "want " + want.DebugString();
}

}  // namespace opserve::testing

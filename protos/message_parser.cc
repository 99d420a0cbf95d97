#include "protos/message_parser.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream.h>
#include <google/protobuf/wire_format_lite.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <limits>

#include "core/status.h"
#include "core/text/text.h"

namespace opserve {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::internal::WireFormatLite;

// What stands in a skeleton for a payload.
struct PayloadNote {
  uint32_t offset = 0;
  uint32_t size = 0;
};

PayloadNote ReadNote(const std::string& field) {
  PayloadNote note;
  if (field.size() == sizeof(note)) std::memcpy(&note, field.data(), sizeof(note));
  return note;
}

class ChainStream final : public google::protobuf::io::ZeroCopyInputStream {
 public:
  explicit ChainStream(const ByteChain& chain) : chain_(chain) {}

  bool Next(const void** data, int* size) override {
    if (position_ == chain_.size()) return false;
    const ByteChain::Piece piece = chain_.PieceAt(position_);
    *data = piece.data();
    *size = static_cast<int>(piece.size());
    position_ += piece.size();
    return true;
  }
  void BackUp(int count) override { position_ -= count; }
  bool Skip(int count) override {
    const size_t wanted = position_ + count;
    position_ = std::min(wanted, chain_.size());
    return position_ == wanted;
  }
  int64_t ByteCount() const override { return static_cast<int64_t>(position_); }

 private:
  const ByteChain& chain_;
  size_t position_ = 0;
};

absl::Status Malformed(const Descriptor& type) {
  return InvalidArgument("the bytes are not a valid ", type.full_name(), " message");
}

class SkeletonBuilder {
 public:
  SkeletonBuilder(const ByteChain& bytes, SkeletonBounds bounds) : bytes_(bytes), bounds_(bounds) {}

  // Copies the fields up to `end`.
  absl::Status CopyFields(const Descriptor& type, size_t end) {
    constexpr int kDeepest = 100;  // As in protobuf's parser.
    if (++depth_ > kDeepest)
      return ResourceExhausted("the message nests more than ", kDeepest, " deep");
    while (Position() < end) OPSERVE_RETURN_IF_ERROR(CopyField(type, end));
    --depth_;
    return absl::OkStatus();
  }

  const std::string& skeleton() const { return skeleton_; }

 private:
  static constexpr size_t kLongestLength = 5;  // As a varint.

  size_t Position() const { return input_.CurrentPosition(); }

  absl::Status CopyField(const Descriptor& type, size_t end) {
    if (++field_count_ > bounds_.fields) {
      return ResourceExhausted("the message has more than the limit of ", bounds_.fields,
                               " fields");
    }
    const size_t start = Position();
    const uint32_t tag = input_.ReadTag();
    const FieldDescriptor* field = type.FindFieldByNumber(WireFormatLite::GetTagFieldNumber(tag));
    const bool is_delimited = field != nullptr && WireFormatLite::GetTagWireType(tag) ==
                                                      WireFormatLite::WIRETYPE_LENGTH_DELIMITED;
    const bool is_payload = is_delimited && field->type() == FieldDescriptor::TYPE_BYTES;
    if (!is_payload && !(is_delimited && field->message_type() != nullptr)) {
      if (!WireFormatLite::SkipField(&input_, tag) || Position() > end) return Malformed(type);
      return CopyFrom(start);
    }

    OPSERVE_RETURN_IF_ERROR(CopyFrom(start));
    const size_t length_start = Position();
    uint64_t length = 0;
    if (!input_.ReadVarint64(&length) ||
        Position() > std::min(end, length_start + kLongestLength) || length > end - Position()) {
      return Malformed(type);
    }
    if (!is_payload) return CopyNested(*field->message_type(), Position() + length);
    const PayloadNote note{static_cast<uint32_t>(Position()), static_cast<uint32_t>(length)};
    skeleton_ += static_cast<char>(sizeof(note));
    skeleton_.append(reinterpret_cast<const char*>(&note), sizeof(note));
    return input_.Skip(static_cast<int>(length)) ? absl::OkStatus() : Malformed(type);
  }

  // The new length is known only afterwards, so it takes a varint padded to full width.
  absl::Status CopyNested(const Descriptor& type, size_t end) {
    const size_t length_at = skeleton_.size();
    skeleton_.append(kLongestLength, '\0');
    OPSERVE_RETURN_IF_ERROR(CopyFields(type, end));
    size_t length = skeleton_.size() - length_at - kLongestLength;
    for (size_t i = 0; i + 1 < kLongestLength; ++i, length >>= 7U) {
      skeleton_[length_at + i] = static_cast<char>(length | 0x80U);
    }
    return absl::OkStatus();
  }

  absl::Status CopyFrom(size_t start) {
    const size_t length = Position() - start;
    if (skeleton_.size() + length > bounds_.bytes) {
      return ResourceExhausted("apart from its fields of bytes, the message is above the limit of ",
                               FormatBytes(bounds_.bytes), "; send large tensors as bytes");
    }
    skeleton_.resize(skeleton_.size() + length);
    bytes_.CopyTo(start, length, skeleton_.data() + skeleton_.size() - length);
    return absl::OkStatus();
  }

  const ByteChain& bytes_;
  const SkeletonBounds bounds_;
  int depth_ = 0;
  ChainStream stream_{bytes_};
  google::protobuf::io::CodedInputStream input_{&stream_};
  std::string skeleton_;
  size_t field_count_ = 0;
};

}  // namespace

size_t Payloads::SizeOf(const std::string& field) const {
  return are_inline() ? field.size() : ReadNote(field).size;
}

void Payloads::CopyPart(const std::string& field, size_t offset, size_t size,
                        std::byte* target) const {
  if (are_inline()) {
    std::memcpy(target, field.data() + offset, size);
  } else {
    message_->CopyTo(ReadNote(field).offset + offset, size, target);
  }
}

void Payloads::MoveTo(const std::string& field, std::byte* target) const {
  if (are_inline()) return CopyTo(field, target);
  constexpr size_t kStep = size_t{2} << 20;
  const auto page = static_cast<uintptr_t>(getpagesize());
  const PayloadNote note = ReadNote(field);
  for (size_t done = 0; done < note.size;) {
    const ByteChain::Piece piece = message_->PieceAt(note.offset + done);
    const auto address = reinterpret_cast<uintptr_t>(piece.data());
    const size_t size = std::min({piece.size(), note.size - done, kStep - address % kStep});
    std::memcpy(target + done, piece.data(), size);
    if (const size_t lead = -address % page; size >= lead + page) {
      madvise(const_cast<std::byte*>(piece.data()) + lead, (size - lead) / page * page,
              MADV_DONTNEED);
    }
    done += size;
  }
}

absl::StatusOr<Payloads> ParseMessage(ByteChain bytes, google::protobuf::Message& message,
                                      size_t parse_whole_bytes, SkeletonBounds bounds) {
  if (bytes.size() <= parse_whole_bytes) {
    ChainStream stream(bytes);
    if (!message.ParseFromZeroCopyStream(&stream)) return Malformed(*message.GetDescriptor());
    return Payloads();
  }
  if (bytes.size() >= std::numeric_limits<int32_t>::max()) {
    return ResourceExhausted("a message cannot hold 2 GiB or more");
  }
  {
    SkeletonBuilder builder(bytes, bounds);
    OPSERVE_RETURN_IF_ERROR(builder.CopyFields(*message.GetDescriptor(), bytes.size()));
    if (!message.ParseFromString(builder.skeleton())) return Malformed(*message.GetDescriptor());
  }
  return Payloads(std::move(bytes));
}

}  // namespace opserve

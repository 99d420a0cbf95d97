#include "protos/message_writer.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/message_lite.h>
#include <google/protobuf/wire_format_lite.h>

#include <array>
#include <tuple>

namespace opserve {
namespace {

using google::protobuf::internal::WireFormatLite;

// Below this, a copy is cheaper than a piece of its own.
constexpr size_t kSmallestSplice = 2048;

}  // namespace

void MessageWriter::AddFieldsOf(const google::protobuf::MessageLite& message) {
  std::ignore = message.AppendToString(&bytes_);  // Only fails at 2 GiB, and payloads go apart.
}

void MessageWriter::AddVarint(int field, uint64_t value) {
  AppendVarint(WireFormatLite::MakeTag(field, WireFormatLite::WIRETYPE_VARINT));
  AppendVarint(value);
}

void MessageWriter::AddString(int field, std::string_view text) {
  BeginDelimited(field, text.size());
  bytes_ += text;
}

void MessageWriter::AddPayload(int field, Buffer payload) {
  if (payload.size() == 0) return;
  if (payload.size() < kSmallestSplice) return AddString(field, AsText(payload));
  BeginDelimited(field, payload.size());
  spliced_size_ += payload.size();
  splices_.push_back({bytes_.size(), std::move(payload)});
}

void MessageWriter::AddMessage(int field, MessageWriter nested) {
  BeginDelimited(field, nested.size());
  for (Splice& splice : nested.splices_) {
    splices_.push_back({bytes_.size() + splice.at, std::move(splice.payload)});
  }
  spliced_size_ += nested.spliced_size_;
  bytes_ += nested.bytes_;
}

std::string MessageWriter::Flatten() const {
  std::string flat;
  size_t done = 0;
  for (const auto& [at, payload] : splices_) {
    flat.append(bytes_, done, at - done).append(AsText(payload));
    done = at;
  }
  return flat.append(bytes_, done);
}

void MessageWriter::AppendVarint(uint64_t value) {
  if (value < 0x80) return bytes_.push_back(static_cast<char>(value));
  std::array<uint8_t, 10> varint;
  const uint8_t* end =
      google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(value, varint.data());
  bytes_.append(reinterpret_cast<const char*>(varint.data()), end - varint.data());
}

void MessageWriter::BeginDelimited(int field, size_t length) {
  AppendVarint(WireFormatLite::MakeTag(field, WireFormatLite::WIRETYPE_LENGTH_DELIMITED));
  AppendVarint(length);
}

}  // namespace opserve

#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/buffer.h"

namespace google::protobuf {
class MessageLite;
}

namespace opserve {

// An encoded message that refers to its large payloads instead of holding copies. Protobuf lets
// fields come in any order, so it is built by appending them.
class MessageWriter {
 public:
  // A payload that belongs before byte `at` of bytes().
  struct Splice {
    size_t at;
    Buffer payload;
  };

  // Room for a small message spares it several reallocations.
  MessageWriter() { bytes_.reserve(200); }
  explicit MessageWriter(const google::protobuf::MessageLite& message) : MessageWriter() {
    AddFieldsOf(message);
  }

  void AddFieldsOf(const google::protobuf::MessageLite& message);
  void AddVarint(int field, uint64_t value);
  void AddString(int field, std::string_view text);
  // The payload must not change until the message has been sent.
  void AddPayload(int field, Buffer payload);
  void AddMessage(int field, MessageWriter nested);

  size_t size() const { return bytes_.size() + spliced_size_; }
  const std::string& bytes() const { return bytes_; }
  std::vector<Splice>& splices() { return splices_; }

  std::string Flatten() const;

 private:
  void AppendVarint(uint64_t value);
  void BeginDelimited(int field, size_t length);

  std::string bytes_;
  std::vector<Splice> splices_;
  size_t spliced_size_ = 0;
};

}  // namespace opserve

// Between the Open Inference Protocol's HTTP form and its messages, which the RPCs' handlers take.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "protos/byte_chain.h"
#include "protos/message_writer.h"

namespace opserve::http {

struct Answer {
  unsigned code = 200;
  std::string body = {};
  std::optional<size_t> json_bytes = std::nullopt;  // If tensors follow that.
  std::shared_ptr<void> charge = nullptr;           // Counts the body in the budget.
};

Answer AnswerFor(const absl::Status& failure);

// The RPC that a URL stands for.
struct Endpoint {
  // Fails with NotFound.
  static absl::StatusOr<Endpoint> Of(std::string_view verb, std::string_view path);

  const char* method;
  std::string model = {};
  std::string version = {};
};

// For one request and its answer.
class Translation {
 public:
  Translation(Endpoint endpoint, Allocator& budget)
      : endpoint_(std::move(endpoint)), budget_(budget) {}

  const char* method() const { return endpoint_.method; }

  // The body's first `json_bytes` are JSON, and the rest is tensors, which the message refers to.
  absl::StatusOr<ByteChain> ToMessage(const Buffer& body, size_t json_bytes);
  absl::StatusOr<Answer> FromMessage(MessageWriter message) const;

  // Which outputs the client wants as bytes.
  struct BinaryOutputs {
    bool by_default = false;
    std::map<std::string, bool> by_name = {};
  };

 private:
  const Endpoint endpoint_;
  Allocator& budget_;
  BinaryOutputs binary_;
};

}  // namespace opserve::http

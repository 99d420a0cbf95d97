#pragma once

#include <google/protobuf/io/tokenizer.h>

#include <string>

namespace opserve {

// What is wrong with a text.
struct Flaw {
  int line = 0;
  std::string text;  // Empty for none.
};

// Keeps the first complaint of protobuf's tokenizer or text parser.
struct FirstFlaw final : google::protobuf::io::ErrorCollector {
#if GOOGLE_PROTOBUF_VERSION >= 4022000
  void RecordError(int line, int /*column*/, absl::string_view message) override {
#else
  void AddError(int line, int /*column*/, const std::string& message) override {
#endif
    if (flaw.text.empty()) flaw = {line + 1, std::string(message)};
  }

  Flaw flaw;
};

}  // namespace opserve

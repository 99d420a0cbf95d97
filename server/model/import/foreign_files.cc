#include "server/model/import/foreign_files.h"

#include <google/protobuf/io/zero_copy_stream_impl.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "absl/strings/ascii.h"
#include "server/model/import/first_flaw.h"

namespace opserve {
namespace {

// In any case, so that a slip in a graph file is still an error.
bool IsGraphField(std::string key) {
  constexpr std::array kFields = {"formatversion", "graph", "nodes"};
  std::erase_if(key, [](char letter) { return !absl::ascii_isalpha(letter); });
  return std::ranges::count(kFields, absl::AsciiStrToLower(key)) > 0;
}

}  // namespace

bool IsPlainlyNoGraph(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (const int first = file.peek(); first == 0xFF || first == 0xFE) return false;  // UTF-16.
  google::protobuf::io::IstreamInputStream stream(&file);
  FirstFlaw ignored;  // The two syntaxes differ in escapes and numbers.
  google::protobuf::io::Tokenizer tokens(&stream, &ignored);
  tokens.set_comment_style(google::protobuf::io::Tokenizer::SH_COMMENT_STYLE);

  const int top = absl::AsciiStrToLower(path.extension().string()) == ".json" ? 1 : 0;
  int64_t depth = 0;
  bool has_structure = false;
  while (tokens.Next()) {
    const std::string& token = tokens.current().text;
    const bool opens = token == "{" || token == "[";
    if (opens || token == ":") {
      if (depth == top && IsGraphField(tokens.previous().text)) return false;
      has_structure = true;
    }
    if (opens) ++depth;
    if ((token == "}" || token == "]") && --depth < 0) return false;
  }
  return has_structure && depth == 0;
}

}  // namespace opserve

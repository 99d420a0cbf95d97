#include "server/model/import/graph_text.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <tuple>
#include <utility>
#include <vector>

#include "core/status.h"
#include "core/text/text.h"
#include "server/model/import/first_flaw.h"
#include "server/model/limits.h"

namespace opserve {
namespace {

using google::protobuf::TextFormat;

constexpr uint32_t kGraphFormatVersion = 1;
constexpr size_t kLongestComplaint = 300;

// Where the nodes are, from 1; 0 if that is not known.
using NodeLines = std::vector<int>;

// Protobuf's text parser takes any bytes for a string, but no client would then read it.
const google::protobuf::FieldDescriptor* FieldWithBadUtf8(
    const google::protobuf::Message& message) {
  using Field = google::protobuf::FieldDescriptor;
  const auto is_bad = [](const std::string& text) {
    using Handler = nlohmann::json::error_handler_t;
    const nlohmann::json json = text;
    return json.dump(-1, ' ', false, Handler::ignore) !=
           json.dump(-1, ' ', false, Handler::replace);
  };
  const auto& reflection = *message.GetReflection();
  std::vector<const Field*> fields;
  reflection.ListFields(message, &fields);
  for (const Field* const field : fields) {
    const bool is_list = field->is_repeated();
    for (int i = 0; i < (is_list ? reflection.FieldSize(message, field) : 1); ++i) {
      if (field->type() == Field::TYPE_STRING &&
          is_bad(is_list ? reflection.GetRepeatedString(message, field, i)
                         : reflection.GetString(message, field))) {
        return field;
      }
      if (field->type() != Field::TYPE_MESSAGE) continue;
      const Field* const inner =
          FieldWithBadUtf8(is_list ? reflection.GetRepeatedMessage(message, field, i)
                                   : reflection.GetMessage(message, field));
      if (inner != nullptr) return inner;
    }
  }
  return nullptr;
}

Flaw ParseProtobufText(const std::string& text, v1::GraphFile& file, NodeLines& lines) {
  FirstFlaw errors;
  TextFormat::ParseInfoTree places;
  TextFormat::Parser parser;
  parser.RecordErrorsTo(&errors);
  parser.WriteLocationsTo(&places);
  parser.SetRecursionLimit(limits::kMaxFileNesting);
  if (!parser.ParseFromString(text, &file)) return errors.flaw;
  if (const auto* const field = FieldWithBadUtf8(file)) {
    return {0, Cat("a `", field->name(), "` is not UTF-8; save the file as UTF-8")};
  }

  const auto* const graph =
      places.GetTreeForNested(file.GetDescriptor()->FindFieldByName("graph"), -1);
  const auto* const nodes = v1::Graph::descriptor()->FindFieldByName("nodes");
  for (int i = 0; i < file.graph().nodes_size(); ++i) {
    // In a list in brackets, only a node's fields have places.
    const auto line_of = [&](const char* field) {
      return 1 + graph->GetTreeForNested(nodes, i)
                     ->GetLocation(v1::Graph::Node::descriptor()->FindFieldByName(field), -1)
                     .line;
    };
    lines.push_back(line_of("name") > 0 ? line_of("name") : line_of("op_type"));
  }
  return {};
}

// Protobuf's JSON parser tells no lines, but its tokenizer does.
Flaw FindJsonLines(const std::string& text, NodeLines& lines) {
  google::protobuf::io::ArrayInputStream stream(text.data(), static_cast<int>(text.size()));
  FirstFlaw ignored;
  google::protobuf::io::Tokenizer tokens(&stream, &ignored);
  std::vector<std::string> keys;  // Of the objects and lists that are open.
  std::string key;
  while (tokens.Next()) {
    const std::string& token = tokens.current().text;
    const int line = tokens.current().line + 1;
    if (token == ":") key = tokens.previous().text;
    if ((token == "}" || token == "]") && !keys.empty()) keys.pop_back();
    if (token != "{" && token != "[") continue;
    if (keys.size() == 3 && keys[1] == R"("graph")" && keys[2] == R"("nodes")")
      lines.push_back(line);
    keys.push_back(std::exchange(key, {}));
    if (std::ssize(keys) > limits::kMaxFileNesting) {
      return {line, Cat("it nests deeper than the limit of ", limits::kMaxFileNesting)};
    }
  }
  return {};
}

// For a text that protobuf has refused, without saying where.
Flaw FindJsonSyntaxFlaw(const std::string& text) try {
  std::ignore = nlohmann::json::parse(text);
  return {};
} catch (const nlohmann::json::parse_error& error) {
  const std::string_view before = std::string_view(text).substr(0, error.byte - 1);
  const std::string_view message = error.what();
  return {1 + static_cast<int>(std::ranges::count(before, '\n')),
          std::string(message.substr(message.find(": ") + 2))};
} catch (const nlohmann::json::out_of_range&) {
  return {};  // A huge number, which protobuf names.
}

Flaw ParseJsonText(const std::string& text, v1::GraphFile& file, NodeLines& lines) {
  if (Flaw flaw = FindJsonLines(text, lines); !flaw.text.empty()) return flaw;
  const auto status = google::protobuf::util::JsonStringToMessage(text, &file);
  if (status.ok()) return {};
  if (Flaw flaw = FindJsonSyntaxFlaw(text); !flaw.text.empty()) return flaw;
  // The message starts with the field's path.
  const std::string message(status.message());
  const std::string_view node_path = "nodes[";
  const size_t at = message.find(node_path);
  const size_t node = at == std::string::npos
                          ? lines.size()
                          : std::strtoul(message.c_str() + at + node_path.size(), nullptr, 10);
  return {node < lines.size() ? lines[node] : 0, message};
}

// Tells a newer format from a mistake, where the text does not parse.
uint32_t StatedVersion(const std::string& text, GraphSyntax syntax) {
  v1::GraphFile file;
  if (syntax == GraphSyntax::kJson) {
    google::protobuf::util::JsonParseOptions options;
    options.ignore_unknown_fields = true;
    std::ignore = google::protobuf::util::JsonStringToMessage(text, &file, options);
  } else {
    FirstFlaw errors;
    TextFormat::Parser parser;
    parser.RecordErrorsTo(&errors);
    parser.AllowUnknownField(true);
    parser.SetRecursionLimit(limits::kMaxFileNesting);
    std::ignore = parser.ParseFromString(text, &file);
  }
  return file.format_version();
}

}  // namespace

absl::StatusOr<v1::GraphFile> ParseGraphText(const std::string& text, GraphSyntax syntax,
                                             const std::string& file_name) {
  const auto place = [&](int line) { return line > 0 ? Cat(file_name, ":", line) : file_name; };
  v1::GraphFile file;
  NodeLines lines;
  const Flaw flaw =
      (syntax == GraphSyntax::kJson ? ParseJsonText : ParseProtobufText)(text, file, lines);
  const uint32_t version = flaw.text.empty() ? file.format_version() : StatedVersion(text, syntax);
  if (version > kGraphFormatVersion) {
    return InvalidArgument(Printable(file_name), ": format_version is ", version,
                           ", but this opserve reads only up to ", kGraphFormatVersion);
  }
  if (!flaw.text.empty()) {
    return InvalidArgument(Printable(place(flaw.line)), ": ",
                           Printable(flaw.text, kLongestComplaint));
  }
  if (version == 0) {
    return InvalidArgument(Printable(file_name), ": format_version is missing; set it to ",
                           kGraphFormatVersion);
  }
  lines.resize(file.graph().nodes_size());
  for (int i = 0; i < file.graph().nodes_size(); ++i) {
    file.mutable_graph()->mutable_nodes(i)->set_origin(Printable(place(lines[i])));
  }
  return file;
}

}  // namespace opserve

#include "server/model/import/triton_config.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <algorithm>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "core/status.h"
#include "core/text/text.h"
#include "server/model/import/first_flaw.h"

namespace opserve {
namespace {

// An item of a list is a setting of its own.
struct Setting {
  template <typename... Parts>
  absl::Status Refuse(const Parts&... parts) const {
    return InvalidArgument("line ", line, ": ", Printable(name), parts...);
  }
  bool IsAmong(std::initializer_list<std::string_view> names) const {
    return std::ranges::count(names, name) > 0;
  }
  bool is_on() const {
    return value != "false" && value != "False" && value != "f" && value != "0";
  }

  std::string name;
  int line;
  std::string value = {};
  std::vector<Setting> parts = {};
};

// Reads protobuf text without its schema, of which most is of no concern here.
class SettingReader {
  using Tokenizer = google::protobuf::io::Tokenizer;

 public:
  explicit SettingReader(std::string_view text)
      : stream_(text.data(), static_cast<int>(text.size())) {
    tokens_.set_comment_style(Tokenizer::SH_COMMENT_STYLE);
    tokens_.set_allow_f_after_float(true);
    tokens_.Next();
  }

  // Until `closer`, which is empty for the end of the text.
  absl::Status ReadFields(std::string_view closer, int depth, std::vector<Setting>& settings) {
    constexpr int kDeepest = 32;
    while (!Takes(closer)) {
      if (token().type != Tokenizer::TYPE_IDENTIFIER || depth > kDeepest) return Unexpected();
      const Setting named = {token().text, token().line + 1};
      tokens_.Next();
      Takes(":");
      if (Takes("[")) {
        for (; !Takes("]"); Takes(",")) {
          OPSERVE_RETURN_IF_ERROR(ReadValue(depth, settings.emplace_back(named)));
        }
      } else {
        OPSERVE_RETURN_IF_ERROR(ReadValue(depth, settings.emplace_back(named)));
      }
      if (!Takes(",")) Takes(";");
    }
    return flaw_.flaw.text.empty() ? absl::OkStatus() : Unexpected();
  }

 private:
  const Tokenizer::Token& token() { return tokens_.current(); }

  bool Takes(std::string_view text) {
    if (token().text != text) return false;
    tokens_.Next();
    return true;
  }

  absl::Status ReadValue(int depth, Setting& setting) {
    if (Takes("{")) return ReadFields("}", depth + 1, setting.parts);
    if (Takes("<")) return ReadFields(">", depth + 1, setting.parts);
    if (token().type == Tokenizer::TYPE_STRING) {
      for (; token().type == Tokenizer::TYPE_STRING; tokens_.Next()) {
        Tokenizer::ParseStringAppend(token().text, &setting.value);
      }
      return absl::OkStatus();
    }
    if (Takes("-")) setting.value = "-";
    if (token().type == Tokenizer::TYPE_SYMBOL || token().type == Tokenizer::TYPE_END) {
      return Unexpected();
    }
    setting.value += token().text;
    tokens_.Next();
    return absl::OkStatus();
  }

  absl::Status Unexpected() {
    if (!flaw_.flaw.text.empty())
      return InvalidArgument("line ", flaw_.flaw.line, ": ", flaw_.flaw.text);
    return InvalidArgument("line ", token().line + 1, ": unexpected ",
                           token().text.empty() ? "end" : Quote(token().text));
  }

  google::protobuf::io::ArrayInputStream stream_;
  FirstFlaw flaw_;
  Tokenizer tokens_{&stream_, &flaw_};
};

absl::Status ReadVersionPolicy(const Setting& policy, TritonConfig& config) {
  if (policy.parts.size() > 1 || !policy.value.empty()) {
    return policy.Refuse(" takes one of latest, all and specific, as in { all {} }");
  }
  for (const Setting& choice : policy.parts) {
    if (!choice.IsAmong({"latest", "all", "specific"})) {
      return choice.Refuse(" is no version policy; use latest, all or specific");
    }
    if (!choice.value.empty()) {
      return choice.Refuse(" takes settings in braces, as in latest { num_versions: 2 }");
    }
    if (choice.name == "all") config.newest_versions = INT64_MAX;
    if (choice.name == "specific" && choice.parts.empty()) return choice.Refuse(" has no versions");
    for (const Setting& part : choice.parts) {
      const bool is_latest = choice.name == "latest";
      if (choice.name == "all" || part.name != (is_latest ? "num_versions" : "versions")) {
        return part.Refuse(" is no setting of ", choice.name);
      }
      int64_t number = 0;
      if (!absl::SimpleAtoi(part.value, &number) || number < 1) {
        return part.Refuse(" is ", Quote(part.value), "; use 1 or more");
      }
      if (is_latest) config.newest_versions = number;
      if (!is_latest) config.named_versions.insert(number);
    }
  }
  return absl::OkStatus();
}

// The model's file says what its inputs and outputs are.
absl::Status CheckTensorSettings(const Setting& tensor) {
  for (const Setting& part : tensor.parts) {
    const bool only_describes =
        part.IsAmong({"name", "data_type", "dims", "format", "optional", "label_filename"});
    if (!only_describes && part.is_on()) {
      return part.Refuse(" of an ", tensor.name, " would change what the model takes or gives, ",
                         "and is not served");
    }
  }
  return absl::OkStatus();
}

absl::Status Apply(const Setting& setting, const std::string& model_name, TritonConfig& config) {
  const std::string& value = setting.value;
  if (setting.name == "version_policy") return ReadVersionPolicy(setting, config);
  if (setting.IsAmong({"input", "output"})) return CheckTensorSettings(setting);
  if (setting.name == "name") {
    if (value.empty() || value == model_name) return absl::OkStatus();
    return setting.Refuse(" is ", Quote(value), ", but its folder's is ", Quote(model_name));
  }
  if (setting.IsAmong({"platform", "backend"})) {
    if (value.empty() || value.starts_with("onnxruntime") || value == "openvino") {
      return absl::OkStatus();
    }
    return setting.Refuse(" ", Quote(value), " is not served; only ONNX files are");
  }
  if (setting.name == "default_model_filename") {
    if (value.find('/') != std::string::npos || value == "..") {
      return setting.Refuse(" is ", Quote(value), "; name a file in the version's folder");
    }
    if (!value.empty()) config.file_name = value;
    return absl::OkStatus();
  }
  const bool answers_once = setting.name == "model_transaction_policy" &&
                            std::ranges::none_of(setting.parts, &Setting::is_on);
  if (answers_once ||
      setting.IsAmong({"max_batch_size", "dynamic_batching", "instance_group", "optimization",
                       "parameters", "model_warmup", "response_cache", "cc_model_filenames",
                       "metric_tags", "model_metrics", "runtime"})) {
    config.passed_over.insert(setting.name);
    return absl::OkStatus();
  }
  if (setting.name == "ensemble_scheduling") {
    return setting.Refuse(" is not served; write the pipeline as a graph file");
  }
  return setting.Refuse(" is not served");
}

}  // namespace

absl::StatusOr<TritonConfig> ParseTritonConfig(std::string_view text,
                                               const std::string& model_name) {
  // A comment would otherwise run on over lines that end in a carriage return alone.
  const std::string lines = absl::StrReplaceAll(std::string(text), {{"\r\n", "\n"}, {"\r", "\n"}});
  std::vector<Setting> settings;
  OPSERVE_RETURN_IF_ERROR(SettingReader(lines).ReadFields("", 0, settings));
  TritonConfig config;
  for (const Setting& setting : settings) {
    OPSERVE_RETURN_IF_ERROR(Apply(setting, model_name, config));
  }
  return config;
}

}  // namespace opserve

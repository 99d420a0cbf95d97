#include "sdk/check/case_file.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "absl/strings/str_join.h"
#include "client/cli/files.h"
#include "client/cli/input/call_builder.h"
#include "client/cli/input/value_reader.h"
#include "core/status.h"
#include "core/text/text.h"

namespace opserve::cli {
namespace {

using Json = nlohmann::ordered_json;
namespace fs = std::filesystem;

constexpr std::array kKeys = {"op",      "name",   "inputs", "attrs", "formats",
                              "declare", "expect", "rtol",   "atol",  "refused"};

// A value as it would be typed. Files are found from the folder that the cases are in.
std::string AsArgument(const Json& value, const fs::path& folder) {
  if (!value.is_string()) return value.dump();
  const auto& text = value.get_ref<const std::string&>();
  return text.starts_with('@') ? Cat("@", (folder / ExpandHome(text.substr(1))).string()) : text;
}

absl::StatusOr<Json> Member(const Json& entry, const char* key, const Json& fallback) {
  Json value = entry.value(key, fallback);
  if (value.type() == fallback.type() || (value.is_number() && fallback.is_number())) return value;
  return InvalidArgument("\"", key, "\" must be of type ", fallback.type_name(), ", not ",
                         value.type_name());
}

absl::Status ReadCall(const Json& entry, const fs::path& folder, const OpRegistry& ops,
                      Case& read) {
  OPSERVE_ASSIGN_OR_RETURN(const Json op_type, Member(entry, "op", ""));
  const bool is_evident = !entry.contains("op") && ops.ops().size() == 1;
  if (!entry.contains("op") && !is_evident) return InvalidArgument("it needs an \"op\"");
  OPSERVE_ASSIGN_OR_RETURN(const auto op,
                           is_evident ? ops.ops().front() : ops.Find(op_type.get<std::string>()));
  CallArguments arguments;
  for (const auto& [key, list] : {std::pair{"inputs", &arguments.inputs},
                                  {"attrs", &arguments.attrs},
                                  {"formats", &arguments.formats},
                                  {"declare", &arguments.declared_outputs}}) {
    OPSERVE_ASSIGN_OR_RETURN(const Json values, Member(entry, key, Json::object()));
    for (const auto& item : values.items()) {
      const AttrSpec* const attr =
          list == &arguments.attrs ? op->prototype().FindAttr(item.key()) : nullptr;
      const bool is_text =
          attr != nullptr && attr->type == AttrType::kString && item.value().is_string();
      list->push_back(
          Cat(item.key(), "=",
              is_text ? item.value().get<std::string>() : AsArgument(item.value(), folder)));
    }
  }
  OPSERVE_ASSIGN_OR_RETURN(read.call, BuildCall(op->prototype(), arguments));
  return absl::OkStatus();
}

absl::Status ReadExpectations(const Json& entry, const fs::path& folder, Case& read) {
  OPSERVE_ASSIGN_OR_RETURN(const Json expected, Member(entry, "expect", Json::object()));
  for (const auto& item : expected.items()) {
    absl::StatusOr<Value> value = ReadValue(AsArgument(item.value(), folder));
    if (const Tensor* tensor = value.ok() ? std::get_if<Tensor>(&*value) : nullptr;
        tensor != nullptr && !tensor->data) {
      value = InvalidArgument("it has no values");
    }
    if (!value.ok()) return WithContext(Cat("expected ", Quote(item.key())), value.status());
    read.expected.emplace(item.key(), *std::move(value));
  }
  for (const auto& [key, tolerance] : {std::pair{"rtol", &read.rtol}, {"atol", &read.atol}}) {
    OPSERVE_ASSIGN_OR_RETURN(const Json value, Member(entry, key, 0.0));
    if (value.get<double>() < 0) return InvalidArgument("\"", key, "\" must not be negative");
    if (entry.contains(key)) *tolerance = value.get<double>();
  }
  OPSERVE_ASSIGN_OR_RETURN(const Json refused, Member(entry, "refused", false));
  read.must_be_refused = refused.get<bool>();
  return absl::OkStatus();
}

absl::Status ReadCase(const Json& entry, const fs::path& folder, const OpRegistry& ops,
                      Case& read) {
  if (!entry.is_object()) return InvalidArgument("it must be an object");
  OPSERVE_ASSIGN_OR_RETURN(const Json name, Member(entry, "name", read.name));
  read.name = name.get<std::string>();
  for (const auto& item : entry.items()) {
    if (std::ranges::count(kKeys, item.key()) > 0) continue;
    return InvalidArgument("unknown key ", Quote(item.key()), "; use ", absl::StrJoin(kKeys, ", "));
  }
  OPSERVE_RETURN_IF_ERROR(ReadCall(entry, folder, ops, read));
  return ReadExpectations(entry, folder, read);
}

absl::StatusOr<Json> ParseJson(std::string_view text) try {
  // Copying and printing values recurses.
  constexpr int kDeepest = 64;
  const auto limit_depth = [](int depth, Json::parse_event_t /*event*/, Json& /*parsed*/) {
    return depth <= kDeepest ? true : throw std::length_error("lists are nested too deeply");
  };
  return Json::parse(text, limit_depth, /*allow_exceptions=*/true, /*ignore_comments=*/true);
} catch (const std::exception& error) {
  const std::string_view cause = error.what();
  return InvalidArgument(cause.substr(cause.starts_with('[') ? cause.find("] ") + 2 : 0));
}

absl::StatusOr<std::vector<Case>> ReadCases(const std::string& path, const OpRegistry& ops) {
  OPSERVE_ASSIGN_OR_RETURN(const Buffer bytes, ReadFile(path));
  OPSERVE_ASSIGN_OR_RETURN(const Json entries, ParseJson(AsText(bytes)));
  if (!entries.is_array() || entries.empty())
    return InvalidArgument("it must hold a list of cases");
  std::vector<Case> cases;
  std::set<std::pair<std::string, std::string>> names;
  for (const Json& entry : entries) {
    Case read{.name = Cat(cases.size() + 1), .call = {}};
    absl::Status status = ReadCase(entry, fs::path(path).parent_path(), ops, read);
    if (status.ok() && !names.emplace(read.call.op_type, read.name).second) {
      status = InvalidArgument("an earlier case has that name");
    }
    OPSERVE_RETURN_IF_ERROR(WithContext(Cat("case ", Quote(read.name)), status));
    cases.push_back(std::move(read));
  }
  return cases;
}

}  // namespace

absl::StatusOr<std::vector<Case>> ReadCaseFile(const std::string& path, const OpRegistry& ops) {
  absl::StatusOr<std::vector<Case>> cases = ReadCases(path, ops);
  if (!cases.ok()) return WithContext(Printable(path), cases.status());
  return cases;
}

}  // namespace opserve::cli

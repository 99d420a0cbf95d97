#include "sdk/check/case_entries.h"

#include "absl/strings/ascii.h"
#include "core/status.h"

namespace opserve::cli {
namespace {

// A list of choices is one level deeper than a single one.
bool IsChoice(const std::string& key, const CaseJson& value) {
  return value.is_array() && !value.empty() &&
         (key == "dtype" || key == "format" || value[0].is_array());
}

template <typename Visit>
void ForEachChoice(CaseJson& entry, const std::vector<std::string>& keys, const Visit& visit) {
  for (const char* const side : {"inputs", "declare"}) {
    if (!entry.contains(side) || !entry[side].is_structured()) continue;
    for (CaseJson& tensor : entry[side]) {
      for (const std::string& key : keys) {
        if (tensor.is_object() && tensor.contains(key) && IsChoice(key, tensor[key]))
          visit(tensor[key]);
      }
    }
  }
}

// The lists under these keys go in step, across all tensors.
absl::Status Expand(CaseJson entry, const std::vector<std::string>& keys,
                    std::vector<CaseJson>& expanded) {
  size_t count = 1;
  bool is_in_step = true;
  ForEachChoice(entry, keys, [&](const CaseJson& list) {
    is_in_step &= count == 1 || list.size() == 1 || list.size() == count;
    count = std::max(count, list.size());
  });
  if (!is_in_step) return InvalidArgument("its lists for \"", keys.front(), "\" differ in length");
  for (size_t i = 0; i < count; ++i) {
    CaseJson& chosen = expanded.emplace_back(entry);
    std::string label;
    ForEachChoice(chosen, keys, [&](CaseJson& list) {
      const bool is_several = list.size() > 1;
      list = CaseJson(list[is_several ? i : 0]);
      if (is_several && label.empty())
        label = list.is_string() ? list.get<std::string>() : list.dump();
    });
    if (count == 1) continue;
    std::string name = Cat(entry["name"].get<std::string>(), "/", label);
    const auto is_taken = [&](const CaseJson& other) { return other["name"] == name; };
    if (std::ranges::any_of(expanded, is_taken)) name += Cat("#", i + 1);
    chosen["name"] = name;
  }
  return absl::OkStatus();
}

absl::StatusOr<CaseJson> TensorsFromMsopst(const CaseJson& entry, const char* key) {
  OPSERVE_ASSIGN_OR_RETURN(const CaseJson ports, Member(entry, key, CaseJson::array()));
  CaseJson tensors = CaseJson::array();
  for (const CaseJson& port : ports) {
    if (!port.is_object()) return InvalidArgument("\"", key, "\" must hold objects");
    CaseJson& tensor = tensors.emplace_back();
    const CaseJson type = port.value("type", CaseJson());
    if (type == "UNDEFINED" || type == CaseJson::array({"UNDEFINED"})) continue;
    for (const auto& [from, to] : {std::pair{"type", "dtype"},
                                   {"format", "format"},
                                   {"shape", "shape"},
                                   {"typical_shape", "shape"},
                                   {"value_range", "range"},
                                   {"value", "value"}}) {
      if (port.contains(from) && port[from] != CaseJson("")) tensor[to] = port[from];
    }
  }
  return tensors;
}

}  // namespace

absl::StatusOr<CaseJson> Member(const CaseJson& entry, const char* key, const CaseJson& fallback) {
  CaseJson value = entry.value(key, fallback);
  if (value.type() == fallback.type() || (value.is_number() && fallback.is_number())) return value;
  return InvalidArgument("\"", key, "\" must be of type ", fallback.type_name(), ", not ",
                         value.type_name());
}

bool IsMsopstEntry(const CaseJson& entry) {
  return entry.contains("input_desc") || entry.contains("output_desc");
}

absl::StatusOr<CaseJson> FromMsopst(const CaseJson& entry) {
  CaseJson ours = CaseJson::object();
  if (entry.contains("case_name")) ours["name"] = entry["case_name"];
  if (entry.contains("op")) ours["op"] = entry["op"];
  OPSERVE_ASSIGN_OR_RETURN(ours["inputs"], TensorsFromMsopst(entry, "input_desc"));
  OPSERVE_ASSIGN_OR_RETURN(ours["declare"], TensorsFromMsopst(entry, "output_desc"));
  OPSERVE_ASSIGN_OR_RETURN(const CaseJson attrs, Member(entry, "attr", CaseJson::array()));
  for (const CaseJson& attr : attrs) {
    if (!attr.is_object() || !attr.value("name", CaseJson()).is_string()) {
      return InvalidArgument(R"("attr" must hold objects with a "name")");
    }
    const CaseJson value = attr.value("value", CaseJson());
    if (!value.is_null()) ours["attrs"][attr["name"].get<std::string>()] = value;
  }
  OPSERVE_ASSIGN_OR_RETURN(const CaseJson function, Member(entry, "calc_expect_func_file", ""));
  if (!function.get<std::string>().empty()) {
    const bool is_named = function.get<std::string>().find(".py:") != std::string::npos;
    ours["reference"] = function.get<std::string>() + (is_named ? "" : ":calc_expect_func");
  }
  const CaseJson thresholds = entry.value("error_threshold", CaseJson());
  if (thresholds.is_array() && !thresholds.empty()) ours["rtol"] = ours["atol"] = thresholds[0];
  if (entry.value("expect", CaseJson()) == "failed") ours["refused"] = true;
  return ours;
}

absl::StatusOr<std::vector<CaseJson>> ExpandChoices(const CaseJson& entry) {
  constexpr size_t kMostCases = 4096;
  std::vector<CaseJson> entries = {entry};
  for (const std::vector<std::string>& keys :
       {std::vector<std::string>{"dtype", "format"}, {"shape"}, {"range"}}) {
    for (CaseJson& each : std::exchange(entries, {})) {
      OPSERVE_RETURN_IF_ERROR(Expand(std::move(each), keys, entries));
      if (entries.size() > kMostCases)
        return InvalidArgument("it stands for more than ", kMostCases, " cases");
    }
  }
  return entries;
}

}  // namespace opserve::cli

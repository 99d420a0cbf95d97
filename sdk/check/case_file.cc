#include "sdk/check/case_file.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "client/cli/files.h"
#include "client/cli/input/call_builder.h"
#include "client/cli/input/value_reader.h"
#include "core/status.h"
#include "core/text/json_text.h"
#include "core/text/text.h"
#include "proto_registry/binding.h"
#include "proto_registry/port_assignment.h"
#include "sdk/check/case_entries.h"
#include "sdk/check/random_tensor.h"

namespace opserve::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::array kKeys = {"op",     "name",      "inputs", "attrs", "formats", "declare",
                              "expect", "reference", "rtol",   "atol",  "refused"};
constexpr std::array kTensorKeys = {"dtype", "shape", "range", "format", "value"};

absl::Status CheckKeys(const CaseJson& object, std::span<const char* const> keys) {
  for (const auto& item : object.items()) {
    if (std::ranges::count(keys, item.key()) > 0) continue;
    return InvalidArgument("unknown key ", Quote(item.key()), "; use ", absl::StrJoin(keys, ", "));
  }
  return absl::OkStatus();
}

// A list goes to the ports in order; a dynamic one takes what the others leave.
absl::StatusOr<CaseJson> ByPortName(const CaseJson& entry, const char* key,
                                    const std::vector<Port>& ports) {
  if (!entry.contains(key) || !entry[key].is_array()) return Member(entry, key, CaseJson::object());
  const CaseJson& list = entry[key];
  CaseJson named = CaseJson::object();
  size_t next = 0;
  size_t spare = list.size() - std::min(list.size(), ports.size());
  for (const Port& port : ports) {
    const size_t count = 1 + (port.kind == PortKind::kDynamic ? std::exchange(spare, 0) : 0);
    for (uint32_t i = 0; i < count && next < list.size(); ++i, ++next) {
      if (!list[next].is_null()) named[TensorName(port, i)] = list[next];
    }
  }
  if (next == list.size()) return named;
  return InvalidArgument("\"", key, "\" has ", list.size(), " tensors for ", ports.size(),
                         " ports");
}

std::string AsLiteral(const CaseJson& value) {
  return absl::StrReplaceAll(
      value.dump(), {{R"("NaN")", "nan"}, {R"("Infinity")", "inf"}, {R"("-Infinity")", "-inf"}});
}

// One case, from an entry that has no choices left.
class CaseReader {
 public:
  CaseReader(const CaseJson& entry, fs::path folder, const Op& op, uint64_t seed)
      : entry_(entry), folder_(std::move(folder)), op_(op), seed_(seed) {}

  absl::StatusOr<Case> Read(bool is_msopst) && {
    case_.name = entry_["name"];
    OPSERVE_RETURN_IF_ERROR(ReadCall());
    OPSERVE_RETURN_IF_ERROR(ReadExpectations());
    OPSERVE_RETURN_IF_ERROR(ReadReference(is_msopst));
    if (!case_.must_be_refused) OPSERVE_RETURN_IF_ERROR(CheckAgainstPrototype());
    return std::move(case_);
  }

 private:
  // Files are found from the folder of the cases. msopst writes the paths of its own machine.
  std::string Locate(const std::string& file) const {
    const fs::path path = folder_ / ExpandHome(file);
    const fs::path beside = folder_ / path.filename();
    return !Exists(path) && Exists(beside) ? beside : path;
  }

  // A value as it would be typed.
  std::string AsArgument(const CaseJson& value) const {
    if (!value.is_string()) return AsLiteral(value);
    const auto& text = value.get_ref<const std::string&>();
    return text.starts_with('@') ? Cat("@", (folder_ / ExpandHome(text.substr(1))).string()) : text;
  }

  absl::StatusOr<std::string> TensorArgument(const std::string& name,
                                             const CaseJson& tensor) const {
    if (!tensor.is_object()) return AsArgument(tensor);
    const auto read = [&]() -> absl::StatusOr<std::string> {
      OPSERVE_RETURN_IF_ERROR(CheckKeys(tensor, kTensorKeys));
      OPSERVE_ASSIGN_OR_RETURN(const CaseJson dtype, Member(tensor, "dtype", "float32"));
      OPSERVE_ASSIGN_OR_RETURN(const CaseJson shape, Member(tensor, "shape", CaseJson::array()));
      std::string type = dtype.get<std::string>() + shape.dump();
      const CaseJson value = tensor.value("value", CaseJson());
      if (value.is_null()) return type;
      return Cat(value.is_string() ? "@" + Locate(value) : AsLiteral(value), ":", type);
    };
    const absl::StatusOr<std::string> argument = read();
    return argument.ok() ? argument : WithContext(Quote(name), argument.status());
  }

  std::string AttrArgument(const std::string& name, const CaseJson& value) const {
    const AttrSpec* const attr = op_.prototype().FindAttr(name);
    if (attr != nullptr && attr->type == AttrType::kString && value.is_string()) return value;
    const auto is_word = [](const CaseJson& each) { return each.is_string(); };
    if (!value.is_array() || !std::ranges::any_of(value, is_word) ||
        !std::ranges::all_of(value, is_word)) {
      return AsArgument(value);
    }
    return absl::StrJoin(value.get<std::vector<std::string>>(), ",");
  }

  absl::Status ReadCall() {
    const Prototype& prototype = op_.prototype();
    CallArguments arguments;
    OPSERVE_ASSIGN_OR_RETURN(const CaseJson inputs, ByPortName(entry_, "inputs", prototype.inputs));
    OPSERVE_ASSIGN_OR_RETURN(CaseJson formats, Member(entry_, "formats", CaseJson::object()));
    for (const auto& item : inputs.items()) {
      OPSERVE_ASSIGN_OR_RETURN(const std::string text, TensorArgument(item.key(), item.value()));
      arguments.inputs.push_back(Cat(item.key(), "=", text));
      if (item.value().contains("format")) formats[item.key()] = item.value()["format"];
    }
    for (const auto& item : formats.items()) {
      arguments.formats.push_back(Cat(item.key(), "=", AsArgument(item.value())));
    }
    OPSERVE_ASSIGN_OR_RETURN(const CaseJson attrs, Member(entry_, "attrs", CaseJson::object()));
    for (const auto& item : attrs.items()) {
      arguments.attrs.push_back(Cat(item.key(), "=", AttrArgument(item.key(), item.value())));
    }
    OPSERVE_ASSIGN_OR_RETURN(case_.call, BuildCall(prototype, arguments));
    for (Tensor& input : case_.call.inputs) {
      if (input.data) continue;
      OPSERVE_RETURN_IF_ERROR(
          WithContext(Cat("input ", Quote(input.name)), Generate(inputs[input.name], input)));
    }
    return ReadDeclarations();
  }

  absl::Status ReadDeclarations() {
    OPSERVE_ASSIGN_OR_RETURN(const CaseJson outputs,
                             ByPortName(entry_, "declare", op_.prototype().outputs));
    for (const auto& item : outputs.items()) {
      OPSERVE_ASSIGN_OR_RETURN(const std::string text, TensorArgument(item.key(), item.value()));
      Tensor& output = case_.call.outputs.emplace_back();
      if (!text.empty()) {
        const absl::StatusOr<TypeSpec> type = ParseTypeSpec(text);
        OPSERVE_RETURN_IF_ERROR(WithContext(Cat("declared ", Quote(item.key())), type.status()));
        output = type->ToTensor();
      }
      output.name = item.key();
    }
    return absl::OkStatus();
  }

  absl::Status Generate(const CaseJson& description, Tensor& input) const {
    const DTypeKind kind = KindOf(input.dtype);
    const double most = kind == DTypeKind::kFloat || kind == DTypeKind::kComplex ? 1 : 9;
    CaseJson range = {kind == DTypeKind::kUnsigned ? 0 : -most, most};
    if (description.contains("range")) range = description["range"];
    if (!range.is_array() || range.size() != 2 || !range[0].is_number() || !range[1].is_number()) {
      return InvalidArgument("its range must be [least, most]");
    }
    return FillFromRange(input, range[0], range[1],
                         RandomFor(Cat(case_.name, " ", input.name), seed_));
  }

  absl::Status ReadExpectations() {
    OPSERVE_ASSIGN_OR_RETURN(const CaseJson expected, Member(entry_, "expect", CaseJson::object()));
    for (const auto& item : expected.items()) {
      absl::StatusOr<Value> value = ReadValue(AsArgument(item.value()));
      if (const Tensor* tensor = value.ok() ? std::get_if<Tensor>(&*value) : nullptr;
          tensor != nullptr && !tensor->data) {
        value = InvalidArgument("it has no values");
      }
      if (!value.ok()) return WithContext(Cat("expected ", Quote(item.key())), value.status());
      case_.expected.emplace(item.key(), *std::move(value));
    }
    for (const auto& [key, tolerance] : {std::pair{"rtol", &case_.rtol}, {"atol", &case_.atol}}) {
      OPSERVE_ASSIGN_OR_RETURN(const CaseJson value, Member(entry_, key, 0.0));
      if (value.get<double>() < 0) return InvalidArgument("\"", key, "\" must not be negative");
      if (entry_.contains(key)) *tolerance = value.get<double>();
    }
    OPSERVE_ASSIGN_OR_RETURN(const CaseJson refused, Member(entry_, "refused", false));
    case_.must_be_refused = refused.get<bool>();
    if (case_.must_be_refused) case_.expected.clear();
    return absl::OkStatus();
  }

  absl::Status ReadReference(bool is_msopst) {
    OPSERVE_ASSIGN_OR_RETURN(const CaseJson given, Member(entry_, "reference", ""));
    if (!entry_.contains("reference") || case_.must_be_refused) return absl::OkStatus();
    const std::string text = given;
    const size_t colon = text.rfind(':');
    if (colon == std::string::npos) return InvalidArgument(R"("reference" takes FILE.py:FUNCTION)");
    const std::string file = Locate(text.substr(0, colon));
    if (!Exists(file))
      return InvalidArgument("its reference is in ", file, ", which does not exist");
    case_.reference = {file, text.substr(colon + 1), is_msopst};
    return absl::OkStatus();
  }

  absl::Status CheckAgainstPrototype() const {
    const Prototype& prototype = op_.prototype();
    OPSERVE_ASSIGN_OR_RETURN(const BoundCall bound,
                             BindToPrototype(prototype, case_.call, InputValues::kRequired));
    const std::vector<Tensor>& outputs = bound.outputs.tensors;
    for (const auto& [name, value] : case_.expected) {
      if (std::ranges::count(outputs, name, &Tensor::name) == 0)
        return InvalidArgument("there is no output ", Quote(name));
    }
    const bool kernel_decides =
        prototype.info.allocates_outputs || prototype.info.shape_source == ShapeSource::kKernel;
    if (op_.has_shape_function() || kernel_decides || outputs.empty() ||
        !case_.call.outputs.empty()) {
      return absl::OkStatus();
    }
    return InvalidArgument(prototype.op_type,
                           R"( has no shape function; give the case a "declare", or the operator )",
                           "a line of op info, such as opInfo.outputs=like x");
  }

  const CaseJson& entry_;
  const fs::path folder_;
  const Op& op_;
  const uint64_t seed_;
  Case case_;
};

absl::StatusOr<std::shared_ptr<const Op>> OpOf(const CaseJson& entry, const OpRegistry& ops) {
  OPSERVE_ASSIGN_OR_RETURN(const CaseJson op_type, Member(entry, "op", ""));
  if (entry.contains("op")) return ops.Find(op_type.get<std::string>());
  if (ops.ops().size() == 1) return ops.ops().front();
  return InvalidArgument("it needs an \"op\"");
}

absl::StatusOr<CaseJson> ParseJson(std::string_view text) try {
  // Copying and printing values recurses.
  constexpr int kDeepest = 64;
  const auto limit_depth = [](int depth, CaseJson::parse_event_t /*event*/, CaseJson& /*parsed*/) {
    return depth <= kDeepest ? true : throw std::length_error("lists are nested too deeply");
  };
  return CaseJson::parse(QuoteNonFiniteNumbers(text), limit_depth, /*allow_exceptions=*/true,
                         /*ignore_comments=*/true);
} catch (const std::exception& error) {
  const std::string_view cause = error.what();
  return InvalidArgument(cause.substr(cause.starts_with('[') ? cause.find("] ") + 2 : 0));
}

class FileReader {
 public:
  FileReader(const std::string& path, const OpRegistry& ops, uint64_t seed)
      : path_(path), ops_(ops), seed_(seed) {}

  absl::StatusOr<std::vector<Case>> Read() && {
    OPSERVE_ASSIGN_OR_RETURN(const Buffer bytes, ReadFile(path_));
    OPSERVE_ASSIGN_OR_RETURN(const CaseJson entries, ParseJson(AsText(bytes)));
    if (!entries.is_array() || entries.empty())
      return InvalidArgument("it must hold a list of cases");
    for (size_t i = 0; i < entries.size(); ++i) {
      name_ = Cat(i + 1);
      const absl::Status status = Add(entries[i]);
      OPSERVE_RETURN_IF_ERROR(WithContext(Cat("case ", Quote(name_)), status));
    }
    return std::move(cases_);
  }

 private:
  absl::Status Add(CaseJson entry) {
    if (!entry.is_object()) return InvalidArgument("it must be an object");
    const bool is_msopst = IsMsopstEntry(entry);
    if (is_msopst) {
      OPSERVE_ASSIGN_OR_RETURN(entry, FromMsopst(entry));
    }
    OPSERVE_ASSIGN_OR_RETURN(const CaseJson name, Member(entry, "name", name_));
    name_ = entry["name"] = name;
    OPSERVE_RETURN_IF_ERROR(CheckKeys(entry, kKeys));
    OPSERVE_ASSIGN_OR_RETURN(const std::shared_ptr<const Op> op, OpOf(entry, ops_));
    OPSERVE_ASSIGN_OR_RETURN(const std::vector<CaseJson> choices, ExpandChoices(entry));
    for (const CaseJson& choice : choices) {
      name_ = choice["name"];
      OPSERVE_ASSIGN_OR_RETURN(
          cases_.emplace_back(),
          CaseReader(choice, fs::path(path_).parent_path(), *op, seed_).Read(is_msopst));
      if (!names_.emplace(op->prototype().op_type, name_).second) {
        return InvalidArgument("an earlier case has that name");
      }
    }
    return absl::OkStatus();
  }

  const std::string& path_;
  const OpRegistry& ops_;
  const uint64_t seed_;
  std::string name_;  // Of the case at hand.
  std::set<std::pair<std::string, std::string>> names_;
  std::vector<Case> cases_;
};

}  // namespace

absl::StatusOr<std::vector<Case>> ReadCaseFile(const std::string& path, const OpRegistry& ops,
                                               uint64_t seed) {
  absl::StatusOr<std::vector<Case>> cases = FileReader(path, ops, seed).Read();
  if (!cases.ok()) return WithContext(Printable(path), cases.status());
  return cases;
}

}  // namespace opserve::cli

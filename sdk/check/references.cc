#include "sdk/check/references.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "absl/cleanup/cleanup.h"
#include "client/cli/files.h"
#include "client/cli/input/value_reader.h"
#include "core/status.h"
#include "core/text/element_text.h"
#include "core/text/notation.h"
#include "core/text/text.h"
#include "proto_registry/binding.h"
#include "sdk/project/jobs.h"
#include "sdk/project/text_files.h"

namespace opserve::cli {
namespace {

namespace fs = std::filesystem;

constexpr char kReferenceRunner[] =
#include "reference_runner.inc"
    ;

// Describes calls for that program, and writes their tensors.
class CallWriter {
 public:
  using Json = nlohmann::json;

  explicit CallWriter(const fs::path& folder) : folder_(folder) {}

  const absl::Status& status() const { return status_; }

  Json Describe(const Case& each, const BoundCall& call) {
    Json attrs = Json::object();
    for (const AttrSpec& spec : call.prototype->attrs) {
      attrs[spec.name] = std::visit([this](const auto& value) { return this->Of(value); },
                                    *call.FindAttr(spec.name));
    }
    return {{"name", Printable(each.name)},
            {"file", each.reference->file},
            {"function", each.reference->function},
            {"takes_descriptions", each.reference->takes_descriptions},
            {"inputs", Of(call.inputs.tensors)},
            {"outputs", Of(call.outputs.tensors)},
            {"attrs", attrs}};
  }

 private:
  template <typename T>
  Json Of(const T& value) {
    return value;
  }
  static Json Of(float value) {
    return {{"float", ElementToString(double{value}, DType::kDouble)}};
  }
  static Json Of(DType dtype) { return {{"dtype", DTypeName(dtype)}}; }

  Json Of(const Tensor& tensor) {
    Json json = {{"name", tensor.name},
                 {"dtype", DTypeName(tensor.dtype)},
                 {"shape", std::vector(tensor.shape.begin(), tensor.shape.end())},
                 {"format", FormatName(tensor.format)}};
    if (!tensor.data) return json;
    const fs::path file = folder_ / Cat(++files_, ".bin");
    status_.Update(WriteNewFile(file, AsText(tensor.data)));
    json["data"] = file.string();
    return json;
  }

  template <typename T>
  Json Of(const std::vector<T>& values) {
    Json list = Json::array();
    for (const T& value : values) list.push_back(Of(value));
    return list;
  }

  const fs::path& folder_;
  absl::Status status_;
  size_t files_ = 0;
};

}  // namespace

absl::Status ComputeReferences(std::span<Case> cases, const OpRegistry& ops) {
  if (std::ranges::none_of(cases, [](const Case& each) { return each.reference.has_value(); })) {
    return absl::OkStatus();
  }
  const JobRunner runner(1);
  std::error_code error;
  std::string pattern = fs::temp_directory_path(error) / "opserve-check-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) return FileError("make the folder", pattern);
  const fs::path folder = pattern;
  const absl::Cleanup remove = [&] { fs::remove_all(folder, error); };

  CallWriter writer(folder);
  nlohmann::json calls = nlohmann::json::array();
  std::vector<std::pair<Case*, std::vector<Tensor>>> waiting;
  for (Case& each : cases) {
    if (!each.reference) continue;
    OPSERVE_ASSIGN_OR_RETURN(const std::shared_ptr<const Op> op, ops.Find(each.call.op_type));
    OPSERVE_ASSIGN_OR_RETURN(const BoundCall call,
                             BindToPrototype(op->prototype(), each.call, InputValues::kRequired));
    calls.push_back(writer.Describe(each, call));
    waiting.emplace_back(&each, call.outputs.tensors);
  }
  OPSERVE_RETURN_IF_ERROR(writer.status());
  OPSERVE_RETURN_IF_ERROR(WriteNewFile(
      folder / "calls.json", calls.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)));
  OPSERVE_RETURN_IF_ERROR(WriteNewFile(folder / "run_references.py", kReferenceRunner));

  const char* const chosen = std::getenv("PYTHON");
  const std::string python = chosen != nullptr && *chosen != '\0' ? chosen : "python3";
  OPSERVE_RETURN_IF_ERROR(
      runner
          .Ask({{python, "-B", folder / "run_references.py"},
                Cat("a reference failed in ", python, ", which $PYTHON chooses")})
          .status());
  for (size_t i = 0; i < waiting.size(); ++i) {
    const auto& [each, outputs] = waiting[i];
    for (size_t output = 0; output < outputs.size(); ++output) {
      const std::string file = folder / Cat(i, "-", output, ".npy");
      if (!Exists(file)) continue;
      absl::StatusOr<Value> value = ReadValue("@" + file);
      OPSERVE_RETURN_IF_ERROR(
          WithContext(Cat("case ", Quote(each->name), ": its reference's result"), value.status()));
      each->expected.emplace(outputs[output].name, *std::move(value));
    }
    if (each->expected.empty())
      return InvalidArgument("case ", Quote(each->name), ": its reference gave no result");
  }
  return absl::OkStatus();
}

}  // namespace opserve::cli

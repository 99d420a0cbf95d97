#include "sdk/check/saved_case.h"

#include <nlohmann/json.hpp>

#include "absl/strings/str_join.h"
#include "client/cli/files.h"
#include "core/files/npy.h"
#include "core/status.h"
#include "core/text/element_text.h"
#include "core/text/notation.h"
#include "sdk/project/text_files.h"

namespace opserve::cli {
namespace {

namespace fs = std::filesystem;

absl::Status WriteWhole(const fs::path& path, std::string_view header, std::string_view body) {
  StagedFile file(AsArgument(path));
  absl::Status status = file.Write(header, body);
  if (status.ok()) status = file.Commit();
  return WithContext(Cat("cannot write ", path.string()), status);
}

// Gives the text that reads it again.
absl::StatusOr<std::string> SaveTensor(const Tensor& tensor, const fs::path& folder,
                                       const std::string& stem) {
  const absl::StatusOr<std::string> header = NpyHeader(tensor.dtype, tensor.shape);
  const std::string name = stem + (header.ok() ? ".npy" : ".bin");
  OPSERVE_RETURN_IF_ERROR(WriteWhole(folder / name, header.value_or(""), AsText(tensor.data)));
  return Cat("@", name, header.ok() ? "" : Cat(":", TypeAndShape(tensor)));
}

// In the first dtype that loses nothing.
absl::StatusOr<Tensor> AsExactTensor(const Value& value) {
  if (const auto* const tensor = std::get_if<Tensor>(&value)) return *tensor;
  for (const DType dtype : {DType::kInt64, DType::kUint64, DType::kDouble}) {
    if (absl::StatusOr<Tensor> tensor = Convert(value, {.dtype = dtype}); tensor.ok())
      return tensor;
  }
  return Convert(value, {.dtype = DType::kComplex128});
}

// As the command line takes it.
struct AttrNotation {
  std::string operator()(int64_t value) const { return Cat(value); }
  std::string operator()(float value) const {
    return ElementToString(double{value}, DType::kFloat);
  }
  std::string operator()(bool value) const { return value ? "true" : "false"; }
  std::string operator()(const std::string& value) const { return value; }
  std::string operator()(DType value) const { return DTypeName(value); }

  std::string operator()(const Tensor& value) const {
    std::vector<std::string> elements(value.data.size() / SizeOf(value.dtype));
    for (size_t i = 0; i < elements.size(); ++i)
      elements[i] = ElementToString(ElementAt(value, i), value.dtype);
    return Cat("[", absl::StrJoin(elements, ","), "]:", TypeAndShape(value));
  }

  template <typename T>
  std::string operator()(const std::vector<T>& values) const {
    const auto append = [this](std::string* out, const T& value) { *out += (*this)(value); };
    return Cat("[", absl::StrJoin(values, ",", append), "]");
  }
};

}  // namespace

absl::StatusOr<std::string> SaveCase(const Case& saved, const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) return FileError("make the folder", folder, error.value());
  nlohmann::ordered_json entry = {{"op", saved.call.op_type}, {"name", saved.name}};
  for (const Tensor& input : saved.call.inputs) {
    OPSERVE_ASSIGN_OR_RETURN(entry["inputs"][input.name], SaveTensor(input, folder, input.name));
    if (input.format != Format::kNd) entry["formats"][input.name] = FormatName(input.format);
  }
  for (const auto& [name, attr] : saved.call.attrs)
    entry["attrs"][name] = std::visit(AttrNotation(), attr);
  for (const Tensor& output : saved.call.outputs) {
    entry["declare"].push_back(output.dtype == DType::kUndefined ? "" : TypeAndShape(output));
  }
  for (const auto& [name, value] : saved.expected) {
    OPSERVE_ASSIGN_OR_RETURN(const Tensor tensor, AsExactTensor(value));
    OPSERVE_ASSIGN_OR_RETURN(entry["expect"][name], SaveTensor(tensor, folder, "expected-" + name));
  }
  if (saved.rtol) entry["rtol"] = *saved.rtol;
  if (saved.atol) entry["atol"] = *saved.atol;
  if (saved.must_be_refused) entry["refused"] = true;
  const fs::path path = folder / "case.json";
  const std::string text = nlohmann::ordered_json::array({entry}).dump(
      2, ' ', false, nlohmann::json::error_handler_t::replace);
  OPSERVE_RETURN_IF_ERROR(WriteWhole(path, text, "\n"));
  return path.string();
}

}  // namespace opserve::cli

// Writes the JSON form of a GraphFile message without protobuf, of which a program that links this
// library may have its own version.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <span>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "core/files/safetensors_dtypes.h"
#include "core/status.h"
#include "core/text/text.h"
#include "proto_registry/ge/graph_export.h"

namespace ge {
namespace {

using Json = nlohmann::ordered_json;

constexpr size_t kMostInlineBytes = 1024;

template <typename T>
Json JsonOf(const T& value) {
  return value;
}

// The wire's numbers for dtypes and formats are the API's plus one.
Json JsonOf(opserve::DType dtype) { return static_cast<int>(dtype) + 1; }

Json JsonOf(float value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
  return value;
}

Json JsonOf(const opserve::Tensor& tensor) {
  Json json = Json::object();
  if (tensor.dtype == opserve::DType::kUndefined) return json;
  json = {{"name", tensor.name},
          {"dtype", JsonOf(tensor.dtype)},
          {"shape", std::vector(tensor.shape.begin(), tensor.shape.end())},
          {"format", static_cast<int>(tensor.format) + 1}};
  for (const auto [min, max] : tensor.ranges)
    json["ranges"].push_back({{"min", min}, {"max", max}});
  if (tensor.data) json["data"] = absl::Base64Escape(opserve::AbslView(AsText(tensor.data)));
  return json;
}

template <typename T>
Json JsonOf(const std::vector<T>& values) {
  Json list = Json::array();
  for (const T& value : values) list.push_back(JsonOf(value));
  return {{"values", list}};
}

Json JsonOfNode(const opserve::GraphNode& node) {
  // In the order of Attr's alternatives.
  constexpr std::array kFields = {"i",      "f",       "b",        "s",     "type",
                                  "tensor", "ints",    "floats",   "bools", "strings",
                                  "types",  "tensors", "int_lists"};
  static_assert(kFields.size() == std::variant_size_v<opserve::Attr>);
  Json json = {{"name", node.name}, {"op_type", node.op_type}, {"inputs", node.inputs}};
  for (const auto& [name, attr] : node.attrs) {
    json["attrs"][name][kFields.at(attr.index())] =
        std::visit([](const auto& value) { return JsonOf(value); }, attr);
  }
  for (const opserve::Tensor& output : node.outputs) json["outputs"].push_back(JsonOf(output));
  return json;
}

// A server may read the folder at any time.
absl::Status Replace(const std::filesystem::path& path, std::span<const std::string_view> parts) {
  const std::filesystem::path staged = opserve::Cat(path.string(), ".", getpid(), ".part");
  std::ofstream file(staged, std::ios::binary);
  for (const std::string_view part : parts) file << part;
  file.close();
  if (file && std::rename(staged.c_str(), path.c_str()) == 0) return absl::OkStatus();
  absl::Status failure = opserve::InvalidArgument(std::generic_category().message(errno));
  std::remove(staged.c_str());
  return failure;
}

// The constants that go in a .safetensors file.
class WeightFile {
 public:
  bool Take(const opserve::Tensor& constant) {
    const auto* const dtype = std::ranges::find(opserve::kSafetensorsDTypes, constant.dtype,
                                                [](const auto& entry) { return entry.second; });
    if (constant.data.size() <= kMostInlineBytes || dtype == opserve::kSafetensorsDTypes.end() ||
        constant.format != opserve::Format::kNd) {
      return false;
    }
    header_[constant.name] = {{"dtype", dtype->first},
                              {"shape", std::vector(constant.shape.begin(), constant.shape.end())},
                              {"data_offsets", {size_, size_ + constant.data.size()}}};
    size_ += constant.data.size();
    data_.push_back(AsText(constant.data));
    return true;
  }

  bool empty() const { return data_.empty(); }

  // Gives the file's name. That follows from its content, so a graph and its weights change at
  // once.
  absl::StatusOr<std::string> WriteBeside(const std::filesystem::path& graph) const {
    const std::string header = header_.dump();
    const uint64_t length = header.size();
    std::vector<std::string_view> parts = {{reinterpret_cast<const char*>(&length), sizeof(length)},
                                           header};
    parts.insert(parts.end(), data_.begin(), data_.end());
    uint64_t hash = 0;
    for (const std::string_view part : parts)
      hash = 31 * hash + std::hash<std::string_view>()(part);
    std::string name = absl::StrFormat("%s.%016x.safetensors", graph.filename().string(), hash);
    OPSERVE_RETURN_IF_ERROR(Replace(graph.parent_path() / name, parts));
    return name;
  }

 private:
  Json header_;
  std::vector<std::string_view> data_;
  size_t size_ = 0;
};

}  // namespace

absl::Status WriteGraphFile(const opserve::Graph& graph, const std::string& path) try {
  if (!path.ends_with(".json")) return opserve::InvalidArgument("its name must end in .json");
  Json file = {{"format_version", 1},
               {"graph", {{"description", opserve::Printable(graph.description)}}}};
  Json& json = file["graph"];
  for (const opserve::Tensor& input : graph.inputs) {
    if (input.dtype == opserve::DType::kUndefined) {
      return opserve::InvalidArgument("input ", opserve::Quote(input.name),
                                      " has no dtype and shape; call update_output_desc_y");
    }
    json["inputs"].push_back(JsonOf(input));
  }
  WeightFile weights;
  for (const opserve::Tensor& constant : graph.constants) {
    if (!weights.Take(constant)) json["constants"].push_back(JsonOf(constant));
  }
  for (const opserve::GraphNode& node : graph.nodes) json["nodes"].push_back(JsonOfNode(node));
  json["outputs"] = graph.outputs;
  if (!weights.empty()) {
    OPSERVE_ASSIGN_OR_RETURN(const std::string name, weights.WriteBeside(path));
    file["weights"].push_back(name);
  }
  const std::string text = file.dump(1);
  return Replace(path, std::array<std::string_view, 2>{text, "\n"});
} catch (const Json::type_error&) {
  return opserve::InvalidArgument("a name or a String attribute is not UTF-8");
}

}  // namespace ge

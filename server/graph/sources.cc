#include "server/graph/sources.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"
#include "core/status.h"
#include "core/text/text.h"

namespace opserve {
namespace {

std::string DeclaredNames(const Graph& graph) {
  return "the graph's inputs are " +
         absl::StrJoin(graph.inputs, ", ", [](std::string* out, const Tensor& declared) {
           *out += Printable(declared.name);
         });
}

// What is unknown on either side may agree.
bool MayFit(const Tensor& input, const Tensor& declared) {
  if (input.dtype != declared.dtype) return false;
  if (HasUnknownRank(input.shape) || HasUnknownRank(declared.shape)) return true;
  if (input.shape.size() != declared.shape.size()) return false;
  for (size_t axis = 0; axis < input.shape.size(); ++axis) {
    DimRange range = declared.ranges.empty() ? DimRange() : declared.ranges[axis];
    if (declared.shape[axis] != kUnknownDim) range = {declared.shape[axis], declared.shape[axis]};
    const int64_t dim = input.shape[axis];
    const bool is_outside = dim < range.min || (range.max != kUnknownDim && dim > range.max);
    if (dim != kUnknownDim && is_outside) return false;
  }
  return true;
}

absl::Status CheckSource(std::string_view kind, InputValues values, Tensor& tensor) {
  const absl::Status status =
      values == InputValues::kRequired ? CheckTensor(tensor) : CheckPartialTensor(tensor);
  if (!status.ok()) return WithContext(Cat(kind, " ", Quote(tensor.name)), status);
  if (values == InputValues::kOptional) return absl::OkStatus();
  if (!tensor.data) tensor.data = Buffer::CopyOf(nullptr, 0);
  tensor.ranges.clear();
  return absl::OkStatus();
}

absl::Status NameByPosition(const Graph& graph, std::vector<Tensor>& inputs) {
  const auto is_unnamed = [](const Tensor& input) { return input.name.empty(); };
  if (std::ranges::none_of(inputs, is_unnamed)) return absl::OkStatus();
  if (!std::ranges::all_of(inputs, is_unnamed) || inputs.size() != graph.inputs.size()) {
    return InvalidArgument("name all inputs, or give the ", graph.inputs.size(),
                           " that the graph declares in their order");
  }
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i].name = graph.inputs[i].name;
  return absl::OkStatus();
}

absl::Status MatchDeclarations(const Graph& graph, InputValues values,
                               std::vector<Tensor>& inputs) {
  absl::flat_hash_map<std::string, std::pair<const Tensor*, bool>> declarations;
  for (const Tensor& declared : graph.inputs) {
    OPSERVE_RETURN_IF_ERROR(
        WithContext(Cat("declared input ", Quote(declared.name)), CheckPartialTensor(declared)));
    if (!declarations.try_emplace(declared.name, &declared, false).second) {
      return InvalidArgument("input ", Quote(declared.name), " is declared twice");
    }
  }
  for (Tensor& input : inputs) {
    const auto found = declarations.find(input.name);
    if (found == declarations.end()) {
      return InvalidArgument("unknown input ", Quote(input.name), "; ", DeclaredNames(graph));
    }
    auto& [declared, is_given] = found->second;
    if (!MayFit(input, *declared)) {
      return InvalidArgument("input ", Quote(input.name), " is ", TypeAndShape(input),
                             ", but the graph takes ", TypeAndShape(*declared));
    }
    if (input.format == Format::kNd) input.format = declared->format;
    if (declared->format != Format::kNd && input.format != declared->format) {
      return InvalidArgument("input ", Quote(input.name),
                             " has another format than the graph declares");
    }
    is_given = true;
  }
  for (const Tensor& declared : graph.inputs) {
    if (declarations[declared.name].second) continue;
    if (values == InputValues::kRequired) {
      return InvalidArgument("input ", Quote(declared.name), " is missing; ", DeclaredNames(graph));
    }
    inputs.push_back(declared);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<Tensor>> BindSources(const Graph& graph, std::vector<Tensor> inputs,
                                                InputValues values) {
  OPSERVE_RETURN_IF_ERROR(NameByPosition(graph, inputs));
  for (Tensor& input : inputs) OPSERVE_RETURN_IF_ERROR(CheckSource("input", values, input));
  if (!graph.inputs.empty()) OPSERVE_RETURN_IF_ERROR(MatchDeclarations(graph, values, inputs));
  for (const Tensor& constant : graph.constants) {
    OPSERVE_RETURN_IF_ERROR(CheckSource("constant", values, inputs.emplace_back(constant)));
  }
  return inputs;
}

}  // namespace opserve

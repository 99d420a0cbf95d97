#include "server/model/signature.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "core/status.h"
#include "core/text/text.h"

namespace opserve {
namespace {

std::string DeclaredNames(std::span<const Tensor> declared) {
  constexpr size_t kLongestList = 1000;
  const auto name_of = [](std::string* out, const Tensor& each) { *out += each.name; };
  return "the graph's inputs are " +
         Printable(absl::StrJoin(declared, ", ", name_of), kLongestList);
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

absl::Status NameByPosition(std::span<const Tensor> declared, std::vector<Tensor>& inputs) {
  const auto is_unnamed = [](const Tensor& input) { return input.name.empty(); };
  if (std::ranges::none_of(inputs, is_unnamed)) return absl::OkStatus();
  if (!std::ranges::all_of(inputs, is_unnamed) || inputs.size() != declared.size()) {
    return InvalidArgument("name all inputs, or give the ", declared.size(),
                           " that the graph declares in their order");
  }
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i].name = declared[i].name;
  return absl::OkStatus();
}

absl::Status Match(const Tensor& declared, Tensor& input) {
  if (!MayFit(input, declared)) {
    return InvalidArgument("input ", Quote(input.name), " is ", TypeAndShape(input),
                           ", but the graph takes ", TypeAndShape(declared));
  }
  if (input.format == Format::kNd) input.format = declared.format;
  if (declared.format == Format::kNd || input.format == declared.format) return absl::OkStatus();
  return InvalidArgument("input ", Quote(input.name),
                         " has another format than the graph declares");
}

// Takes over what the declaration knows and a description leaves open.
void Narrow(const Tensor& declared, Tensor& input) {
  if (HasUnknownRank(input.shape)) {
    input.shape = declared.shape;
    input.ranges = declared.ranges;
  }
  for (size_t axis = 0; !HasUnknownRank(declared.shape) && axis < input.shape.size(); ++axis) {
    if (input.shape[axis] == kUnknownDim) input.shape[axis] = declared.shape[axis];
  }
}

}  // namespace

std::string DisagreementOn(const NamedDims& dims, std::span<const Tensor> inputs) {
  for (const auto& [name, axes] : dims) {
    const Tensor& first = inputs[axes.front().first];
    const int64_t size = first.shape[axes.front().second];
    for (const auto& [input, axis] : axes) {
      if (inputs[input].shape[axis] == size) continue;
      return Cat("the dim ", Quote(name), " is ", size, " in input ", Quote(first.name), ", but ",
                 inputs[input].shape[axis], " in ", Quote(inputs[input].name));
    }
  }
  return "";
}

absl::Status CheckDeclarations(std::span<const Tensor> declared) {
  absl::flat_hash_set<absl::string_view> names;
  for (const Tensor& input : declared) {
    const absl::Status status = CheckPartialTensor(input);
    if (!status.ok()) return WithContext(Cat("declared input ", Quote(input.name)), status);
    if (!names.insert(input.name).second) {
      return InvalidArgument("input ", Quote(input.name), " is declared twice");
    }
  }
  return absl::OkStatus();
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

absl::StatusOr<std::vector<Tensor>> BindInputs(std::span<const Tensor> declared,
                                               std::vector<Tensor> inputs, InputValues values) {
  OPSERVE_RETURN_IF_ERROR(NameByPosition(declared, inputs));
  for (Tensor& input : inputs) OPSERVE_RETURN_IF_ERROR(CheckSource("input", values, input));
  if (declared.empty()) return inputs;

  absl::flat_hash_map<absl::string_view, size_t> places;
  for (size_t i = 0; i < declared.size(); ++i) places.emplace(declared[i].name, i);
  std::vector<Tensor> ordered(declared.size());
  for (Tensor& input : inputs) {
    const auto place = places.find(input.name);
    if (place == places.end()) {
      return InvalidArgument("unknown input ", Quote(input.name), "; ", DeclaredNames(declared));
    }
    if (!ordered[place->second].name.empty()) {
      return InvalidArgument("input ", Quote(input.name), " is given twice");
    }
    OPSERVE_RETURN_IF_ERROR(Match(declared[place->second], input));
    Narrow(declared[place->second], input);
    ordered[place->second] = std::move(input);
  }
  for (size_t i = 0; i < declared.size(); ++i) {
    if (!ordered[i].name.empty()) continue;
    if (values == InputValues::kRequired) {
      return InvalidArgument("input ", Quote(declared[i].name), " is missing; ",
                             DeclaredNames(declared));
    }
    ordered[i] = declared[i];
  }
  return ordered;
}

}  // namespace opserve

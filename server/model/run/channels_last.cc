#include "server/model/run/channels_last.h"

#include "server/model/ir/formulas.h"
#include "server/model/ir/operands.h"

namespace opserve {
namespace {

// The port that names axes. Null if there is none, or if the axes that are left change places.
const char* AxesPortOf(const ir::Node& node) {
  if (node.IsBuiltIn("ConcatV2")) return "concat_dim";
  if (node.IsAmong({"Split", "SplitV"})) return "split_dim";
  const bool keeps_axes =
      node.IsBuiltIn("StridedSliceV2") || (node.IsAmong({"ReduceMax", "ReduceMean", "ReduceSum"}) &&
                                           ir::AttrOf<bool>(node, "keep_dims") == true);
  return keeps_axes ? "axes" : nullptr;
}

}  // namespace

std::optional<Layout> LayoutOfTransposed(DimsView shape, Layout layout, const Tensor& order) {
  const std::optional<std::vector<int64_t>> axes = ir::IntegersOf(order);
  if (!axes) return std::nullopt;
  const auto without_ones = [&](Dims some) {
    some.erase(
        std::remove_if(some.begin(), some.end(), [&](int64_t axis) { return shape[axis] == 1; }),
        some.end());
    return some;
  };
  for (const Layout result : {Layout::kPlain, Layout::kChannelsLast}) {
    Dims in_memory = OrderOf(result, shape.size());
    for (int64_t& axis : in_memory) axis = ((*axes)[axis] + std::ssize(shape)) % std::ssize(shape);
    if (without_ones(in_memory) == without_ones(OrderOf(layout, shape.size()))) return result;
  }
  return std::nullopt;
}

std::optional<CallInMemory> InMemoryOrder(const ir::Node& node, std::vector<Tensor> inputs) {
  const char* const port = AxesPortOf(node);
  const std::optional<size_t> place = port ? ir::PlaceOf(node, port) : std::nullopt;
  if (!place) return std::nullopt;
  std::optional<std::vector<int64_t>> axes = ir::IntegersOf(inputs[*place]);
  if (!axes) return std::nullopt;
  CallInMemory call = {std::move(inputs), {}, *place};
  Dims order;
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    if (!node.ports[i].starts_with('x')) continue;
    Tensor& image = call.inputs[i];
    if (image.format != Format::kNd) return std::nullopt;
    order = OrderOf(Layout::kChannelsLast, image.shape.size());
    const Dims shape = image.shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) image.shape[axis] = shape[order[axis]];
    image.data = {};
    call.images.push_back(i);
  }
  for (int64_t& axis : *axes) {
    axis = std::ranges::find(order, axis < 0 ? axis + std::ssize(order) : axis) - order.begin();
  }
  Tensor& named = call.inputs[*place];
  named.data = named.dtype == DType::kInt64
                   ? ir::Ints(*axes).data
                   : Buffer::CopyOf(std::vector<int32_t>(axes->begin(), axes->end()).data(),
                                    named.data.size());
  return call;
}

const NodeKernel& LayoutKernel() {
  // Never destroyed, since a call may outlast the program's static objects.
  static const NodeKernel* const kKernel =
      new NodeKernel(*new ir::Node(ir::BuiltInNode("Transpose", {0, 0}, {0}, nullptr)));
  return *kKernel;
}

std::vector<Tensor> InputsForLayout(const Tensor& tensor, Layout to) {
  const Dims& shape = tensor.shape;
  Dims matrices = {shape[0], shape[1], ElementCount(DimsView(shape).subspan(2)).value_or(0)};
  if (to == Layout::kPlain) std::swap(matrices[1], matrices[2]);
  return {{.dtype = tensor.dtype, .shape = matrices}, ir::Ints({0, 2, 1})};
}

}  // namespace opserve

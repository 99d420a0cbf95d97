// Operators that take a window of a tensor, or put a border around it.
#include <algorithm>
#include <bit>
#include <map>
#include <numeric>

#include "proto_registry/ops/shape_rules.h"

namespace ge {

// What a slice takes from one axis of x. Only its size has a meaning unless the dim is known.
struct AxisWindow {
  int64_t start;
  Bounds size;
  int64_t step;
};

// The slicing operators have one kernel, which reads a start, a size and a step for each axis.
static void PassWindowsToKernel(Operator& op, const std::vector<AxisWindow>& windows) {
  Integers values;
  for (const auto& [start, size, step] : windows) {
    values.insert(values.end(), {start, size.min, step});
  }
  op.SetAttr("windows", values);
}

REG_OP(Slice)
    .INPUT(x, TensorType::ALL())
    .INPUT(offsets, TensorType::IndexNumberType())
    .INPUT(size, TensorType::IndexNumberType())
    .OUTPUT(y, TensorType::ALL())
    .OP_END_FACTORY_REG(Slice);

OPSERVE_OP_INFO(Slice)
    .Description(
        "The block of x that starts at offsets and has the shape size.\n"
        "Both have a value for each axis. A negative offset counts from the end, and a size of -1 "
        "takes the rest of its axis. A block that reaches outside x is refused.")
    .Set("subTypeOfInferShape", "2")
    .Set("skimsFirstInput", "True")
    .WritesEveryByte()
    .CostPerElement(1);

IMPLEMT_INFERFUNC(Slice, InferSlice) {
  Input x(op, "x");
  IntegerList offsets;
  IntegerList sizes;
  RETURN_IF_REFUSED(ReadListPerAxis(op, "offsets", x, offsets));
  RETURN_IF_REFUSED(ReadListPerAxis(op, "size", x, sizes));
  if (!x.has_rank) return SetY(op, std::nullopt, x.dtype);

  Dims dims;
  std::vector<AxisWindow> windows;
  for (int64_t axis = 0; axis < x.rank; ++axis) {
    const Bounds dim = x.dims[axis];
    const int64_t offset = offsets.values ? (*offsets.values)[axis] : 0;
    REFUSE_UNLESS(offset >= -dim.max && offset <= dim.max,
                  "offsets[%d] is %d, but %s; use a value in [%d, %d]", axis, offset, x.Describe(),
                  -dim.max, dim.max);
    Bounds rest = offset < 0 ? Exactly(-offset) : *Minus(dim, offset);
    if (!offsets.values || !sizes.values) rest.min = 0;
    const int64_t size = sizes.values ? (*sizes.values)[axis] : kRest;
    REFUSE_UNLESS(size >= kRest && size <= rest.max,
                  "size[%d] is %d, but %s and the offset is %d; use a value in [0, %d], or -1",
                  axis, size, x.Describe(), offset, rest.max);
    dims.push_back(size == kRest ? rest : Exactly(size));
    windows.push_back({offset < 0 ? dim.max + offset : offset, dims.back(), 1});
  }
  PassWindowsToKernel(op, windows);
  return SetY(op, dims, x.dtype, x.format);
}

INFER_FUNC_REG(Slice, InferSlice);

REG_OP(StridedSlice)
    .INPUT(x, TensorType::ALL())
    .INPUT(begin, TensorType::IndexNumberType())
    .INPUT(end, TensorType::IndexNumberType())
    .INPUT(strides, TensorType::IndexNumberType())
    .OUTPUT(y, TensorType::ALL())
    .ATTR(begin_mask, Int, 0)
    .ATTR(end_mask, Int, 0)
    .ATTR(ellipsis_mask, Int, 0)
    .ATTR(new_axis_mask, Int, 0)
    .ATTR(shrink_axis_mask, Int, 0)
    .OP_END_FACTORY_REG(StridedSlice);

OPSERVE_OP_INFO(StridedSlice)
    .Description(
        "x[begin[0]:end[0]:strides[0], ...], as Python slices it.\n"
        "Negative values count from the end, bounds are clamped to the axis, and axes past the "
        "last entry are taken whole. Bit i of a mask applies to entry i. begin_mask and end_mask "
        "leave that bound out. ellipsis_mask makes one entry \"...\"; otherwise new_axis_mask "
        "makes it a new axis of size 1; otherwise shrink_axis_mask makes it the single index "
        "begin[i], which must be in range and have a positive stride. A stride of 0 is refused, as "
        "is a mask bit that has no entry.")
    .Set("subTypeOfInferShape", "2")
    .Set("skimsFirstInput", "True")
    .WritesEveryByte()
    .CostPerElement(1);

// begin:end:step, where a bound may be left out.
struct PythonSlice {
  std::optional<int64_t> begin;
  std::optional<int64_t> end;
  int64_t step = 1;

  AxisWindow Within(int64_t dim) const {
    const bool is_forward = step > 0;
    const int64_t low = is_forward ? 0 : -1;
    const int64_t high = is_forward ? dim : dim - 1;
    const auto clamped = [&](int64_t at) { return std::clamp(at < 0 ? at + dim : at, low, high); };
    const int64_t start = begin ? clamped(*begin) : (is_forward ? low : high);
    const int64_t stop = end ? clamped(*end) : (is_forward ? high : low);
    const int64_t distance = is_forward ? stop - start : start - stop;
    if (distance <= 0) return {0, Exactly(0), 1};
    const int64_t further = (distance - 1) / step;
    return {start, Exactly(1 + (is_forward ? further : -further)), step};
  }

  AxisWindow Within(Bounds dim) const {
    if (dim.IsKnown()) return Within(dim.min);
    // Only a slice such as -3:5 gets shorter as its axis gets longer.
    const bool may_shrink =
        begin && end && (step > 0 ? *begin < 0 && *end >= 0 : *begin >= 0 && *end < 0);
    if (may_shrink) return {0, {0, dim.max}, step};
    Bounds size = {Within(dim.min).size.min, Within(dim.max).size.min};
    const bool keeps_growing =
        dim.max == Bounds::kUnbounded && size.max != Within(dim.max / 2).size.min;
    if (keeps_growing) size.max = Bounds::kUnbounded;
    return {0, size, step};
  }
};

// The entries of a StridedSlice. Of the last three masks, at most one has an entry's bit.
struct SliceEntries {
  static constexpr int64_t kMaxCount = 63;

  IntegerList begins;
  IntegerList ends;
  IntegerList steps;
  Bounds count = {0, kMaxCount};
  uint64_t open_begins = 0;
  uint64_t open_ends = 0;
  uint64_t ellipsis = 0;
  uint64_t new_axes = 0;
  uint64_t indices = 0;

  bool HasValues() const { return begins.values && ends.values && steps.values; }
};

static graphStatus ReadSliceEntries(const Operator& op, SliceEntries& entries) {
  RETURN_IF_REFUSED(ReadList(op, "begin", SliceEntries::kMaxCount, entries.begins));
  RETURN_IF_REFUSED(ReadList(op, "end", SliceEntries::kMaxCount, entries.ends));
  RETURN_IF_REFUSED(ReadList(op, "strides", SliceEntries::kMaxCount, entries.steps));
  for (const IntegerList* list : {&entries.begins, &entries.ends, &entries.steps}) {
    REFUSE_UNLESS(Unify(entries.count, list->length),
                  "begin, end and strides have the lengths %s; give all the same length",
                  DimsToString({entries.begins.length, entries.ends.length, entries.steps.length}));
  }
  for (const auto& [name, mask] :
       {std::pair("begin_mask", &entries.open_begins), std::pair("end_mask", &entries.open_ends),
        std::pair("ellipsis_mask", &entries.ellipsis),
        std::pair("new_axis_mask", &entries.new_axes),
        std::pair("shrink_axis_mask", &entries.indices)}) {
    int64_t value = 0;
    op.GetAttr(name, value);
    *mask = value;
    REFUSE_UNLESS(*mask >> entries.count.max == 0,
                  "attribute \"%s\" is %d, but begin has length %d; use a value in [0, %d]", name,
                  value, entries.count.max, (uint64_t{1} << entries.count.max) - 1);
  }
  REFUSE_UNLESS(std::popcount(entries.ellipsis) <= 1,
                "attribute \"ellipsis_mask\" is %d; set at most one bit", entries.ellipsis);
  entries.new_axes &= ~entries.ellipsis;
  entries.indices &= ~(entries.ellipsis | entries.new_axes);
  for (int64_t i = 0; entries.steps.values && i < std::ssize(*entries.steps.values); ++i) {
    const uint64_t bit = uint64_t{1} << i;
    if (((entries.ellipsis | entries.new_axes) & bit) != 0) continue;
    const int64_t step = (*entries.steps.values)[i];
    REFUSE_UNLESS(step != 0, "strides[%d] is 0; use a positive or a negative stride", i);
    REFUSE_UNLESS(step > 0 || (entries.indices & bit) == 0,
                  "strides[%d] is %d, but \"shrink_axis_mask\" makes it an index; use 1", i, step);
  }
  return GRAPH_SUCCESS;
}

// What entry `i`, a slice or an index, takes from `axis` of x.
static graphStatus ResolveSliceEntry(const SliceEntries& entries, int64_t i, const Input& x,
                                     size_t axis, AxisWindow& window) {
  const Bounds dim = x.dims[axis];
  window = {0, {0, dim.max}, 1};
  if (!entries.HasValues()) return GRAPH_SUCCESS;
  const uint64_t bit = uint64_t{1} << i;
  const int64_t begin = (*entries.begins.values)[i];
  const int64_t step = (*entries.steps.values)[i];
  if ((entries.indices & bit) != 0) {
    REFUSE_UNLESS(begin >= -dim.max && begin < dim.max,
                  "begin[%d] is %d, but %s; use an index within axis %d", i, begin, x.Describe(),
                  axis);
    window = {begin < 0 ? begin + dim.max : begin, Exactly(1), 1};
    return GRAPH_SUCCESS;
  }
  PythonSlice slice = {begin, (*entries.ends.values)[i], step};
  if ((entries.open_begins & bit) != 0) slice.begin.reset();
  if ((entries.open_ends & bit) != 0) slice.end.reset();
  window = slice.Within(dim);
  return GRAPH_SUCCESS;
}

IMPLEMT_INFERFUNC(StridedSlice, InferStridedSlice) {
  const Input x(op, "x");
  SliceEntries entries;
  RETURN_IF_REFUSED(ReadSliceEntries(op, entries));
  if (!x.has_rank || !entries.count.IsKnown()) return SetY(op, std::nullopt, x.dtype);
  const int64_t count = entries.count.min;
  const int64_t sliced_axes = count - std::popcount(entries.ellipsis | entries.new_axes);
  REFUSE_UNLESS(sliced_axes <= x.rank, "begin slices %d axes, but %s; slice at most %d",
                sliced_axes, x.Describe(), x.rank);

  Dims dims;
  std::vector<AxisWindow> windows;
  const auto take_whole_axes = [&](int64_t axes) {
    for (; axes > 0; --axes) {
      dims.push_back(x.dims[windows.size()]);
      windows.push_back({0, dims.back(), 1});
    }
  };
  for (int64_t i = 0; i < count; ++i) {
    const uint64_t bit = uint64_t{1} << i;
    if ((entries.ellipsis & bit) != 0) {
      take_whole_axes(x.rank - sliced_axes);
    } else if ((entries.new_axes & bit) != 0) {
      dims.push_back(Exactly(1));
    } else {
      AxisWindow window = {};
      RETURN_IF_REFUSED(ResolveSliceEntry(entries, i, x, windows.size(), window));
      windows.push_back(window);
      if ((entries.indices & bit) == 0) dims.push_back(window.size);
    }
  }
  take_whole_axes(x.rank - std::ssize(windows));
  PassWindowsToKernel(op, windows);
  return SetY(op, dims, x.dtype, (entries.new_axes | entries.indices) == 0 ? x.format : FORMAT_ND);
}

INFER_FUNC_REG(StridedSlice, InferStridedSlice);

REG_OP(StridedSliceV2)
    .INPUT(x, TensorType::ALL())
    .INPUT(begin, TensorType::IndexNumberType())
    .INPUT(end, TensorType::IndexNumberType())
    .OPTIONAL_INPUT(axes, TensorType::IndexNumberType())
    .OPTIONAL_INPUT(strides, TensorType::IndexNumberType())
    .OUTPUT(y, TensorType::ALL())
    .OP_END_FACTORY_REG(StridedSliceV2);

OPSERVE_OP_INFO(StridedSliceV2)
    .Description(
        "x[begin[i]:end[i]:strides[i]] along each axis axes[i], as Python slices it.\n"
        "Negative values count from the end, and bounds are clamped to the axis. axes are "
        "distinct, and default to the first ones; strides default to 1, and none is 0.")
    .Set("subTypeOfInferShape", "2")
    .Set("skimsFirstInput", "True")
    .WritesEveryByte()
    .CostPerElement(2);

IMPLEMT_INFERFUNC(StridedSliceV2, InferStridedSliceV2) {
  const Input x(op, "x");
  Bounds count = {0, kMaxRank};
  std::map<std::string, IntegerList> lists;
  for (const char* port : {"begin", "end", "axes", "strides"}) {
    if (Input(op, port).dtype == DT_UNDEFINED) continue;
    RETURN_IF_REFUSED(ReadList(op, port, kMaxRank, lists[port]));
    REFUSE_UNLESS(Unify(count, lists[port].length),
                  "%s, but %s; give all the lists the same length", Input(op, port).Describe(),
                  Input(op, "begin").Describe());
  }
  if (!x.has_rank) return SetY(op, std::nullopt, x.dtype);
  if (count.IsKnown()) {
    Integers first_axes(count.min);
    std::iota(first_axes.begin(), first_axes.end(), 0);
    lists.try_emplace("axes", IntegerList{count, first_axes});
    lists.try_emplace("strides", IntegerList{count, Integers(count.min, 1)});
  }

  std::vector<AxisWindow> windows;
  std::optional<Integers>& axes = lists["axes"].values;
  for (const Bounds dim : x.dims) windows.push_back({0, axes ? dim : Bounds{0, dim.max}, 1});
  if (axes) RETURN_IF_REFUSED(ResolveAxes("axes", "x", x.rank, *axes));
  const std::optional<Integers>& begins = lists["begin"].values;
  const std::optional<Integers>& ends = lists["end"].values;
  const std::optional<Integers>& steps = lists["strides"].values;
  for (size_t i = 0; axes && i < axes->size(); ++i) {
    REFUSE_UNLESS(!steps || (*steps)[i] != 0,
                  "strides[%d] is 0; use a positive or a negative stride", i);
    AxisWindow& window = windows[(*axes)[i]];
    window = begins && ends && steps
                 ? PythonSlice{(*begins)[i], (*ends)[i], (*steps)[i]}.Within(window.size)
                 : AxisWindow{0, {0, window.size.max}, 1};
  }
  PassWindowsToKernel(op, windows);
  Dims dims;
  for (const AxisWindow& window : windows) dims.push_back(window.size);
  return SetY(op, dims, x.dtype, x.format);
}

INFER_FUNC_REG(StridedSliceV2, InferStridedSliceV2);

REG_OP(PadV3)
    .INPUT(x, TensorType::ALL())
    .INPUT(paddings, TensorType::IndexNumberType())
    .OPTIONAL_INPUT(constant_values, TensorType::ALL())
    .OUTPUT(y, TensorType::ALL())
    .ATTR(mode, String, "constant")
    .ATTR(paddings_contiguous, Bool, true)
    .OP_END_FACTORY_REG(PadV3);

OPSERVE_OP_INFO(PadV3)
    .Description(
        "x with a border before and after each axis.\n"
        "paddings has two counts for every axis, first axis first: before0, after0, before1... (or "
        "a [rank, 2] matrix); if paddings_contiguous is false, all the befores and then all the "
        "afters (or [2, rank]). A negative count crops, and cropping comes before padding. Mode "
        "\"constant\" pads with the one element of constant_values, or with 0; \"edge\" repeats "
        "the outermost element; \"reflect\" mirrors about it, so a count must be less than the "
        "axis's size. Those two refuse constant_values.")
    .Set("subTypeOfInferShape", "2")
    .WritesEveryByte()
    .CostPerElement(1);

static graphStatus VerifyPadV3(const op::PadV3& op) {
  const std::string mode = op.get_attr_mode();
  REFUSE_UNLESS(mode == "constant" || mode == "reflect" || mode == "edge",
                "attribute \"mode\" is \"%s\"; use \"constant\", \"reflect\" or \"edge\"",
                mode.substr(0, 40));
  const Input constant(op, "constant_values");
  if (constant.dtype == DT_UNDEFINED) return GRAPH_SUCCESS;
  REFUSE_UNLESS(mode == "constant",
                "constant_values is given, but \"mode\" is \"%s\"; leave it out", mode);
  RETURN_IF_REFUSED(CheckOneElement(op, constant.name));
  return CheckSameDType(Input(op, "x"), constant);
}

// The number of axes that paddings has counts for.
static graphStatus CountPaddedAxes(const op::PadV3& op, const Input& x, Bounds& rank) {
  const Input paddings(op, "paddings");
  const bool is_contiguous = op.get_attr_paddings_contiguous();
  const std::optional<Bounds> pairs = Divided(ElementCountBounds(op.get_input_desc_paddings()), 2);
  const bool holds_pairs =
      paddings.rank < 2 || (paddings.rank == 2 && paddings.dims[is_contiguous ? 1 : 0].Contains(2));
  rank = x.has_rank ? Exactly(x.rank) : Bounds{0, kMaxRank};
  REFUSE_UNLESS(holds_pairs && pairs && Unify(rank, *pairs),
                "%s, but %s; give two counts for each axis, as a vector or as %s",
                paddings.Describe(), x.Describe(), is_contiguous ? "[rank,2]" : "[2,rank]");
  return GRAPH_SUCCESS;
}

static graphStatus PadDim(const std::string& mode, const Input& x, int64_t axis, int64_t before,
                          int64_t after, Bounds& padded) {
  std::optional<Bounds> dim = x.has_rank ? x.dims[axis] : Bounds();
  for (const int64_t count : {before, after}) {
    if (count < 0) dim = count == INT64_MIN ? std::nullopt : Minus(*dim, -count);
    REFUSE_UNLESS(dim, "paddings are %d and %d for axis %d, but %s; crop no more than there is",
                  before, after, axis, x.Describe());
  }
  const int64_t widest = std::max(before, after);
  if (widest > 0 && mode != "constant") {
    const bool is_cropped = std::min(before, after) < 0;
    const std::string after_crop =
        is_cropped ? " and the crop leaves " + std::to_string(dim->max) : "";
    REFUSE_UNLESS(dim->max > 0,
                  "paddings are %d and %d for axis %d, which has no element to repeat%s; use mode "
                  "\"constant\"",
                  before, after, axis, is_cropped ? " after the crop" : "");
    REFUSE_UNLESS(mode == "edge" || widest < dim->max,
                  "paddings are %d and %d for axis %d, but %s%s; reflect at most %d", before, after,
                  axis, x.Describe(), after_crop, dim->max - 1);
  }
  for (const int64_t count : {before, after}) {
    if (count > 0) dim = Plus(*dim, Exactly(count));
    REFUSE_UNLESS(dim, "paddings are %d and %d for axis %d, which overflows 64 bits; pad less",
                  before, after, axis);
  }
  padded = *dim;
  return GRAPH_SUCCESS;
}

IMPLEMT_INFERFUNC(PadV3, InferPadV3) {
  const Input x(op, "x");
  Bounds rank;
  RETURN_IF_REFUSED(CountPaddedAxes(op, x, rank));
  const std::optional<Integers> counts = ReadIntegers(op, "paddings");
  if (!rank.IsKnown()) return SetY(op, std::nullopt, x.dtype);
  const bool is_contiguous = op.get_attr_paddings_contiguous();
  const std::string mode = op.get_attr_mode();
  Dims dims(rank.min);
  for (int64_t axis = 0; counts && axis < rank.min; ++axis) {
    const int64_t before = (*counts)[is_contiguous ? 2 * axis : axis];
    const int64_t after = (*counts)[is_contiguous ? 2 * axis + 1 : rank.min + axis];
    RETURN_IF_REFUSED(PadDim(mode, x, axis, before, after, dims[axis]));
  }
  return SetY(op, dims, x.dtype, x.format);
}

VERIFY_FUNC_REG(PadV3, VerifyPadV3);
INFER_FUNC_REG(PadV3, InferPadV3);

}  // namespace ge

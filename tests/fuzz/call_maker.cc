#include "tests/fuzz/call_maker.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <utility>

#include "core/element.h"
#include "core/limits.h"
#include "core/status.h"

namespace opserve::fuzz {
namespace {

// Enough for a kernel to cut its work into blocks.
constexpr size_t kMostTensorBytes = size_t{1} << 20;

using Int64 = std::numeric_limits<int64_t>;
using Double = std::numeric_limits<double>;
using Float = std::numeric_limits<float>;

constexpr int64_t kEdgeIntegers[] = {-129,
                                     127,
                                     255,
                                     32767,
                                     65536,
                                     INT32_MIN,
                                     INT32_MAX,
                                     1LL << 31U,
                                     1LL << 32U,
                                     1LL << 62U,
                                     Int64::min() + 1,
                                     Int64::min(),
                                     Int64::max()};
constexpr double kEdgeReals[] = {-0.0,
                                 0.5,
                                 65504,
                                 Float::denorm_min(),
                                 Float::max(),
                                 Double::denorm_min(),
                                 Double::lowest(),
                                 Double::infinity(),
                                 -Double::infinity(),
                                 Double::quiet_NaN()};
// Around the widths of vectors and the sizes of blocks.
constexpr int64_t kEdgeDims[] = {0, 7, 8, 9, 15, 16, 17, 31, 33, 64, 65, 257, 1025, 4097, 70001};

class CallMaker {
 public:
  explicit CallMaker(Choices& choices)
      : choices_(choices), usual_shape_(AnyShape()), dtype_choice_(choices.Below(256)) {}

  OpCall Make(const Prototype& prototype) {
    OpCall call{prototype.op_type};
    for (const Port& port : prototype.inputs) AddInputs(port, call.inputs);
    if (choices_.OneIn(8)) {
      for (Tensor& input : call.inputs) input.name.clear();
    }
    for (const AttrSpec& spec : prototype.attrs) {
      const bool is_given = spec.default_value ? choices_.OneIn(2) : !choices_.OneIn(16);
      if (is_given) call.attrs.emplace(spec.name, AttrFor(spec));
    }
    if (choices_.OneIn(8)) {
      for (const Port& port : prototype.outputs) DeclareOutputs(port, call.outputs);
    }
    return call;
  }

 private:
  template <typename Make>
  auto ListOf(Make make) {
    std::vector<decltype(make())> list(choices_.Pick({1, 2, 0, 3, 4, 8}));
    std::generate(list.begin(), list.end(), make);
    return list;
  }

  // Mostly fit to be an axis, an index or a dim.
  int64_t Integer() {
    if (!choices_.OneIn(8)) return choices_.Pick({0, 1, -1, 2, -2, 3, -3, 4, 6, 8});
    if (choices_.OneIn(4)) return static_cast<int64_t>(choices_.Bytes(8));
    return choices_.Pick(kEdgeIntegers);
  }

  double Real() {
    if (choices_.OneIn(4)) return choices_.Pick(kEdgeReals);
    return static_cast<double>(choices_.Between(-64, 64)) / 16;
  }

  float AnyFloat() {
    if (choices_.OneIn(4)) return std::bit_cast<float>(static_cast<uint32_t>(choices_.Bytes(4)));
    return choices_.Pick({0.0F, 1.0F, -1.0F, 1e-5F, Float::infinity(), Float::quiet_NaN()});
  }

  std::string Text() {
    std::string text(choices_.Below(12), '\0');
    std::ranges::generate(text, [&] { return static_cast<char>(choices_.Bytes(1)); });
    return text;
  }

  DType AnyDType() { return choices_.Pick(DTypeSet::All().ToVector()); }

  // Ports that allow the same dtypes mostly get the same one.
  DType DTypeFor(const Port& port) {
    const std::vector<DType> allowed = port.dtypes.ToVector();
    if (allowed.empty() || choices_.OneIn(32)) return AnyDType();
    return choices_.OneIn(16) ? choices_.Pick(allowed) : allowed[dtype_choice_ % allowed.size()];
  }

  int64_t Dim() {
    if (!choices_.OneIn(4)) return choices_.Between(1, 4);
    return choices_.OneIn(8) ? choices_.Pick(kEdgeIntegers) : choices_.Pick(kEdgeDims);
  }

  Dims AnyShape() {
    const size_t rank = choices_.Below(5);
    Dims shape;
    while (shape.size() < rank) {
      shape.push_back(!shape.empty() && choices_.OneIn(3) ? shape.back() : Dim());
    }
    if (choices_.OneIn(16)) shape.insert(shape.begin(), choices_.Below(limits::kMaxRank + 1), 1);
    // An empty tensor needs no data, however huge its other dims are.
    if (choices_.OneIn(16)) shape.insert(shape.begin() + choices_.Below(shape.size() + 1), 0);
    return shape;
  }

  Dims BroadcastableShape() {
    const size_t dropped = choices_.Below(usual_shape_.size() + 1);
    Dims shape(usual_shape_.begin() + dropped, usual_shape_.end());
    for (int64_t& dim : shape) {
      if (choices_.OneIn(3)) dim = dim == 1 ? Dim() : 1;
    }
    return shape;
  }

  Dims RelatedShape() {
    switch (choices_.Below(8)) {
      case 4:
      case 5:
        return BroadcastableShape();
      case 6:
        return {choices_.Between(0, 4)};  // As for a list of axes or dims.
      case 7:
        return AnyShape();
      default:
        return usual_shape_;
    }
  }

  void FillElement(DType dtype, std::byte* target) {
    const DTypeKind kind = KindOf(dtype);
    const bool is_real = kind == DTypeKind::kFloat || kind == DTypeKind::kComplex;
    const Element value = is_real ? Element(Real()) : Element(Integer());
    if (!choices_.OneIn(16) && StoreElement(value, dtype, target).ok()) return;
    std::generate_n(target, SizeOf(dtype),
                    [&] { return static_cast<std::byte>(choices_.Bytes(1)); });
  }

  // A few chosen elements, repeated.
  Buffer Values(DType dtype, size_t bytes) {
    Buffer data = HeapAllocator().Allocate(bytes).value();
    const size_t width = SizeOf(dtype);
    const size_t chosen = std::min(bytes, width * choices_.Pick({5, 1, 2, 17, 67}));
    for (size_t at = 0; at < chosen; at += width) FillElement(dtype, data.data() + at);
    for (size_t done = chosen; done < bytes; done *= 2) {
      std::memcpy(data.data() + done, data.data(), std::min(done, bytes - done));
    }
    return data;
  }

  // A shape that is impossible or too large gets one element, for the engine to refuse.
  Tensor TensorOf(DType dtype) {
    Dims shape = RelatedShape();
    const absl::StatusOr<size_t> bytes = ByteSize(dtype, shape);
    Buffer data = Values(dtype, bytes.ok() && *bytes <= kMostTensorBytes ? *bytes : SizeOf(dtype));
    const Format format = choices_.Pick({Format::kNd, Format::kNchw, Format::kNhwc});
    return {.dtype = dtype, .shape = std::move(shape), .data = std::move(data), .format = format};
  }

  // For an input that states a shape, which random values would hardly ever do.
  Tensor UsualDimsAsValues() {
    std::vector<int64_t> dims(usual_shape_.rbegin(), usual_shape_.rend());
    if (choices_.OneIn(2)) std::ranges::reverse(dims);
    for (int64_t& dim : dims) {
      if (choices_.OneIn(4)) dim = choices_.OneIn(2) ? Integer() : kUnknownDim;
    }
    return {.dtype = DType::kInt64, .shape = {std::ssize(dims)}, .data = Buffer::Of(dims)};
  }

  Tensor InputFor(const Port& port) {
    const bool is_for_indices = port.dtypes == DTypeSet{DType::kInt32, DType::kInt64};
    return is_for_indices && choices_.OneIn(2) ? UsualDimsAsValues() : TensorOf(DTypeFor(port));
  }

  size_t CountFor(const Port& port) {
    if (port.kind == PortKind::kDynamic) return choices_.Pick({2, 1, 3, 0, 9});
    return choices_.OneIn(port.kind == PortKind::kOptional ? 2 : 128) ? 0 : 1;
  }

  void AddInputs(const Port& port, std::vector<Tensor>& inputs) {
    for (size_t i = 0, count = CountFor(port); i < count; ++i) {
      inputs.push_back(InputFor(port));
      inputs.back().name = port.kind == PortKind::kDynamic ? Cat(port.name, i) : port.name;
    }
  }

  void DeclareOutputs(const Port& port, std::vector<Tensor>& outputs) {
    for (size_t count = CountFor(port); count > 0; --count) {
      Tensor& output = outputs.emplace_back();
      if (choices_.OneIn(2)) continue;  // Only counted.
      output.dtype = DTypeFor(port);
      output.shape = RelatedShape();
    }
  }

  Attr AttrFor(const AttrSpec& spec) {
    constexpr size_t kTypeCount = std::variant_size_v<Attr>;
    return AttrOf(choices_.OneIn(32) ? static_cast<AttrType>(choices_.Below(kTypeCount))
                                     : spec.type);
  }

  Attr AttrOf(AttrType type) {
    const auto integers = [&] { return ListOf([&] { return Integer(); }); };
    switch (type) {
      case AttrType::kInt:
        return Integer();
      case AttrType::kFloat:
        return AnyFloat();
      case AttrType::kBool:
        return choices_.OneIn(2);
      case AttrType::kString:
        return Text();
      case AttrType::kType:
        return AnyDType();
      case AttrType::kTensor:
        return TensorOf(AnyDType());
      case AttrType::kListInt:
        return integers();
      case AttrType::kListFloat:
        return ListOf([&] { return AnyFloat(); });
      case AttrType::kListBool:
        return ListOf([&] { return choices_.OneIn(2); });
      case AttrType::kListString:
        return ListOf([&] { return Text(); });
      case AttrType::kListType:
        return ListOf([&] { return AnyDType(); });
      case AttrType::kListTensor:
        return ListOf([&] { return TensorOf(AnyDType()); });
      case AttrType::kListListInt:
        return ListOf(integers);
    }
    return {};
  }

  Choices& choices_;
  // Shared by the inputs, since most operators want them to agree.
  const Dims usual_shape_;
  const size_t dtype_choice_;
};

}  // namespace

OpCall MakeCall(const Prototype& prototype, Choices& choices) {
  return CallMaker(choices).Make(prototype);
}

}  // namespace opserve::fuzz

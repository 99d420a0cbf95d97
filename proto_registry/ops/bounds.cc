#include "proto_registry/ops/bounds.h"

#include <algorithm>
#include <utility>

#include "core/dtype.h"
#include "core/shape.h"

namespace ge {
namespace {

// The operator API's form of Bounds.
using Range = std::pair<int64_t, int64_t>;

Range ToRange(Bounds bounds) {
  return {bounds.min, bounds.max == Bounds::kUnbounded ? UNKNOWN_DIM : bounds.max};
}

Bounds ToBounds(Range range) {
  return {range.first, range.second == UNKNOWN_DIM ? Bounds::kUnbounded : range.second};
}

int64_t SaturatingProduct(int64_t a, int64_t b) {
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? Bounds::kUnbounded : product;
}

std::string DimToString(Bounds dim) {
  if (dim.IsKnown()) return std::to_string(dim.min);
  if (dim.max == Bounds::kUnbounded) return dim.min == 0 ? "?" : std::to_string(dim.min) + "..";
  return std::to_string(dim.min) + ".." + std::to_string(dim.max);
}

// An empty tensor may have a dim of exactly kUnbounded.
bool HasNoBound(Bounds dim) { return dim.max == Bounds::kUnbounded && !dim.IsKnown(); }

}  // namespace

std::optional<Bounds> Plus(Bounds dim, Bounds more) {
  if (__builtin_add_overflow(dim.min, more.min, &dim.min)) return std::nullopt;
  if (__builtin_add_overflow(dim.max, more.max, &dim.max)) dim.max = Bounds::kUnbounded;
  return dim;
}

std::optional<Bounds> Minus(Bounds dim, int64_t less) {
  if (dim.max < less) return std::nullopt;
  return Bounds{dim.min > less ? dim.min - less : 0, HasNoBound(dim) ? dim.max : dim.max - less};
}

std::optional<Bounds> Times(Bounds dim, int64_t factor) {
  if (__builtin_mul_overflow(dim.min, factor, &dim.min)) return std::nullopt;
  if (__builtin_mul_overflow(dim.max, factor, &dim.max)) dim.max = Bounds::kUnbounded;
  return dim;
}

std::optional<Bounds> Divided(Bounds dim, int64_t divisor) {
  const Bounds quotient = {dim.min / divisor + (dim.min % divisor == 0 ? 0 : 1),
                           HasNoBound(dim) ? dim.max : dim.max / divisor};
  if (quotient.min > quotient.max) return std::nullopt;
  return quotient;
}

std::optional<Bounds> Intersect(Bounds a, Bounds b) {
  const Bounds both = {std::max(a.min, b.min), std::min(a.max, b.max)};
  if (both.min > both.max) return std::nullopt;
  return both;
}

bool Unify(Bounds& dim, Bounds other) {
  const std::optional<Bounds> both = Intersect(dim, other);
  if (both) dim = *both;
  return both.has_value();
}

bool Unify(Dims& dims, const Dims& other) {
  if (dims.size() != other.size()) return false;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (!Unify(dims[axis], other[axis])) return false;
  }
  return true;
}

bool HasUnknownRank(const TensorDesc& desc) { return desc.GetShape().GetDims() == UNKNOWN_RANK; }

Dims DimBounds(const TensorDesc& desc) {
  std::vector<Range> ranges;
  desc.GetShapeRange(ranges);
  const std::vector<int64_t> dims = desc.GetShape().GetDims();
  Dims bounds(dims.size());
  for (size_t i = 0; i < dims.size(); ++i) {
    if (dims[i] != UNKNOWN_DIM) {
      bounds[i] = {dims[i], dims[i]};
    } else if (i < ranges.size()) {
      bounds[i] = ToBounds(ranges[i]);
    }
  }
  return bounds;
}

Bounds ElementCountBounds(const TensorDesc& desc) {
  if (HasUnknownRank(desc)) return {};
  Bounds count = {1, 1};
  for (const Bounds dim : DimBounds(desc)) {
    count = {SaturatingProduct(count.min, dim.min), SaturatingProduct(count.max, dim.max)};
  }
  return count;
}

TensorDesc DescWithin(const Dims& dims, DataType dtype) {
  std::vector<int64_t> shape;
  std::vector<Range> ranges;
  bool ranges_say_more = false;
  for (const Bounds dim : dims) {
    shape.push_back(dim.IsKnown() ? dim.min : UNKNOWN_DIM);
    ranges.push_back(ToRange(dim));
    ranges_say_more |= !dim.IsKnown() && ranges.back() != ToRange({});
  }
  TensorDesc desc(Shape(shape), FORMAT_ND, dtype);
  if (ranges_say_more) desc.SetShapeRange(ranges);
  return desc;
}

TensorDesc DescOfUnknownRank(DataType dtype) {
  return TensorDesc(Shape(UNKNOWN_RANK), FORMAT_ND, dtype);
}

TensorDesc DescOf(const std::optional<Dims>& dims, DataType dtype) {
  return dims ? DescWithin(*dims, dtype) : DescOfUnknownRank(dtype);
}

TensorDesc DescOfDynamicVector(Bounds length, DataType dtype) {
  TensorDesc desc(Shape(UNKNOWN_SHAPE), FORMAT_ND, dtype);
  desc.SetShapeRange({ToRange(length)});
  return desc;
}

std::string ToString(DataType dtype) {
  return opserve::DTypeName(static_cast<opserve::DType>(dtype));
}

std::string ToString(const std::vector<int64_t>& values) { return opserve::ShapeToString(values); }

std::string ShapeToString(const TensorDesc& desc) {
  if (HasUnknownRank(desc)) return "[...]";
  std::string text;
  for (const Bounds dim : DimBounds(desc)) text += (text.empty() ? "" : ",") + DimToString(dim);
  return "[" + text + "]";
}

std::string DimsToString(const Dims& dims) { return ShapeToString(DescWithin(dims, DT_FLOAT)); }

}  // namespace ge

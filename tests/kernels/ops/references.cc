#include "tests/kernels/ops/references.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <span>
#include <utility>

namespace opserve::testing {
namespace {

template <typename T>
T AttrOr(const OpCall& call, const char* name, const T& fallback) {
  const auto attr = call.attrs.find(name);
  return attr == call.attrs.end() ? fallback : std::get<T>(attr->second);
}

// A narrow float's error is all in its one rounding, but for a trace of float's.
double BoundFor(DType dtype, double wide_ulps) {
  return SizeOf(dtype) == 2 ? 0.5 + wide_ulps / (1 << 13) : wide_ulps;
}

// Where element `index` of shape `to` comes from, in a tensor of shape `from` that broadcasts to
// it.
int64_t SourceIndex(int64_t index, const Dims& from, const Dims& to) {
  int64_t source = 0;
  int64_t stride = 1;
  for (size_t back = 1; back <= from.size(); ++back) {
    const int64_t from_dim = from[from.size() - back];
    const int64_t to_dim = to[to.size() - back];
    if (from_dim != 1) source += index % to_dim * stride;
    index /= to_dim;
    stride *= from_dim;
  }
  return source;
}

template <typename Formula>
Exact Broadcast(const OpCall& call, DType dtype, const Formula& formula) {
  const Exact x1 = ExactOf(call.inputs[0]);
  const Exact x2 = ExactOf(call.inputs[1]);
  Dims shape(std::max(x1.shape.size(), x2.shape.size()), 1);
  for (const Dims& input : {x1.shape, x2.shape}) {
    for (size_t back = 1; back <= input.size(); ++back) {
      if (input[input.size() - back] != 1) shape[shape.size() - back] = input[input.size() - back];
    }
  }
  std::vector<Number> values(ElementCount(shape).value());
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    values[i] = formula(x1.values[SourceIndex(i, x1.shape, shape)],
                        x2.values[SourceIndex(i, x2.shape, shape)]);
  }
  return {dtype, shape, values};
}

Number WrappingSum(DType dtype, Number x1, Number x2) {
  const __int128_t modulus = __int128_t{1} << (8 * SizeOf(dtype));
  const __int128_t lowest = KindOf(dtype) == DTypeKind::kSigned ? -modulus / 2 : 0;
  __int128_t sum = static_cast<__int128_t>(x1.real()) + static_cast<__int128_t>(x2.real());
  if (sum < lowest) sum += modulus;
  if (sum >= lowest + modulus) sum -= modulus;
  return static_cast<long double>(sum);
}

// By Gaussian elimination, which overwrites the matrix.
Number Determinant(std::span<Number> matrix, int64_t order) {
  const auto row = [&](int64_t index) { return matrix.subspan(index * order, order); };
  Number determinant = 1;
  for (int64_t k = 0; k < order; ++k) {
    for (int64_t i = k + 1; i < order; ++i) {
      if (std::norm(row(i)[k]) <= std::norm(row(k)[k])) continue;
      std::ranges::swap_ranges(row(i), row(k));
      determinant = -determinant;
    }
    determinant *= row(k)[k];
    for (int64_t i = k + 1; i < order; ++i) {
      const Number factor = row(i)[k] / row(k)[k];
      for (int64_t j = k; j < order; ++j) row(i)[j] -= factor * row(k)[j];
    }
  }
  return determinant;
}

// Gauss and Jordan's: leaves the solutions beside an identity matrix.
void EliminateAll(std::vector<std::vector<Number>>& rows) {
  for (size_t k = 0; k < rows.size(); ++k) {
    const auto size = [k](const std::vector<Number>& row) { return std::norm(row[k]); };
    std::swap(rows[k], *std::ranges::max_element(std::span(rows).subspan(k), {}, size));
    const Number pivot = rows[k][k];
    for (Number& value : rows[k]) value /= pivot;
    for (size_t i = 0; i < rows.size(); ++i) {
      const Number factor = rows[i][k];
      for (size_t j = k; i != k && j < rows[i].size(); ++j) rows[i][j] -= factor * rows[k][j];
    }
  }
}

Expectation OfOrder(int64_t order, Exact y) {
  long double largest = 0;
  for (const Number& value : y.values) largest = std::max(largest, std::abs(value));
  const double bound = BoundFor(y.dtype, 4 * static_cast<double>(order));
  return {{std::move(y)}, bound, largest};
}

}  // namespace

Expectation ReferenceAcos(const OpCall& call) {
  Exact y = ExactOf(call.inputs[0]);
  for (Number& value : y.values) value = std::acos(value.real());
  return {{y}, BoundFor(y.dtype, 4)};
}

Expectation ReferenceAdd(const OpCall& call) {
  const DType dtype = call.inputs[0].dtype;
  const bool wraps = KindOf(dtype) == DTypeKind::kSigned || KindOf(dtype) == DTypeKind::kUnsigned;
  const auto sum = [&](Number x1, Number x2) {
    return wraps ? WrappingSum(dtype, x1, x2) : x1 + x2;
  };
  return {{Broadcast(call, dtype, sum)}, 0.5};
}

Expectation ReferenceLess(const OpCall& call) {
  const auto less = [](Number x1, Number x2) { return Number(x1.real() < x2.real() ? 1 : 0); };
  return {{Broadcast(call, DType::kBool, less)}};
}

Expectation ReferenceReshape(const OpCall& call) {
  Exact output = ExactOf(call.inputs[0]);
  output.shape.clear();
  int64_t product = 1;
  for (const Number dim : NumbersOf(call.inputs[1])) {
    output.shape.push_back(static_cast<int64_t>(dim.real()));
    product *= output.shape.back();
  }
  if (product < 0) *std::ranges::find(output.shape, -1) = std::ssize(output.values) / -product;
  return {{output}};
}

Expectation ReferenceUnique(const OpCall& call) {
  const Exact x = ExactOf(call.inputs[0]);
  Exact y = {x.dtype, {}, {}};
  Exact idx = {AttrOr(call, "out_idx", DType::kInt32), x.shape, {}};
  std::map<long double, size_t> positions;
  for (const Number value : x.values) {
    size_t position = y.values.size();
    if (!std::isnan(value.real()))
      position = positions.emplace(value.real(), position).first->second;
    if (position == y.values.size()) y.values.push_back(value);
    idx.values.emplace_back(position);
  }
  y.shape = {std::ssize(y.values)};
  return {{y, idx}};
}

Expectation ReferenceSoftmax(const OpCall& call) {
  Exact y = ExactOf(call.inputs[0]);
  if (AttrOr(call, "half_to_float", false)) y.dtype = DType::kFloat;
  Dims groups = y.shape;
  for (const int64_t axis : AttrOr(call, "axes", std::vector<int64_t>{-1})) {
    groups[axis < 0 ? axis + groups.size() : axis] = 1;
  }

  // A long double has the range to do without subtracting the maximum.
  std::vector<long double> sums(ElementCount(groups).value());
  long double largest = 0;
  for (int64_t i = 0; i < std::ssize(y.values); ++i) {
    largest = std::max(largest, std::abs(y.values[i].real()));
    y.values[i] = std::exp(y.values[i].real());
    sums[SourceIndex(i, groups, y.shape)] += y.values[i].real();
  }
  for (int64_t i = 0; i < std::ssize(y.values); ++i) {
    y.values[i] /= sums[SourceIndex(i, groups, y.shape)];
  }
  const auto spread = static_cast<double>(2 * largest);
  return {{y}, BoundFor(y.dtype, 8 + spread)};
}

Expectation ReferenceSolve(const OpCall& call) {
  const Exact x = ExactOf(call.inputs[0]);
  const int64_t order = x.shape.back();
  Exact y = ExactOf(call.inputs.back());
  const int64_t columns = y.shape.back();
  for (int64_t i = 0; call.inputs.size() == 1 && i < std::ssize(y.values); ++i) {
    y.values[i] = i / order % order == i % order ? 1 : 0;
  }
  const bool is_adjoint = std::get<bool>(call.attrs.at("adjoint"));
  for (int64_t first = 0; first * columns < std::ssize(y.values); first += order) {
    std::vector<std::vector<Number>> rows(order);
    for (int64_t i = 0; i < order; ++i) {
      for (int64_t j = 0; j < order; ++j) {
        rows[i].push_back(is_adjoint ? std::conj(x.values[(first + j) * order + i])
                                     : x.values[(first + i) * order + j]);
      }
      std::copy_n(&y.values[(first + i) * columns], columns, std::back_inserter(rows[i]));
    }
    EliminateAll(rows);
    for (int64_t i = 0; i < order; ++i) {
      std::copy_n(&rows[i][order], columns, &y.values[(first + i) * columns]);
    }
  }
  return OfOrder(order, std::move(y));
}

Expectation ReferenceCholesky(const OpCall& call) {
  Exact y = ExactOf(call.inputs[0]);
  const int64_t order = y.shape.back();
  for (int64_t at = 0; at < std::ssize(y.values); ++at) {
    const int64_t i = at / order % order;
    const int64_t j = at % order;
    Number* const row = &y.values[at - j];
    const Number* const pivot_row = row + (j - i) * order;
    for (int64_t k = 0; k < j && j <= i; ++k) row[j] -= row[k] * std::conj(pivot_row[k]);
    row[j] = j > i ? 0 : j == i ? Number(std::sqrt(row[j].real())) : row[j] / pivot_row[j];
  }
  return OfOrder(order, std::move(y));
}

Expectation ReferenceDeterminant(const OpCall& call) {
  Exact x = ExactOf(call.inputs[0]);
  const int64_t order = x.shape.back();
  Exact y = {x.dtype, Dims(x.shape.begin(), x.shape.end() - 2), {}};
  for (int64_t i = 0; i < ElementCount(y.shape).value(); ++i) {
    const int64_t size = order * order;
    y.values.push_back(Determinant(std::span(x.values).subspan(i * size, size), order));
  }
  return {{y}, BoundFor(y.dtype, 4 * static_cast<double>(order))};
}

}  // namespace opserve::testing

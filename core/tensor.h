#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "core/buffer.h"
#include "core/dtype.h"
#include "core/shape.h"

namespace opserve {

// What a tensor's axes mean. Data is row-major whatever the format. The numbers are ge::Format's.
enum class Format : int32_t {
  kNchw = 0,
  kNhwc = 1,
  kNd = 2,
  kNc1hwc0 = 3,
  kFractalZ = 4,
  kChwn = 14,
  kHwcn = 16,
  kNdhwc = 27,
  kFractalNz = 29,
  kNcdhw = 30,
  kDhwcn = 31,
  kNdc1hwc0 = 32,
};

// A dense, row-major, little-endian tensor. Where only shapes matter, `data` is null and `shape`
// may have unknown parts. Copies share the data.
struct Tensor {
  std::string name = {};
  DType dtype = DType::kUndefined;
  Dims shape = {};
  Buffer data = {};
  Format format = Format::kNd;
  // Bounds on a shape with unknown dims: empty, or one for each dim.
  std::vector<DimRange> ranges = {};
};

// "float32[2,3]". An unknown dim shows as its range if it has one: "int64[0..5,?]"; an unknown
// rank as "int64[...]".
std::string TypeAndShape(const Tensor& tensor);

// Fails with InvalidArgument unless the shape is fully known and the data has exactly its length.
absl::Status CheckTensor(const Tensor& tensor);

// As CheckTensor, but a tensor without data may have unknown parts and ranges.
absl::Status CheckPartialTensor(const Tensor& tensor);

}  // namespace opserve

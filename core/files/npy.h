// NumPy's .npy file format.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "core/buffer.h"
#include "core/tensor.h"

namespace opserve {

// Whether `file` starts as a .npy file does.
bool HasNpyMagic(const Buffer& file);

// Reads a whole, untrusted .npy file of version 1, 2 or 3, in either memory order and byte order.
// The tensor shares the bytes of `file` if they are already row-major, little-endian and aligned;
// otherwise it gets a copy from `allocator`. Fails with InvalidArgument, naming the cause.
// NumPy saves bfloat16 as untyped pairs of bytes, which are read only if that dtype is `expected`.
absl::StatusOr<Tensor> ParseNpy(const Buffer& file, Allocator& allocator,
                                std::optional<DType> expected = std::nullopt);

// The bytes that, followed by a tensor's data, make a .npy file. Fails with InvalidArgument for
// bfloat16 and the quantized dtypes, which NumPy does not have.
//
// REQUIRES: `shape` is fully known and within the rank limit.
absl::StatusOr<std::string> NpyHeader(DType dtype, DimsView shape, Format format = Format::kNd);

}  // namespace opserve

// The .safetensors format: the length of a JSON header as 8 bytes, the header, and the tensors'
// data.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/tensor.h"

namespace opserve {

// Fills `target` from that offset of a file.
using FileReader = absl::FunctionRef<absl::Status(size_t offset, const Buffer& target)>;

// Reads the wanted tensors of an untrusted file of `size` bytes, each straight into memory from
// `allocator`. Fails with InvalidArgument, naming the cause.
absl::StatusOr<std::vector<Tensor>> ReadSafetensors(
    size_t size, FileReader read, absl::FunctionRef<bool(const std::string& name)> is_wanted,
    Allocator& allocator);

}  // namespace opserve

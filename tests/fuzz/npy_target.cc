// The .npy reader. It must refuse a file, or give a sound tensor that survives being written out.
#include <algorithm>

#include "core/exec/buffer_pool.h"
#include "core/files/npy.h"
#include "tests/fuzz/target.h"

namespace opserve::fuzz {
namespace {

Buffer FileOf(std::string_view bytes) { return Buffer::CopyOf(bytes.data(), bytes.size()); }

std::string_view DataOf(const Tensor& tensor) {
  return {tensor.data.As<char>().data(), tensor.data.size()};
}

void CheckRoundTrip(const Tensor& tensor) {
  const absl::StatusOr<std::string> header = NpyHeader(tensor.dtype, tensor.shape);
  Require(header.ok(), "what was read cannot be written: ", header.status().ToString());
  const absl::StatusOr<Tensor> again =
      ParseNpy(FileOf(Cat(*header, DataOf(tensor))), HeapAllocator());
  Require(again.ok(), "what was written cannot be read: ", again.status().ToString());
  Require(again->dtype == tensor.dtype && again->shape == tensor.shape &&
              DataOf(*again) == DataOf(tensor),
          TypeAndShape(tensor), " came back changed, as ", TypeAndShape(*again));
}

void Read(const Buffer& file, Allocator& allocator) {
  const absl::StatusOr<Tensor> tensor = ParseNpy(file, allocator);
  if (!tensor.ok()) {
    // A file justifies no more memory than its own size, so the budget is never the cause.
    return Require(absl::IsInvalidArgument(tensor.status()), tensor.status().ToString());
  }
  Require(HasNpyMagic(file), "a file without the magic was read");
  const absl::Status soundness = CheckTensor(*tensor);
  Require(soundness.ok(), soundness.ToString());
  CheckRoundTrip(*tensor);
}

std::string SeedOf(char version, std::string_view dictionary, size_t data_bytes) {
  std::string length(version == 1 ? 2 : 4, '\0');
  length.front() = static_cast<char>(dictionary.size());
  std::string data(data_bytes, '\0');
  std::ranges::generate(data, [next = '\0']() mutable { return ++next; });
  return Cat("\x93NUMPY", std::string{version, '\0'}, length, dictionary, data);
}

}  // namespace

void TestOneInput(std::string_view input) {
  BufferPool memory((2 * input.size()) + (size_t{1} << 20));
  Read(FileOf(input), memory);
  Require(memory.usage().in_use == 0, "reading kept memory");
}

std::vector<std::string> Seeds() {
  std::vector<std::string> seeds = {
      SeedOf(1, "{'descr': '>i4', 'fortran_order': True, 'shape': (2, 3, 2), }\n", 48),
      SeedOf(2, "{'descr': '>c8', 'fortran_order': False, 'shape': (), }\n", 8),
      SeedOf(3, R"({"shape": (0, 4294967296), "fortran_order": True, "descr": "|b1"})", 0),
      SeedOf(1, "{'descr': [('a', '<f4')], 'fortran_order': False, 'shape': (1L,), }\n", 4)};
  for (const DType dtype : DTypeSet::All().ToVector()) {
    if (const absl::StatusOr<std::string> header = NpyHeader(dtype, Dims{2, 3}); header.ok()) {
      seeds.push_back(*header + std::string(6 * SizeOf(dtype), '\1'));
    }
  }
  return seeds;
}

}  // namespace opserve::fuzz

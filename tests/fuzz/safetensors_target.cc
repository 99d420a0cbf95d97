// The .safetensors reader. It must stay within the file, and refuse it or give sound tensors that
// take no more memory than the file does.
#include <cstdint>
#include <cstring>

#include "core/exec/buffer_pool.h"
#include "server/model/import/safetensors.h"
#include "tests/fuzz/target.h"

namespace opserve::fuzz {
namespace {

void ReadAll(std::string_view file, Allocator& allocator) {
  const auto read = [file](size_t offset, const Buffer& target) {
    Require(offset <= file.size() && target.size() <= file.size() - offset, "a read past the end");
    std::memcpy(target.data(), file.data() + offset, target.size());
    return absl::OkStatus();
  };
  const absl::StatusOr<std::vector<Tensor>> tensors = ReadSafetensors(
      file.size(), read, [](const std::string& /*name*/) { return true; }, allocator);
  if (!tensors.ok())
    return Require(absl::IsInvalidArgument(tensors.status()), tensors.status().ToString());
  size_t bytes = 0;
  for (const Tensor& tensor : *tensors) {
    Require(CheckTensor(tensor).ok(), TypeAndShape(tensor), " is not sound");
    bytes += tensor.data.size();
  }
  Require(bytes < file.size(), "the tensors are larger than the file");
}

std::string FileWith(std::string_view header, size_t data_bytes) {
  const uint64_t length = header.size();
  return Cat(std::string_view(reinterpret_cast<const char*>(&length), sizeof(length)), header,
             std::string(data_bytes, '\1'));
}

}  // namespace

void TestOneInput(std::string_view input) {
  BufferPool memory((32 * input.size()) + (size_t{1} << 20));
  ReadAll(input, memory);
  // Few mutations leave the length right, so the rest is also tried with one that is.
  const size_t header_end = input.rfind('}') + 1;
  if (header_end > sizeof(uint64_t)) {
    ReadAll(FileWith(input.substr(sizeof(uint64_t), header_end - sizeof(uint64_t)),
                     input.size() - header_end),
            memory);
  }
  Require(memory.usage().in_use == 0, "reading kept memory");
}

std::vector<std::string> Seeds() {
  return {FileWith("{}", 0),
          FileWith(R"({"w":{"dtype":"F32","shape":[2,3],"data_offsets":[0,24]}}  )", 24),
          FileWith(R"({"__metadata__":{"format":"pt"},"b":{"dtype":"BF16","shape":[],)"
                   R"("data_offsets":[8,10]},"a":{"dtype":"I64","shape":[1],"data_offsets":[0,8]},)"
                   R"("e":{"dtype":"BOOL","shape":[0,4294967296],"data_offsets":[10,10]}})",
                   10),
          FileWith(R"({"q":{"dtype":"F8_E4M3","shape":[4],"data_offsets":[0,4]}})", 4)};
}

}  // namespace opserve::fuzz

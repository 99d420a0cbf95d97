#include "server/model/import/onnx/tensor_reader.h"

#include <array>
#include <cstring>

#include "absl/strings/numbers.h"
#include "core/files/companion_files.h"
#include "core/status.h"
#include "core/text/text.h"
#include "server/model/import/onnx/definitions.h"
#include "server/model/ir/graph.h"

namespace opserve::onnx {
namespace {

struct ExternalPlace {
  std::string location;
  size_t offset = 0;
  std::optional<size_t> length;
};

absl::StatusOr<ExternalPlace> PlaceOf(const onnx_file::Tensor& message) {
  ExternalPlace place;
  for (const onnx_file::Tensor::Entry& entry : message.external_data()) {
    if (entry.key() == "location") place.location = entry.value();
    if (entry.key() != "offset" && entry.key() != "length") continue;
    if (!absl::SimpleAtoi(entry.value(),
                          entry.key() == "offset" ? &place.offset : &place.length.emplace())) {
      return InvalidArgument("its ", entry.key(), " is ", Quote(entry.value()),
                             ", which is no size");
    }
  }
  return place;
}

absl::Status WrongSize(size_t wanted, size_t given) {
  return InvalidArgument("it takes ", wanted, " bytes, but has ", given);
}

}  // namespace

absl::StatusOr<DType> DTypeOfNumber(int64_t number) {
  constexpr std::array kDTypes = {
      DType::kUndefined,  DType::kFloat,   DType::kUint8,  DType::kInt8,      DType::kUint16,
      DType::kInt16,      DType::kInt32,   DType::kInt64,  DType::kUndefined, DType::kBool,
      DType::kFloat16,    DType::kDouble,  DType::kUint32, DType::kUint64,    DType::kComplex64,
      DType::kComplex128, DType::kBfloat16};
  constexpr std::array kLater = {
      "float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "uint4",
      "int4",         "float4e2m1",     "float8e8m0", "uint2",          "int2"};
  constexpr int64_t kString = 8;
  const auto index = static_cast<size_t>(number);
  if (index < kDTypes.size() && kDTypes[index] != DType::kUndefined) return kDTypes[index];
  if (number == kString) return InvalidArgument("strings are not supported");
  if (index - kDTypes.size() < kLater.size()) {
    return InvalidArgument("the dtype ", kLater[index - kDTypes.size()], " is not supported");
  }
  return InvalidArgument("the dtype number ", number, " is not supported");
}

// A pooled buffer is never as small as most constants. The builder counts those.
absl::StatusOr<Buffer> TensorReader::Allocate(size_t bytes) const {
  return (bytes <= ir::kSmallValueBytes ? HeapAllocator() : allocator_).Allocate(bytes);
}

absl::StatusOr<Tensor> TensorReader::Read(const onnx_file::Tensor& message) {
  Tensor tensor = {.name = message.name(), .shape = {message.dims().begin(), message.dims().end()}};
  OPSERVE_ASSIGN_OR_RETURN(tensor.dtype, DTypeOfNumber(message.data_type()));
  OPSERVE_ASSIGN_OR_RETURN(const size_t bytes, ByteSize(tensor.dtype, tensor.shape));
  if (message.data_location() == 1) {
    OPSERVE_ASSIGN_OR_RETURN(const ExternalPlace place, PlaceOf(message));
    if (place.length.value_or(bytes) != bytes) return WrongSize(bytes, *place.length);
    absl::StatusOr<Buffer> data = ReadExternal(place.location, place.offset, bytes);
    if (!data.ok()) return WithContext(Cat("external data ", Quote(place.location)), data.status());
    tensor.data = *std::move(data);
  } else if (const size_t size = payloads_.SizeOf(message.raw_data())) {
    if (size != bytes) return WrongSize(bytes, size);
    OPSERVE_ASSIGN_OR_RETURN(tensor.data, Allocate(bytes));
    payloads_.MoveTo(message.raw_data(), tensor.data.data());
  } else {
    OPSERVE_ASSIGN_OR_RETURN(tensor.data, ReadLists(message, tensor.dtype, bytes));
  }
  return tensor;
}

// Each item of a list holds the bits of an element, or of half a complex one, in its low bytes.
absl::StatusOr<Buffer> TensorReader::ReadLists(const onnx_file::Tensor& message, DType dtype,
                                               size_t bytes) const {
  const auto read = [&](const auto& list) -> absl::StatusOr<Buffer> {
    const size_t size = std::min(SizeOf(dtype), sizeof(list[0]));
    if (size * list.size() != bytes) return WrongSize(bytes, size * list.size());
    OPSERVE_ASSIGN_OR_RETURN(Buffer data, Allocate(bytes));
    for (int i = 0; i < list.size(); ++i) std::memcpy(data.data() + i * size, &list[i], size);
    return data;
  };
  if (dtype == DType::kFloat || dtype == DType::kComplex64) return read(message.float_data());
  if (dtype == DType::kDouble || dtype == DType::kComplex128) return read(message.double_data());
  if (dtype == DType::kUint32 || dtype == DType::kUint64) return read(message.uint64_data());
  return dtype == DType::kInt64 ? read(message.int64_data()) : read(message.int32_data());
}

absl::StatusOr<Buffer> TensorReader::ReadExternal(const std::string& location, size_t offset,
                                                  size_t bytes) {
  if (!open_file_.is_open() || location != open_location_) {
    OPSERVE_ASSIGN_OR_RETURN(const auto path, FindCompanionFile(model_path_, location));
    if (locations_.insert(location).second)
      external_files_.push_back(StampOfCompanion(model_path_, location, path));
    open_file_ = std::ifstream(path, std::ios::binary | std::ios::ate);
    if (!open_file_) return InvalidArgument(std::generic_category().message(errno));
    open_location_ = location;
    open_size_ = static_cast<size_t>(open_file_.tellg());
  }
  if (offset > open_size_ || bytes > open_size_ - offset) {
    return InvalidArgument("the file has ", open_size_, " bytes, too few for ", bytes,
                           " at offset ", offset, "; it may be truncated, or a Git LFS pointer");
  }
  OPSERVE_ASSIGN_OR_RETURN(Buffer data, Allocate(bytes));
  open_file_.seekg(static_cast<std::streamoff>(offset));
  open_file_.read(data.As<char>().data(), static_cast<std::streamsize>(bytes));
  if (!open_file_) return InvalidArgument("the file cannot be read to its end");
  return data;
}

}  // namespace opserve::onnx

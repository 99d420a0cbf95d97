#include "protos/value_codec.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/element.h"
#include "core/status.h"

namespace opserve {
namespace {

// StoreElement takes a complex number whole; a list gives it in two entries.
DType EntryDType(DType dtype) {
  if (dtype == DType::kComplex64) return DType::kFloat;
  return dtype == DType::kComplex128 ? DType::kDouble : dtype;
}

absl::StatusOr<DType> DecodeSpecifiedDType(int number) {
  if (number == v1::DT_UNSPECIFIED) return InvalidArgument("the type is DT_UNSPECIFIED");
  return DecodeDType(number);
}

template <typename T, typename List>
std::vector<T> ToVector(const List& list) {
  return {list.values().begin(), list.values().end()};
}

template <typename T, typename List, typename Decode>
absl::StatusOr<Attr> DecodeEach(const List& list, Decode decode) {
  std::vector<T> values;
  for (const auto& entry : list.values()) {
    OPSERVE_ASSIGN_OR_RETURN(values.emplace_back(), absl::StatusOr<T>(decode(entry)));
  }
  return values;
}

void EncodeWithData(const Tensor& tensor, v1::Tensor& message) {
  EncodeDescription(tensor, message);
  if (tensor.data) message.set_data(tensor.data.data(), tensor.data.size());
}

struct AttrEncoder {
  v1::AttrValue& message;

  template <typename T, typename List>
  static void Fill(const std::vector<T>& values, List* list) {
    list->mutable_values()->Add(values.begin(), values.end());
  }

  void operator()(int64_t value) const { message.set_i(value); }
  void operator()(float value) const { message.set_f(value); }
  void operator()(bool value) const { message.set_b(value); }
  void operator()(const std::string& value) const { message.set_s(value); }
  void operator()(DType value) const { message.set_type(EncodeDType(value)); }
  void operator()(const Tensor& value) const { EncodeWithData(value, *message.mutable_tensor()); }
  void operator()(const std::vector<int64_t>& values) const {
    Fill(values, message.mutable_ints());
  }
  void operator()(const std::vector<float>& values) const {
    Fill(values, message.mutable_floats());
  }
  void operator()(const std::vector<bool>& values) const { Fill(values, message.mutable_bools()); }
  void operator()(const std::vector<std::string>& values) const {
    Fill(values, message.mutable_strings());
  }
  void operator()(const std::vector<DType>& values) const {
    auto* list = message.mutable_types();
    for (const DType value : values) list->add_values(EncodeDType(value));
  }
  void operator()(const std::vector<Tensor>& values) const {
    auto* list = message.mutable_tensors();
    for (const Tensor& value : values) EncodeWithData(value, *list->add_values());
  }
  void operator()(const std::vector<std::vector<int64_t>>& values) const {
    auto* list = message.mutable_int_lists();
    for (const std::vector<int64_t>& value : values) Fill(value, list->add_values());
  }
};

}  // namespace

v1::DataType EncodeDType(DType dtype) {
  if (SizeOf(dtype) == 0) return v1::DT_UNSPECIFIED;
  return static_cast<v1::DataType>(static_cast<int>(dtype) + 1);
}

absl::StatusOr<DType> DecodeDType(int number) {
  if (!v1::DataType_IsValid(number)) return InvalidArgument(number, " is not a DataType");
  return number == v1::DT_UNSPECIFIED ? DType::kUndefined : static_cast<DType>(number - 1);
}

v1::Format EncodeFormat(Format format) {
  const auto number = static_cast<int>(static_cast<uint32_t>(format) + 1);
  if (format == Format::kNd || !v1::Format_IsValid(number)) return v1::FORMAT_UNSPECIFIED;
  return static_cast<v1::Format>(number);
}

absl::StatusOr<Format> DecodeFormat(int number) {
  if (!v1::Format_IsValid(number)) return InvalidArgument(number, " is not a Format");
  return number == v1::FORMAT_UNSPECIFIED ? Format::kNd : static_cast<Format>(number - 1);
}

void EncodeDescription(const Tensor& tensor, v1::Tensor& message) {
  if (!tensor.name.empty()) message.set_name(tensor.name);
  message.set_dtype(EncodeDType(tensor.dtype));
  message.mutable_shape()->Add(tensor.shape.begin(), tensor.shape.end());
  message.set_format(EncodeFormat(tensor.format));
  for (const auto [min, max] : tensor.ranges) {
    v1::DimRange* range = message.add_ranges();
    range->set_min(min);
    range->set_max(max);
  }
}

absl::StatusOr<Tensor> DecodeDescription(const v1::Tensor& message) {
  if (!message.resident().empty()) return InvalidArgument("cannot be resident here");
  Tensor tensor{.name = message.name(), .shape = {message.shape().begin(), message.shape().end()}};
  OPSERVE_ASSIGN_OR_RETURN(tensor.dtype, DecodeDType(message.dtype()));
  OPSERVE_ASSIGN_OR_RETURN(tensor.format, DecodeFormat(message.format()));
  for (const v1::DimRange& range : message.ranges())
    tensor.ranges.push_back({range.min(), range.max()});
  return tensor;
}

absl::Status DecodeList(int count, absl::FunctionRef<Element(int)> value_at, Allocator& allocator,
                        Tensor& tensor) {
  OPSERVE_ASSIGN_OR_RETURN(const size_t bytes, ByteSize(tensor.dtype, tensor.shape));
  const DType entry_dtype = EntryDType(tensor.dtype);
  const size_t entry_size = SizeOf(entry_dtype);
  if (std::cmp_not_equal(bytes / entry_size, count)) {
    return InvalidArgument(TypeAndShape(tensor), " takes ", bytes / entry_size,
                           " values, but the list has ", count);
  }
  OPSERVE_ASSIGN_OR_RETURN(tensor.data, allocator.Allocate(bytes));
  for (int i = 0; i < count; ++i) {
    const absl::Status status =
        StoreElement(value_at(i), entry_dtype, tensor.data.data() + (i * entry_size));
    if (!status.ok()) return WithContext(Cat("value ", i), status);
  }
  return absl::OkStatus();
}

absl::Status DecodeValues(const v1::Tensor& message, const Payloads& payloads, Allocator& allocator,
                          PayloadCopier copy, Tensor& tensor) {
  if (tensor.dtype == DType::kUndefined) return InvalidArgument("the dtype is not set");
  const size_t size = payloads.SizeOf(message.data());
  const auto sources = std::ranges::count(
      std::array{size > 0, !message.float_values().empty(), !message.int_values().empty(),
                 !message.uint_values().empty(), !message.bool_values().empty(), message.chunked()},
      true);
  if (sources > 1)
    return InvalidArgument("give only one of `data`, a list of values and `chunked`");
  if (size > 0 || ElementCount(tensor.shape) == 0) {
    OPSERVE_ASSIGN_OR_RETURN(tensor.data, allocator.Allocate(size));
    copy(message.data(), tensor.data);
  }
  const auto decode = [&](const auto& values) {
    if (values.empty()) return absl::OkStatus();
    return DecodeList(values.size(), [&](int i) { return Element(values[i]); }, allocator, tensor);
  };
  OPSERVE_RETURN_IF_ERROR(decode(message.float_values()));
  OPSERVE_RETURN_IF_ERROR(decode(message.int_values()));
  OPSERVE_RETURN_IF_ERROR(decode(message.uint_values()));
  return decode(message.bool_values());
}

void EncodeAttr(const Attr& attr, v1::AttrValue& message) {
  std::visit(AttrEncoder{message}, attr);
}

absl::StatusOr<Attr> DecodeAttr(const v1::AttrValue& message, const Payloads& payloads,
                                Allocator& allocator) {
  const auto decode_tensor = [&](const v1::Tensor& encoded) -> absl::StatusOr<Tensor> {
    const auto copy = [&](const std::string& field, const Buffer& target) {
      payloads.CopyTo(field, target.data());
    };
    OPSERVE_ASSIGN_OR_RETURN(Tensor tensor, DecodeDescription(encoded));
    OPSERVE_RETURN_IF_ERROR(DecodeValues(encoded, payloads, allocator, copy, tensor));
    return tensor;
  };
  switch (message.value_case()) {
    case v1::AttrValue::kI:
      return Attr(message.i());
    case v1::AttrValue::kF:
      return Attr(message.f());
    case v1::AttrValue::kB:
      return Attr(message.b());
    case v1::AttrValue::kS:
      return Attr(message.s());
    case v1::AttrValue::kType:
      return DecodeSpecifiedDType(message.type());
    case v1::AttrValue::kTensor:
      return decode_tensor(message.tensor());
    case v1::AttrValue::kInts:
      return ToVector<int64_t>(message.ints());
    case v1::AttrValue::kFloats:
      return ToVector<float>(message.floats());
    case v1::AttrValue::kBools:
      return ToVector<bool>(message.bools());
    case v1::AttrValue::kStrings:
      return ToVector<std::string>(message.strings());
    case v1::AttrValue::kTypes:
      return DecodeEach<DType>(message.types(), DecodeSpecifiedDType);
    case v1::AttrValue::kTensors:
      return DecodeEach<Tensor>(message.tensors(), decode_tensor);
    case v1::AttrValue::kIntLists:
      return DecodeEach<std::vector<int64_t>>(message.int_lists(),
                                              ToVector<int64_t, v1::AttrValue::Ints>);
    default:
      return InvalidArgument("has no value; set one of i, f, b, s, type, ints, floats...");
  }
}

}  // namespace opserve

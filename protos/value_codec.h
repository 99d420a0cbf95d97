// Tensors and attributes, to and from the wire.
#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/attr.h"
#include "core/element.h"
#include "core/tensor.h"
#include "opserve/v1/op_service.pb.h"
#include "protos/message_parser.h"

namespace opserve {

v1::DataType EncodeDType(DType dtype);
// DT_UNSPECIFIED gives kUndefined; a number that names no dtype is InvalidArgument.
absl::StatusOr<DType> DecodeDType(int number);

v1::Format EncodeFormat(Format format);
absl::StatusOr<Format> DecodeFormat(int number);

// All of a tensor but its data.
void EncodeDescription(const Tensor& tensor, v1::Tensor& message);
absl::StatusOr<Tensor> DecodeDescription(const v1::Tensor& message);

// Fills `tensor.data` from a list of `count` values, in which a complex number takes two.
absl::Status DecodeList(int count, absl::FunctionRef<Element(int)> value_at, Allocator& allocator,
                        Tensor& tensor);

// Fills `tensor.data` from a value list or from `data`; leaves it null if there is neither and
// there should be elements. A payload goes through `copy`, which must fill the target in time.
using PayloadCopier = absl::FunctionRef<void(const std::string& field, const Buffer& target)>;
absl::Status DecodeValues(const v1::Tensor& message, const Payloads& payloads, Allocator& allocator,
                          PayloadCopier copy, Tensor& tensor);

void EncodeAttr(const Attr& attr, v1::AttrValue& message);
absl::StatusOr<Attr> DecodeAttr(const v1::AttrValue& message, const Payloads& payloads,
                                Allocator& allocator);

}  // namespace opserve

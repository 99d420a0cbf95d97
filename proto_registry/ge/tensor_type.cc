#include "graph/tensor_type.h"

namespace ge {
namespace {

uint64_t BitOf(DataType data_type) {
  return data_type >= 0 && data_type < DT_MAX ? uint64_t{1} << data_type : 0;
}

}  // namespace

TensorType::TensorType(DataType data_type) : bits_(BitOf(data_type)) {}

TensorType::TensorType(std::initializer_list<TensorType> members) {
  for (const TensorType& member : members) bits_ |= member.bits_;
}

bool TensorType::Contains(DataType data_type) const { return (bits_ & BitOf(data_type)) != 0; }

TensorType TensorType::IndexNumberType() { return {DT_INT32, DT_INT64}; }
TensorType TensorType::SignedDataType() { return {DT_INT8, DT_INT16, DT_INT32, DT_INT64}; }
TensorType TensorType::UnsignedDataType() { return {DT_UINT8, DT_UINT16, DT_UINT32, DT_UINT64}; }
TensorType TensorType::IntegerDataType() { return {SignedDataType(), UnsignedDataType()}; }
TensorType TensorType::FloatingDataType() { return {DT_FLOAT16, DT_FLOAT, DT_DOUBLE}; }
TensorType TensorType::FLOAT() { return {DT_FLOAT16, DT_BF16, DT_FLOAT}; }
TensorType TensorType::ComplexDataType() { return {DT_COMPLEX64, DT_COMPLEX128}; }
TensorType TensorType::QuantifiedType() {
  return {DT_QINT8, DT_QINT16, DT_QINT32, DT_QUINT8, DT_QUINT16};
}
TensorType TensorType::UnaryDataType() { return {FloatingDataType(), DT_BF16, ComplexDataType()}; }
TensorType TensorType::RealNumberType() { return {IntegerDataType(), FloatingDataType(), DT_BF16}; }
TensorType TensorType::NumberType() {
  return {RealNumberType(), ComplexDataType(), DT_QINT8, DT_QINT32, DT_QUINT8};
}
TensorType TensorType::BasicType() {
  return {RealNumberType(), ComplexDataType(), QuantifiedType()};
}
TensorType TensorType::OrdinaryType() { return {RealNumberType(), ComplexDataType(), DT_BOOL}; }
TensorType TensorType::ALL() { return {BasicType(), DT_BOOL, DT_STRING, DT_RESOURCE}; }

}  // namespace ge

#pragma once

#include <cstdint>
#include <initializer_list>

#include "graph/types.h"

namespace ge {

// The dtypes that a port takes. Inside REG_OP these expressions are read as text, not compiled.
class OPSERVE_API TensorType {
 public:
  TensorType(DataType data_type);  // NOLINT(google-explicit-constructor)
  // The union of dtypes and other sets.
  TensorType(std::initializer_list<TensorType> members);

  bool Contains(DataType data_type) const;

  static TensorType IndexNumberType();   // int32, int64
  static TensorType SignedDataType();    // int8 to int64
  static TensorType UnsignedDataType();  // uint8 to uint64
  static TensorType IntegerDataType();   // signed and unsigned
  static TensorType FloatingDataType();  // float16, float, double
  static TensorType FLOAT();             // float16, bfloat16, float
  static TensorType ComplexDataType();   // complex64, complex128
  static TensorType QuantifiedType();    // the five quantized types
  static TensorType UnaryDataType();     // floating, bfloat16, complex
  static TensorType RealNumberType();    // integer, floating, bfloat16
  static TensorType NumberType();        // real, complex, qint8, qint32, quint8
  static TensorType BasicType();         // real, complex, quantized; not bool
  static TensorType OrdinaryType();      // real, complex, bool
  static TensorType ALL();               // basic, bool, string, resource

 private:
  uint64_t bits_ = 0;  // Bit n is the DataType numbered n.
};

}  // namespace ge

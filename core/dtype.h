#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace opserve {

// A tensor's element type. The numbers are those of ge::DataType and aicpu::DataType.
enum class DType : int32_t {
  kFloat = 0,
  kFloat16 = 1,
  kInt8 = 2,
  kInt32 = 3,
  kUint8 = 4,
  kInt16 = 6,
  kUint16 = 7,
  kUint32 = 8,
  kInt64 = 9,
  kUint64 = 10,
  kDouble = 11,
  kBool = 12,
  kComplex64 = 16,
  kComplex128 = 17,
  kQint8 = 18,
  kQint16 = 19,
  kQint32 = 20,
  kQuint8 = 21,
  kQuint16 = 22,
  kBfloat16 = 27,
  kUndefined = 28,
};

// How an element's bytes are read. Quantized types are stored as plain integers.
enum class DTypeKind { kNone, kBool, kSigned, kUnsigned, kFloat, kComplex };

// These three accept any number: one that names no tensor dtype has size 0 and kind kNone.
size_t SizeOf(DType dtype);
DTypeKind KindOf(DType dtype);
// NumPy's name, such as "float32".
std::string DTypeName(DType dtype);

inline bool IsInteger(DType dtype) {
  return KindOf(dtype) == DTypeKind::kSigned || KindOf(dtype) == DTypeKind::kUnsigned;
}

// Reads NumPy's names and the operator API's ("float32", "float", "DT_FLOAT"), in any case.
std::optional<DType> ParseDType(std::string_view name);

class DTypeSet {
 public:
  constexpr DTypeSet() = default;
  constexpr DTypeSet(std::initializer_list<DType> dtypes) {
    for (const DType dtype : dtypes) Insert(dtype);
  }

  // The 20 dtypes that a tensor can have.
  static DTypeSet All();

  constexpr void Insert(DType dtype) { bits_ |= Bit(dtype); }
  constexpr bool Contains(DType dtype) const { return (bits_ & Bit(dtype)) != 0; }
  constexpr bool empty() const { return bits_ == 0; }

  // The members that a tensor can have: floats, integers, bool, complex, quantized.
  std::vector<DType> ToVector() const;
  // "float16, float32, float64".
  std::string ToString() const;

  friend constexpr bool operator==(DTypeSet, DTypeSet) = default;

 private:
  static constexpr uint64_t Bit(DType dtype) {
    const auto number = static_cast<uint32_t>(dtype);
    return number < 64 ? uint64_t{1} << number : 0;
  }

  uint64_t bits_ = 0;
};

}  // namespace opserve

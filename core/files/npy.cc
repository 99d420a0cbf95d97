// A .npy file is: the magic string, two version bytes, the header's length, the header, the data.
// The header is a Python dict: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
// NumPy allows no other key, so a tensor's format follows in a comment, which it passes over.
#include "core/files/npy.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "core/limits.h"
#include "core/status.h"
#include "core/text/notation.h"
#include "core/text/text.h"

namespace opserve {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::string_view kFormatComment = "# format:";
constexpr size_t kLengthOffset = kMagic.size() + 2;

struct TypeCode {
  std::string_view code;
  DType dtype;
};

constexpr auto kTypeCodes = std::to_array<TypeCode>({
    {"b1", DType::kBool},
    {"i1", DType::kInt8},
    {"i2", DType::kInt16},
    {"i4", DType::kInt32},
    {"i8", DType::kInt64},
    {"u1", DType::kUint8},
    {"u2", DType::kUint16},
    {"u4", DType::kUint32},
    {"u8", DType::kUint64},
    {"f2", DType::kFloat16},
    {"f4", DType::kFloat},
    {"f8", DType::kDouble},
    {"c8", DType::kComplex64},
    {"c16", DType::kComplex128},
});

struct Header {
  std::optional<std::string_view> descr;
  std::optional<bool> fortran_order;
  std::optional<Dims> shape;
  Format format = Format::kNd;
};

// Reads the few kinds of Python literal that a header holds. Like NumPy, it takes Python 2's too.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  absl::StatusOr<Header> Parse() {
    Header header;
    if (!Take("{")) return Malformed();
    while (!Take("}")) {
      OPSERVE_RETURN_IF_ERROR(ParseEntry(header));
      if (!Take(",") && !Sees("}")) return Malformed();
    }
    if (Take(kFormatComment)) {
      OPSERVE_ASSIGN_OR_RETURN(header.format, ParseFormatName(Trim(std::exchange(rest_, {}))));
    }
    SkipSpace();
    if (!rest_.empty()) return Malformed();
    if (!header.descr || !header.fortran_order || !header.shape) {
      return InvalidArgument("the .npy header lacks one of descr, fortran_order and shape");
    }
    return header;
  }

 private:
  absl::Status ParseEntry(Header& header) {
    OPSERVE_ASSIGN_OR_RETURN(const std::string_view key, ParseString());
    if (!Take(":")) return Malformed();
    if (key == "descr") {
      if (Sees("[")) return InvalidArgument("it holds a structured array; save one field of it");
      OPSERVE_ASSIGN_OR_RETURN(header.descr, ParseString());
    } else if (key == "fortran_order") {
      OPSERVE_ASSIGN_OR_RETURN(header.fortran_order, ParseBool());
    } else if (key == "shape") {
      OPSERVE_ASSIGN_OR_RETURN(header.shape, ParseShape());
    } else {
      return InvalidArgument("the .npy header has the unknown key ", Quote(key));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::string_view> ParseString() {
    Take("u");  // Python 2's mark of a Unicode string.
    if (!Sees("'") && !Sees("\"")) return Malformed();
    const size_t end = rest_.find(rest_.front(), 1);
    if (end == std::string_view::npos) return Malformed();
    const std::string_view text = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return text;
  }

  absl::StatusOr<bool> ParseBool() {
    if (Take("True")) return true;
    if (Take("False")) return false;
    return Malformed();
  }

  absl::StatusOr<Dims> ParseShape() {
    Dims shape;
    if (!Take("(")) return Malformed();
    while (!Take(")")) {
      if (shape.size() == limits::kMaxRank) {
        return InvalidArgument("the array's rank is above the limit of ", limits::kMaxRank);
      }
      const auto [end, error] =
          std::from_chars(rest_.data(), rest_.data() + rest_.size(), shape.emplace_back());
      if (error != std::errc()) return Malformed();
      rest_.remove_prefix(end - rest_.data());
      Take("L");  // Python 2's mark of a long integer.
      if (!Take(",") && !Sees(")")) return Malformed();
    }
    return shape;
  }

  void SkipSpace() { rest_ = StdView(absl::StripLeadingAsciiWhitespace(AbslView(rest_))); }

  bool Sees(std::string_view token) {
    SkipSpace();
    return rest_.starts_with(token);
  }

  bool Take(std::string_view token) {
    if (!Sees(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  absl::Status Malformed() const {
    const std::string_view shown = StdView(absl::StripAsciiWhitespace(AbslView(rest_)));
    return InvalidArgument("the .npy header is malformed at ",
                           shown.empty() ? "its end" : Quote(shown));
  }

  std::string_view rest_;
};

absl::Status ExplainMissingMagic(std::string_view file) {
  if (file.empty()) return InvalidArgument("the file is empty");
  if (kMagic.starts_with(file)) return InvalidArgument("the file is truncated in its header");
  if (file.starts_with("PK")) {
    return InvalidArgument("it is a zip archive, such as .npz; save one array with numpy.save");
  }
  if (file.starts_with('\x80')) {
    return InvalidArgument("it is a pickle, which is never loaded; save it with numpy.save");
  }
  return InvalidArgument("it is not a .npy file: it does not start with ", Quote(kMagic));
}

// Removes all but the data from `file`, and returns the header's text.
absl::StatusOr<std::string_view> TakeHeader(std::string_view& file) {
  const auto truncated = [] { return InvalidArgument("the file is truncated in its header"); };
  if (file.size() < kLengthOffset) return truncated();
  const int major = static_cast<uint8_t>(file[kMagic.size()]);
  const int minor = static_cast<uint8_t>(file[kMagic.size() + 1]);
  if (major < 1 || major > 3 || minor != 0) {
    return InvalidArgument(".npy version ", major, ".", minor, " is not one of 1.0, 2.0 and 3.0");
  }
  file.remove_prefix(kLengthOffset);

  uint32_t length = 0;
  const size_t length_size = major == 1 ? 2 : 4;
  if (file.size() < length_size) return truncated();
  std::memcpy(&length, file.data(), length_size);
  file.remove_prefix(length_size);

  if (file.size() < length) return truncated();
  const std::string_view header = file.substr(0, length);
  file.remove_prefix(length);
  return header;
}

absl::StatusOr<DType> ParseDescr(std::string_view descr, std::optional<DType> expected) {
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  for (const TypeCode& known : kTypeCodes) {
    if (known.code == code) return known.dtype;
  }
  if (code == "V2" && expected == DType::kBfloat16) return DType::kBfloat16;
  const auto refuse = [&](std::string_view content, std::string_view advice) {
    return InvalidArgument("it holds ", content, " (dtype ", Quote(descr), "); ", advice);
  };
  constexpr std::string_view kSaveNumbers = "save an array of numbers or bools";
  switch (code.empty() ? ' ' : code.front()) {
    case 'O':
      return refuse("pickled Python objects", kSaveNumbers);
    case 'S':
    case 'U':
      return refuse("strings", kSaveNumbers);
    case 'M':
    case 'm':
      return refuse("dates or durations", kSaveNumbers);
    case 'V':
      return refuse("untyped bytes",
                    "for bfloat16, name it as @FILE:bfloat16, or save it as float32");
    default:
      return refuse("an unsupported type", "convert it with astype");
  }
}

absl::Status CheckDataLength(const Tensor& tensor, size_t length) {
  OPSERVE_ASSIGN_OR_RETURN(const size_t wanted, ByteSize(tensor.dtype, tensor.shape));
  if (length == wanted) return absl::OkStatus();
  return InvalidArgument("the file is ", length < wanted ? "truncated" : "too long", ": ",
                         TypeAndShape(tensor), " takes ", wanted, " bytes, but ", length,
                         " follow the header");
}

// REQUIRES: `tensor` is not empty.
void CopyFromColumnMajor(const std::byte* source, const Tensor& tensor) {
  const size_t element_size = SizeOf(tensor.dtype);
  Dims strides;
  auto stride = static_cast<int64_t>(element_size);
  for (const int64_t dim : tensor.shape) {
    strides.push_back(stride);
    stride *= dim;
  }
  Dims index(tensor.shape.size(), 0);
  int64_t from = 0;
  for (size_t to = 0; to < tensor.data.size(); to += element_size) {
    std::memcpy(tensor.data.data() + to, source + from, element_size);
    for (size_t axis = index.size(); axis-- > 0;) {
      from += strides[axis];
      if (++index[axis] < tensor.shape[axis]) break;
      from -= strides[axis] * tensor.shape[axis];
      index[axis] = 0;
    }
  }
}

void SwapBytes(const Tensor& tensor) {
  const size_t parts = KindOf(tensor.dtype) == DTypeKind::kComplex ? 2 : 1;
  const size_t width = SizeOf(tensor.dtype) / parts;
  std::byte* const end = tensor.data.data() + tensor.data.size();
  for (std::byte* number = tensor.data.data(); number != end; number += width) {
    std::reverse(number, number + width);
  }
}

}  // namespace

bool HasNpyMagic(const Buffer& file) { return AsText(file).starts_with(kMagic); }

absl::StatusOr<Tensor> ParseNpy(const Buffer& file, Allocator& allocator,
                                std::optional<DType> expected) {
  std::string_view rest = AsText(file);
  if (!HasNpyMagic(file)) return ExplainMissingMagic(rest);
  OPSERVE_ASSIGN_OR_RETURN(const std::string_view header_text, TakeHeader(rest));
  OPSERVE_ASSIGN_OR_RETURN(const Header header, HeaderParser(header_text).Parse());
  OPSERVE_ASSIGN_OR_RETURN(const DType dtype, ParseDescr(*header.descr, expected));
  Tensor tensor = {.dtype = dtype, .shape = *header.shape, .format = header.format};
  OPSERVE_RETURN_IF_ERROR(CheckDataLength(tensor, rest.size()));

  const Buffer stored = file.Slice(file.size() - rest.size(), rest.size());
  const bool is_column_major = *header.fortran_order && tensor.shape.size() > 1 && !rest.empty();
  const bool is_big_endian = header.descr->starts_with('>');
  if (!is_column_major && !is_big_endian && stored.IsAligned()) {
    tensor.data = stored;
    return tensor;
  }
  OPSERVE_ASSIGN_OR_RETURN(tensor.data, allocator.Allocate(stored.size()));
  if (is_column_major) {
    CopyFromColumnMajor(stored.data(), tensor);
  } else {
    std::memcpy(tensor.data.data(), stored.data(), stored.size());
  }
  if (is_big_endian) SwapBytes(tensor);
  return tensor;
}

absl::StatusOr<std::string> NpyHeader(DType dtype, DimsView shape, Format format) {
  const auto* const type = std::ranges::find(kTypeCodes, dtype, &TypeCode::dtype);
  if (type == kTypeCodes.end()) return InvalidArgument(".npy has no dtype for ", DTypeName(dtype));
  std::string dict = Cat("{'descr': '", SizeOf(dtype) == 1 ? "|" : "<", type->code,
                         "', 'fortran_order': False, 'shape': (", absl::StrJoin(shape, ", "),
                         shape.size() == 1 ? "," : "", "), }");
  if (format != Format::kNd) dict += Cat(" ", kFormatComment, " ", FormatName(format));
  // The format asks for spaces and a newline, up to where the data is aligned.
  constexpr size_t kDataAlignment = 64;
  const size_t unpadded = kLengthOffset + sizeof(uint16_t) + dict.size() + 1;
  dict.append((kDataAlignment - unpadded % kDataAlignment) % kDataAlignment, ' ');
  dict += '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(dict.size() % 256),
                                          static_cast<char>(dict.size() / 256)};
  return Cat(kMagic, version_and_length, dict);
}

}  // namespace opserve

#include "client/cli/input/value_reader.h"

#include <optional>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "client/cli/files.h"
#include "client/cli/input/json_input.h"
#include "core/files/npy.h"
#include "core/status.h"
#include "core/text/text.h"

namespace opserve::cli {
namespace {

using Suffix = std::optional<TypeSpec>;

struct FileReference {
  std::string path;
  Suffix suffix = std::nullopt;
};

absl::StatusOr<TypeSpec> ParseSuffix(std::string_view text) {
  OPSERVE_ASSIGN_OR_RETURN(TypeSpec type, ParseTypeSpec(text));
  if (!type.shape || IsFullyKnown(*type.shape)) return type;
  return InvalidArgument(Quote(text), " has unknown dims, but values need a full shape");
}

// A file's name may hold colons too, so what exists decides where a suffix starts.
absl::StatusOr<FileReference> ParseFileReference(const std::string& text) {
  if (text.empty()) return InvalidArgument("a file name must follow the @");
  const size_t colon = text.rfind(':');
  if (colon == std::string::npos || Exists(text)) return FileReference{text};
  const std::string path = text.substr(0, colon);
  const absl::StatusOr<TypeSpec> suffix = ParseSuffix(text.substr(colon + 1));
  if (suffix.ok()) return FileReference{path, *suffix};
  if (path == "-" || Exists(path)) return suffix.status();
  return FileReference{text};
}

absl::StatusOr<Value> ReadRaw(const Buffer& bytes, const TypeSpec& type) {
  Tensor tensor = type.ToTensor();
  tensor.data = bytes;
  OPSERVE_RETURN_IF_ERROR(CheckTensor(tensor));
  return Value(std::move(tensor));
}

// Pipes have no extension, so the content and the suffix count too.
absl::StatusOr<Value> Decode(const Buffer& bytes, const FileReference& file) {
  const FileKind kind = KindOfFile(file.path);
  if (kind == FileKind::kNpy || HasNpyMagic(bytes)) {
    return ParseNpy(bytes, HeapAllocator(),
                    file.suffix ? std::optional(file.suffix->dtype) : std::nullopt);
  }
  if (kind == FileKind::kJson) return ParseJsonValue(AsText(bytes));
  if (file.suffix && file.suffix->shape) return ReadRaw(bytes, *file.suffix);
  if (kind == FileKind::kRaw) {
    return InvalidArgument("raw bytes need a dtype and a shape, as in @x.bin:float32[2,3]");
  }
  if (LooksLikeJson(AsText(bytes))) return ParseJsonValue(AsText(bytes));
  return InvalidArgument(ParseNpy(bytes, HeapAllocator()).status().message(),
                         " (raw bytes need a suffix such as :float32[2,3])");
}

absl::StatusOr<Value> ReadFileValue(const FileReference& file) {
  OPSERVE_ASSIGN_OR_RETURN(const Buffer bytes, ReadFile(file.path));
  OPSERVE_ASSIGN_OR_RETURN(Value value, Decode(bytes, file));
  if (!file.suffix) return value;
  return Convert(value, *file.suffix);
}

absl::StatusOr<Value> ReadLiteralValue(std::string_view text) {
  const size_t colon = text.find(':');
  OPSERVE_ASSIGN_OR_RETURN(Value value, ParseLiteral(text.substr(0, colon)));
  if (colon == std::string_view::npos) return value;
  OPSERVE_ASSIGN_OR_RETURN(const TypeSpec type, ParseSuffix(text.substr(colon + 1)));
  return Convert(value, type);
}

// A dtype alone, or any word before a bracket: a misspelt dtype is then reported as one.
bool IsDescription(std::string_view text) {
  const std::string_view word = text.substr(0, text.find_first_of("[:"));
  return ParseDType(text) ||
         (text.substr(word.size()).starts_with('[') && absl::ascii_isalpha(text.front()));
}

}  // namespace

absl::StatusOr<Value> ReadValue(std::string_view text) {
  if (text.starts_with('@')) {
    OPSERVE_ASSIGN_OR_RETURN(const FileReference file,
                             ParseFileReference(ExpandHome(text.substr(1))));
    absl::StatusOr<Value> value = ReadFileValue(file);
    if (!value.ok()) return WithContext(Cat("cannot read ", Printable(file.path)), value.status());
    return value;
  }
  text = Trim(text);
  if (KindOfFile(text.substr(0, text.rfind(':'))) != FileKind::kUnknown) {
    return InvalidArgument("to read a file, put @ before its name: @", Printable(text));
  }
  if (!IsDescription(text)) return ReadLiteralValue(text);
  OPSERVE_ASSIGN_OR_RETURN(const TypeSpec type, ParseTypeSpec(text));
  return Value(type.ToTensor());
}

}  // namespace opserve::cli

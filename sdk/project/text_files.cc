#include "sdk/project/text_files.h"

#include <cstdio>
#include <system_error>

#include "client/cli/files.h"
#include "core/status.h"

namespace opserve::cli {

namespace fs = std::filesystem;

absl::Status FileError(std::string_view action, const fs::path& path, int number) {
  return {absl::ErrnoToStatusCode(number), Cat("cannot ", action, " ", path.string(), ": ",
                                               std::generic_category().message(number))};
}

absl::StatusOr<std::string> ReadText(const fs::path& path) {
  const absl::StatusOr<Buffer> bytes = ReadFile(AsArgument(path));
  if (!bytes.ok()) return WithContext(Cat("cannot read ", path.string()), bytes.status());
  return std::string(AsText(*bytes));
}

absl::Status WriteNewFile(const fs::path& path, std::string_view text) {
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  if (error) return FileError("make the folder", path.parent_path(), error.value());
  std::FILE* const file = std::fopen(path.c_str(), "wxe");
  if (file == nullptr) return FileError("write", path);
  const bool is_written = std::fwrite(text.data(), 1, text.size(), file) == text.size();
  if (std::fclose(file) == 0 && is_written) return absl::OkStatus();
  const int cause = errno;
  fs::remove(path, error);
  return FileError("write", path, cause);
}

std::string AsArgument(const fs::path& path) {
  const std::string& text = path.native();
  // After -I, a leading "=" stands for the compiler's system root.
  return text.find_first_of("-@=") == 0 ? "./" + text : text;
}

}  // namespace opserve::cli

#include "core/files/text_file.h"

#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "absl/strings/strip.h"
#include "core/status.h"
#include "core/text/text.h"

namespace opserve {

absl::StatusOr<std::string_view> TextOfFile(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    return InvalidArgument("is in UTF-16; save it as UTF-8");
  }
  return StdView(absl::StripPrefix(AbslView(bytes), "\xEF\xBB\xBF"));
}

absl::StatusOr<std::string> ReadTextFile(const std::string& path, size_t most_bytes) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  std::string text(file ? most_bytes + 1 : 0, '\0');
  if (file) text.resize(std::fread(text.data(), 1, text.size(), file.get()));
  if (!file || std::ferror(file.get()) != 0) {
    const std::string cause = std::generic_category().message(errno);
    return InvalidArgument("cannot read ", Printable(path), ": ", cause);
  }
  if (text.size() > most_bytes)
    return InvalidArgument(Printable(path), " is larger than ", FormatBytes(most_bytes));
  const absl::StatusOr<std::string_view> plain = TextOfFile(text);
  if (!plain.ok()) return InvalidArgument(Printable(path), " ", plain.status().message());
  return std::string(*plain);
}

}  // namespace opserve

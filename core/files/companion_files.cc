#include "core/files/companion_files.h"

#include <algorithm>
#include <array>

#include "core/status.h"

namespace opserve {

absl::StatusOr<std::filesystem::path> FindCompanionFile(const std::filesystem::path& owner,
                                                        const std::string& relative) {
  namespace fs = std::filesystem;
  const auto outside = [] {
    return InvalidArgument("the path must stay within the graph's folder");
  };
  const fs::path plain = fs::path(relative).lexically_normal();
  if (plain.empty() || plain.is_absolute() || *plain.begin() == ".." ||
      relative.find('\0') != std::string::npos) {
    return outside();
  }

  std::error_code error;
  const std::array folders = {fs::canonical(fs::absolute(owner, error).parent_path(), error),
                              fs::canonical(owner, error).parent_path()};
  if (error) return InvalidArgument(error.message());
  const bool is_beside_name = fs::exists(fs::symlink_status(folders[0] / plain, error));
  fs::path path = fs::canonical(folders[is_beside_name ? 0 : 1] / plain, error);
  if (error) return InvalidArgument(error.message());
  const auto holds_it = [&](const fs::path& folder) {
    return !folder.empty() && *path.lexically_relative(folder).begin() != "..";
  };
  if (std::ranges::none_of(folders, holds_it)) return outside();
  if (!fs::is_regular_file(path, error)) return InvalidArgument("it is not a regular file");
  return path;
}

FileStamp StampOfCompanion(const std::filesystem::path& owner, const std::string& relative,
                           const std::filesystem::path& found) {
  const std::filesystem::path named =
      owner.parent_path() / std::filesystem::path(relative).lexically_normal();
  std::error_code error;
  return FileStamp::Of(equivalent(named, found, error) ? named : found);
}

}  // namespace opserve

#include "core/files/file_stamp.h"

#include <sys/stat.h>

#include <filesystem>
#include <set>

#include "absl/time/time.h"

namespace opserve {
namespace {

void AddStampsWithin(int levels, const std::filesystem::path& path, FileStamps& stamps) {
  std::error_code error;
  std::filesystem::directory_iterator entry(path, error);
  if (error) return stamps.push_back(FileStamp::Of(path));
  std::set<std::filesystem::path> children;
  for (; levels > 0 && !error && entry != end(entry); entry.increment(error)) {
    if (!entry->path().filename().string().starts_with('.')) children.insert(entry->path());
  }
  for (const std::filesystem::path& child : children) AddStampsWithin(levels - 1, child, stamps);
}

}  // namespace

FileStamp FileStamp::Of(std::string path) {
  struct stat info = {};
  if (stat(path.c_str(), &info) != 0) return {std::move(path)};
  const auto ns_of = [](timespec time) { return absl::ToUnixNanos(absl::TimeFromTimespec(time)); };
  return {std::move(path), info.st_ino, info.st_size, ns_of(info.st_mtim), ns_of(info.st_ctim)};
}

// Links may lead in circles.
void AddStamps(const std::string& path, FileStamps& stamps) { AddStampsWithin(5, path, stamps); }

}  // namespace opserve

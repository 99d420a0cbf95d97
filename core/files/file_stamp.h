// Telling whether files have changed, without reading them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace opserve {

struct FileStamp {
  // Follows links. All but the path is 0 for a file that is not there.
  static FileStamp Of(std::string path);

  bool IsCurrent() const { return *this == Of(path); }
  bool operator==(const FileStamp&) const = default;

  std::string path;
  uint64_t inode = 0;
  int64_t size = 0;
  int64_t modified_ns = 0;
  int64_t changed_ns = 0;  // A copy may set the other, but not this.
};

using FileStamps = std::vector<FileStamp>;

// Appends the stamp of a file, or those of the files in a folder and a few levels below it, in
// order and without hidden ones.
void AddStamps(const std::string& path, FileStamps& stamps);

}  // namespace opserve

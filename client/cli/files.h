// Reading and writing whole files. The path "-" is standard input or output. Failures give the
// cause alone; callers name the file.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "core/buffer.h"

namespace opserve::cli {

enum class FileKind { kUnknown, kNpy, kRaw, kJson };

// By the extension, in any case: .npy, .bin or .json.
FileKind KindOfFile(std::string_view path);

// Replaces a leading "~/", which a shell leaves alone after "x=@".
std::string ExpandHome(std::string_view path);

// The absolute path that `path` leads to through any links. The file need not exist.
std::string Resolve(const std::string& path);

bool Exists(const std::string& path);
bool IsStandardOutput(const std::string& path);
// Whether `path` is written where it is, not replaced: standard output, a device or a pipe.
bool IsStream(const std::string& path);

// Reads to the end, and fails if a regular file changes meanwhile. The result is aligned.
absl::StatusOr<Buffer> ReadFile(const std::string& path);

// Fails if it is plain already that `path` cannot be written.
absl::Status CheckWritable(const std::string& path);

// Writes to standard output. If the reader has gone, the process ends quietly, as filters do.
absl::Status Print(std::string_view text);

// A file's next content, kept under a temporary name beside it until Commit, so that nobody sees
// a part of it. A symbolic link is followed, and a stream is written at once.
class StagedFile {
 public:
  explicit StagedFile(std::string path) : path_(std::move(path)) {}
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  // Discards what was not committed.
  ~StagedFile();

  const std::string& path() const { return path_; }

  // Call once. The content comes in two parts so that a large body need not be copied.
  absl::Status Write(std::string_view header, std::string_view body);
  absl::Status Commit();

 private:
  absl::StatusOr<int> CreateTemporary();

  std::string path_;
  std::string temporary_path_;  // Empty unless that file exists.
};

}  // namespace opserve::cli

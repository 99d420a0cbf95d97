#include "client/cli/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <optional>
#include <random>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "core/exec/machine.h"
#include "core/status.h"
#include "core/text/text.h"

namespace opserve::cli {
namespace {

namespace fs = std::filesystem;

using FileInfo = struct stat;

constexpr std::string_view kStandardStream = "-";

absl::Status SystemError(int number = errno) {
  return {absl::ErrnoToStatusCode(number), std::generic_category().message(number)};
}

std::optional<FileInfo> InfoOf(const std::string& path) {
  FileInfo info{};
  if (stat(path.c_str(), &info) != 0) return std::nullopt;
  return info;
}

fs::path FolderOf(const std::string& path) { return fs::path(Resolve(path)).parent_path(); }

absl::StatusOr<Buffer> Doubled(const Buffer& full) {
  if (full.size() > AvailableMemory() / 4) {
    return ResourceExhausted("it goes on past ", FormatBytes(full.size()),
                             ", too much to read into memory");
  }
  OPSERVE_ASSIGN_OR_RETURN(Buffer larger, HeapAllocator().Allocate(2 * full.size()));
  std::memcpy(larger.data(), full.data(), full.size());
  return larger;
}

absl::StatusOr<Buffer> ReadToEnd(int file, size_t expected_size) {
  if (expected_size > AvailableMemory()) {
    return ResourceExhausted("it has ", FormatBytes(expected_size),
                             ", too much to read into memory");
  }
  constexpr size_t kSpareCapacity = size_t{1} << 20;
  OPSERVE_ASSIGN_OR_RETURN(Buffer buffer, HeapAllocator().Allocate(expected_size + kSpareCapacity));
  size_t size = 0;
  while (true) {
    if (size == buffer.size()) {
      OPSERVE_ASSIGN_OR_RETURN(buffer, Doubled(buffer));
    }
    const ssize_t count = read(file, buffer.data() + size, buffer.size() - size);
    if (count == 0) return buffer.Slice(0, size);
    if (count < 0 && errno != EINTR) return SystemError();
    if (count > 0) size += count;
  }
}

// Leaves the cause of a failure in errno.
bool WriteAll(int file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(file, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes.remove_prefix(count);
  }
  return true;
}

absl::StatusOr<int> OpenStream(const std::string& path) {
  const int file =
      IsStandardOutput(path) ? dup(STDOUT_FILENO) : open(path.c_str(), O_WRONLY | O_CLOEXEC);
  if (file < 0) return SystemError();
  return file;
}

}  // namespace

FileKind KindOfFile(std::string_view path) {
  if (absl::EndsWithIgnoreCase(AbslView(path), ".npy")) return FileKind::kNpy;
  if (absl::EndsWithIgnoreCase(AbslView(path), ".bin")) return FileKind::kRaw;
  if (absl::EndsWithIgnoreCase(AbslView(path), ".json")) return FileKind::kJson;
  return FileKind::kUnknown;
}

std::string ExpandHome(std::string_view path) {
  const char* const home = std::getenv("HOME");
  return path.starts_with("~/") && home != nullptr ? Cat(home, path.substr(1)) : std::string(path);
}

std::string Resolve(const std::string& path) {
  std::error_code error;
  fs::path resolved = fs::absolute(path, error);
  // fs::weakly_canonical alone stops at a link whose target does not exist yet.
  constexpr int kMaxLinks = 40;
  for (int links = 0; links < kMaxLinks && fs::is_symlink(resolved, error); ++links) {
    resolved = resolved.parent_path() / fs::read_symlink(resolved, error);
  }
  resolved = fs::weakly_canonical(resolved, error);
  return error ? path : resolved.string();
}

bool Exists(const std::string& path) { return InfoOf(path).has_value(); }

bool IsStandardOutput(const std::string& path) {
  if (path == kStandardStream) return true;
  const std::optional<FileInfo> info = InfoOf(path);
  FileInfo output{};
  return info && fstat(STDOUT_FILENO, &output) == 0 && info->st_dev == output.st_dev &&
         info->st_ino == output.st_ino;
}

bool IsStream(const std::string& path) {
  const std::optional<FileInfo> info = InfoOf(path);
  return IsStandardOutput(path) || (info && !S_ISREG(info->st_mode) && !S_ISDIR(info->st_mode));
}

absl::StatusOr<Buffer> ReadFile(const std::string& path) {
  const int file =
      path == kStandardStream ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return SystemError();
  const absl::Cleanup close_file = [file] { close(file); };
  FileInfo before{};
  if (fstat(file, &before) != 0) return SystemError();
  if (!S_ISREG(before.st_mode)) return ReadToEnd(file, 0);
  // A mapping would save the copy, but would change, or fault, if the file did.
  OPSERVE_ASSIGN_OR_RETURN(Buffer bytes, ReadToEnd(file, before.st_size));
  FileInfo after{};
  if (fstat(file, &after) != 0) return SystemError();
  if (after.st_size != before.st_size || after.st_mtim.tv_sec != before.st_mtim.tv_sec ||
      after.st_mtim.tv_nsec != before.st_mtim.tv_nsec) {
    return absl::AbortedError("it changed while it was read");
  }
  return bytes;
}

absl::Status CheckWritable(const std::string& path) {
  if (IsStandardOutput(path)) return absl::OkStatus();
  if (access(path.c_str(), W_OK) != 0 && errno != ENOENT) return SystemError();
  if (IsStream(path)) return absl::OkStatus();
  if (const auto info = InfoOf(path); info && S_ISDIR(info->st_mode)) return SystemError(EISDIR);
  const std::string folder = FolderOf(path);
  if (access(folder.c_str(), W_OK | X_OK) == 0) return absl::OkStatus();
  const absl::Status cause = SystemError();
  return WithContext(Cat("folder ", Printable(folder)), cause);
}

absl::Status Print(std::string_view text) {
  if (WriteAll(STDOUT_FILENO, text)) return absl::OkStatus();
  if (errno == EPIPE) {
    std::signal(SIGPIPE, SIG_DFL);
    std::raise(SIGPIPE);
  }
  return WithContext("cannot write to standard output", SystemError());
}

StagedFile::~StagedFile() {
  if (!temporary_path_.empty()) unlink(temporary_path_.c_str());
}

absl::Status StagedFile::Write(std::string_view header, std::string_view body) {
  const bool is_stream = IsStream(path_);
  OPSERVE_ASSIGN_OR_RETURN(const int file, is_stream ? OpenStream(path_) : CreateTemporary());
  const absl::Cleanup close_file = [file] { close(file); };
  // Some file systems report a full disk only when asked to sync.
  const bool written =
      WriteAll(file, header) && WriteAll(file, body) && (is_stream || fsync(file) == 0);
  return written ? absl::OkStatus() : SystemError();
}

absl::Status StagedFile::Commit() {
  if (temporary_path_.empty()) return absl::OkStatus();
  if (std::rename(temporary_path_.c_str(), Resolve(path_).c_str()) != 0) return SystemError();
  temporary_path_.clear();
  return absl::OkStatus();
}

absl::StatusOr<int> StagedFile::CreateTemporary() {
  const std::string name = FolderOf(path_) / Cat(".opserve-", std::random_device()(), ".tmp");
  const int file = open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
  if (file < 0) return SystemError();
  temporary_path_ = name;
  // A private file stays private when it is replaced.
  if (const auto replaced = InfoOf(path_)) fchmod(file, replaced->st_mode & ACCESSPERMS);
  return file;
}

}  // namespace opserve::cli

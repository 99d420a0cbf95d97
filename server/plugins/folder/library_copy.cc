#include "server/plugins/folder/library_copy.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <cstdlib>
#include <map>
#include <optional>

namespace opserve {
namespace {

namespace fs = std::filesystem;

bool CopyWhole(const Descriptor& from, const Descriptor& to) {
  off_t offset = 0;
  while (const ssize_t count = sendfile(to.number(), from.number(), &offset, size_t{1} << 30)) {
    if (count < 0) return false;
  }
  return true;
}

// Nothing unless it is this user's alone, and code may run from it.
std::optional<fs::path> FolderOfCopies() {
  std::error_code error;
  const fs::path folder = fs::temp_directory_path(error) / Cat("opserve-plugins-", geteuid());
  if (error) return std::nullopt;
  mkdir(folder.c_str(), S_IRWXU);
  struct stat found = {};
  struct statvfs system = {};
  const bool suits = lstat(folder.c_str(), &found) == 0 && S_ISDIR(found.st_mode) &&
                     found.st_uid == geteuid() && (found.st_mode & (S_IRWXG | S_IRWXO)) == 0 &&
                     statvfs(folder.c_str(), &system) == 0 && (system.f_flag & ST_NOEXEC) == 0;
  return suits ? std::optional(folder) : std::nullopt;
}

// One that is in use lives on without its name.
void RemoveOldCopies(const fs::path& folder) {
  constexpr size_t kMostCopies = 16;
  constexpr uintmax_t kMostBytes = uintmax_t{256} << 20;
  std::multimap<fs::file_time_type, fs::path, std::greater<>> newest_first;
  std::error_code error;
  for (fs::directory_iterator file(folder, error), end; !error && file != end;
       file.increment(error)) {
    std::error_code ignored;
    newest_first.emplace(file->last_write_time(ignored), file->path());
  }
  size_t count = 0;
  uintmax_t bytes = 0;
  for (const auto& [time, path] : newest_first) {
    if (const uintmax_t size = fs::file_size(path, error); !error) bytes += size;
    if (++count >= kMostCopies || bytes > kMostBytes) fs::remove(path, error);
  }
}

// perf finds the names of functions only in a file that has a name, and reads it after the run.
std::optional<Descriptor> CopyToFile(const Descriptor& library) {
  const std::optional<fs::path> folder = FolderOfCopies();
  if (!folder) return std::nullopt;
  RemoveOldCopies(*folder);
  std::string path = *folder / "plugin-XXXXXX.so";
  const Descriptor writer(mkostemps(path.data(), std::ssize(std::string_view(".so")), O_CLOEXEC));
  if (writer.number() < 0) return std::nullopt;
  Descriptor reader(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (reader.number() >= 0 && CopyWhole(library, writer) && fchmod(writer.number(), S_IRUSR) == 0) {
    return reader;
  }
  unlink(path.c_str());
  return std::nullopt;
}

}  // namespace

absl::StatusOr<Descriptor> CopyLibrary(const fs::path& path) {
  const auto unreadable = [] {
    return InvalidArgument("cannot read plugin.so: ", std::generic_category().message(errno));
  };
  const Descriptor library(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (library.number() < 0) return unreadable();
  if (std::optional<Descriptor> named = CopyToFile(library)) return *std::move(named);

  OPSERVE_ASSIGN_OR_RETURN(
      Descriptor copy, Descriptor::From(memfd_create("plugin.so", MFD_CLOEXEC | MFD_ALLOW_SEALING),
                                        "copy plugin.so"));
  if (!CopyWhole(library, copy)) return unreadable();
  if (fcntl(copy.number(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW) != 0) {
    return SystemFailure("protect the copy of plugin.so");
  }
  return copy;
}

}  // namespace opserve

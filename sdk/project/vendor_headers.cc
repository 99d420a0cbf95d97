#include "sdk/project/vendor_headers.h"

#include <algorithm>
#include <map>

#include "core/status.h"
#include "sdk/project/op_choice.h"
#include "sdk/project/text_files.h"

namespace opserve::cli {
namespace {

namespace fs = std::filesystem;

// Null if it is not the tree's own.
const SourceFile* FindIncluded(const SourceTree& tree, const SourceFile& by, const fs::path& name) {
  std::vector<fs::path> folders = tree.include_folders;
  folders.insert(folders.begin(), by.path.parent_path());
  for (const fs::path& folder : folders) {
    const auto found =
        std::ranges::find(tree.headers, (folder / name).lexically_normal(),
                          [](const SourceFile& file) { return file.path.lexically_normal(); });
    if (found != tree.headers.end()) return &*found;
  }
  return nullptr;
}

class HeaderCopier {
 public:
  HeaderCopier(const SourceTree& tree, const fs::path& folder) : tree_(tree), folder_(folder) {}

  // What it includes goes where that finds it first.
  absl::Status Copy(const SourceFile& header, const fs::path& name) {
    const auto [entry, is_new] = copied_.emplace(name, &header);
    if (!is_new && entry->second == &header) return absl::OkStatus();
    if (!is_new || *name.begin() == ".." || name.is_absolute()) {
      return InvalidArgument("--vendor: ", header.path.string(), " cannot be op_proto/inc/",
                             name.string(), "; give prototype headers names of their own, and ",
                             "includes that do not lead upwards");
    }
    OPSERVE_RETURN_IF_ERROR(WriteNewFile(folder_ / name, header.text));
    for (const std::string& spelling : ScanIncludes(header.text)) {
      const SourceFile* const included = FindIncluded(tree_, header, spelling);
      if (included == nullptr) continue;
      const bool is_beside = included->path.lexically_normal() ==
                             (header.path.parent_path() / spelling).lexically_normal();
      const fs::path place = is_beside ? name.parent_path() / spelling : fs::path(spelling);
      OPSERVE_RETURN_IF_ERROR(Copy(*included, place.lexically_normal()));
    }
    return absl::OkStatus();
  }

 private:
  const SourceTree& tree_;
  const fs::path& folder_;
  std::map<fs::path, const SourceFile*> copied_;
};

}  // namespace

absl::Status CopyPrototypeHeaders(const SourceTree& tree, std::span<const std::string> ops,
                                  const fs::path& folder) {
  HeaderCopier copier(tree, folder);
  for (const SourceFile& header : tree.headers) {
    if (header.registrations.prototypes.empty() || IsForOtherOps(header, ops)) continue;
    OPSERVE_RETURN_IF_ERROR(copier.Copy(header, header.path.filename()));
  }
  return absl::OkStatus();
}

}  // namespace opserve::cli

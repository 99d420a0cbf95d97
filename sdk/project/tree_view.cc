#include "sdk/project/tree_view.h"

#include <algorithm>

#include "absl/strings/str_replace.h"
#include "core/status.h"
#include "sdk/project/text_files.h"

namespace opserve::cli {
namespace {

namespace fs = std::filesystem;

absl::Status Mirror(const SourceTree& tree, const fs::path& folder, const fs::path& place) {
  std::error_code error;
  fs::create_directory(place, error);
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const fs::path& path = entry->path();
    const fs::path image = place / path.filename();
    if (const auto hidden = tree.hidden.find(path); hidden != tree.hidden.end()) {
      if (hidden->second.empty()) continue;
      OPSERVE_RETURN_IF_ERROR(
          WriteNewFile(image, Cat("#include \"", hidden->second.string(), "\"\n")));
    } else if (std::ranges::count(tree.folders_read, path) > 0) {
      OPSERVE_RETURN_IF_ERROR(Mirror(tree, path, image));
    } else if (fs::create_symlink(fs::absolute(path), image, error); error) {
      break;
    }
  }
  return error ? FileError("make links to", folder, error.value()) : absl::OkStatus();
}

// How far above the root an #include can lead.
int64_t LevelsUp(const SourceTree& tree) {
  int64_t most = 0;
  for (const auto* const files : {&tree.sources, &tree.headers}) {
    for (const SourceFile& file : *files) {
      for (const fs::path spelling : ScanIncludes(file.text))
        most = std::max<int64_t>(most, std::ranges::count(spelling, ".."));
    }
  }
  return most;
}

// Links to all that lies beside `folder` and its ancestors. Returns the place left for `folder`.
fs::path MirrorAround(const fs::path& folder, int64_t levels, const fs::path& place) {
  if (levels == 0 || !folder.has_filename()) return place;
  const fs::path above = MirrorAround(folder.parent_path(), levels - 1, place);
  std::error_code error;  // What is missing then, the compiler names.
  fs::create_directory(above, error);
  for (fs::directory_iterator entry(folder.parent_path(), error), end; entry != end;
       entry.increment(error)) {
    if (entry->path() != folder)
      fs::create_symlink(*entry, above / entry->path().filename(), error);
  }
  return above / folder.filename();
}

}  // namespace

absl::StatusOr<TreeView> TreeView::Make(const SourceTree& tree, const fs::path& place) {
  TreeView view;
  if (tree.hidden.empty()) return view;
  std::error_code error;
  const fs::path image = MirrorAround(fs::canonical(tree.root, error), LevelsUp(tree), place);
  OPSERVE_RETURN_IF_ERROR(Mirror(tree, tree.root, image));
  view.root_ = tree.root / "";
  view.place_ = image / "";
  return view;
}

fs::path TreeView::PathOf(const fs::path& original) const {
  if (place_.empty()) return original;
  if (original / "" == root_) return place_;
  const std::string& text = original.native();
  return text.starts_with(root_.native()) ? place_ / text.substr(root_.native().size()) : original;
}

std::string TreeView::WithOriginalPaths(const std::string& text) const {
  return place_.empty() ? text : absl::StrReplaceAll(text, {{place_.native(), root_.native()}});
}

std::string TreeView::PrefixMapFlag() const {
  return place_.empty() ? "" : Cat("-ffile-prefix-map=", place_.native(), "=", root_.native());
}

}  // namespace opserve::cli

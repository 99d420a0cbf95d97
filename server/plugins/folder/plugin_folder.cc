#include "server/plugins/folder/plugin_folder.h"

#include <filesystem>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "core/files/text_file.h"
#include "core/status.h"
#include "core/text/text.h"
#include "server/plugins/folder/library_copy.h"

namespace opserve {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kAbiVersion = "1";

absl::StatusOr<std::vector<IniEntry>> ReadIni(const fs::path& folder, const fs::path& name) {
  OPSERVE_ASSIGN_OR_RETURN(const std::string text, ReadTextFile(folder / name));
  return ParseIni(text, name.string());
}

absl::Status ReadManifest(PluginFolder& plugin) {
  OPSERVE_ASSIGN_OR_RETURN(const std::vector<IniEntry> entries, ReadIni(plugin.path, "plugin.ini"));
  std::string abi;
  for (const IniEntry& entry : entries) {
    if (entry.section != "plugin") continue;
    if (entry.key == "abi") abi = entry.value;
    if (entry.key == "preload") plugin.preload = entry.value;
    if (entry.key == "partial") plugin.settings.is_partial = entry.value == "true";
    if (entry.key == "operators") {
      plugin.settings.op_types =
          absl::StrSplit(entry.value, absl::ByAnyChar(", \t"), absl::SkipEmpty());
    }
  }
  if (abi != kAbiVersion) {
    return InvalidArgument("plugin.ini gives the ABI version ", Quote(abi),
                           ", but this is version ", kAbiVersion,
                           "; build the plugin again with this release");
  }
  if (!plugin.preload.empty() && access(plugin.preload.c_str(), R_OK) != 0) {
    return InvalidArgument("it needs ", Printable(plugin.preload),
                           ", which is not here; build it again without --sanitize");
  }
  return absl::OkStatus();
}

absl::Status ReadOpInfo(PluginFolder& plugin) {
  std::set<fs::path> names;
  std::error_code error;
  for (fs::directory_iterator file(fs::path(plugin.path) / "op_info", error), end;
       !error && file != end; file.increment(error)) {
    const std::string name = file->path().filename();
    // Editors and archivers leave hidden files with the same ending.
    if (absl::EndsWithIgnoreCase(name, ".ini") && !name.starts_with('.')) names.insert(name);
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    return InvalidArgument("cannot read op_info: ", error.message());
  }
  for (const fs::path& name : names) {
    OPSERVE_ASSIGN_OR_RETURN(const auto entries, ReadIni(plugin.path, "op_info" / name));
    plugin.settings.op_info.insert(plugin.settings.op_info.end(), entries.begin(), entries.end());
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<PluginFolder> ReadPluginFolder(const std::string& path) {
  std::error_code error;
  if (!fs::is_directory(path, error)) {
    return InvalidArgument(error ? error.message() : "this is not a folder",
                           "; give the folder that `opserve build` wrote");
  }
  if (!fs::exists(fs::path(path) / "plugin.ini", error) && !error) {
    return InvalidArgument(
        "it has no plugin.ini; make a plugin of sources with `opserve build SRC --out DIR`");
  }
  PluginFolder plugin;
  plugin.path = path;
  OPSERVE_RETURN_IF_ERROR(ReadManifest(plugin));
  OPSERVE_RETURN_IF_ERROR(ReadOpInfo(plugin));
  OPSERVE_ASSIGN_OR_RETURN(plugin.library, CopyLibrary(fs::path(path) / "plugin.so"));
  return plugin;
}

}  // namespace opserve

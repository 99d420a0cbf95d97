#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/exec/descriptor.h"
#include "server/plugins/folder/ini.h"

namespace opserve {

// What a plugin's .ini files say about its operators.
struct PluginSettings {
  std::vector<std::string> op_types;  // Those to serve; all, if empty.
  std::vector<IniEntry> op_info;
  bool is_partial = false;  // Operators that lack a part are left out.
};

// A plugin as it was when it was read, whatever then happens to its files.
struct PluginFolder {
  std::string path;
  Descriptor library;   // A copy of plugin.so.
  std::string preload;  // A sanitizer's library, which must be loaded before any other.
  PluginSettings settings;

  bool NeedsThreadSanitizer() const {
    return preload.find("tsan", preload.rfind('/') + 1) != std::string::npos;
  }
};

// docs/plugins.md has the format. A failure says what to do.
absl::StatusOr<PluginFolder> ReadPluginFolder(const std::string& path);

}  // namespace opserve

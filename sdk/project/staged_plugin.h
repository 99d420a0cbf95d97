#pragma once

#include <filesystem>

#include "absl/status/status.h"

namespace opserve::cli {

// A plugin's next version, put together in a hidden folder beside it. A server may load the plugin
// at any time, so Commit replaces all its files in one step.
class StagedPlugin {
 public:
  StagedPlugin() = default;
  StagedPlugin(const StagedPlugin&) = delete;
  StagedPlugin& operator=(const StagedPlugin&) = delete;
  // Removes the hidden folder, and with it whichever version is not in use.
  ~StagedPlugin();

  // Call once, first. Fails if `destination` holds anything but a plugin. A link is followed.
  absl::Status Open(const std::filesystem::path& destination);

  // Both are absolute paths of folders that exist.
  const std::filesystem::path& scratch() const { return scratch_; }
  std::filesystem::path content() const { return scratch_ / "plugin"; }

  absl::Status Commit();

 private:
  absl::Status CheckReplaceable() const;

  std::filesystem::path destination_;
  std::filesystem::path scratch_;
};

}  // namespace opserve::cli

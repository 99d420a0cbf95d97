#pragma once

#include <map>
#include <memory>
#include <string>

#include "core/files/file_stamp.h"
#include "core/summaries.h"
#include "server/model/model.h"

namespace opserve {

struct ServedModel {
  enum class Origin { kOnnxFile, kRepository, kGraphFile };

  std::shared_ptr<const Model> model;
  GraphVersion about = {};
  FileStamps files = {};  // As they were when it was read; its own first.
  Origin origin = Origin::kOnnxFile;
};

using ModelVersions = std::map<int64_t, ServedModel>;  // Never empty.
using NamedModels = std::map<std::string, ModelVersions, std::less<>>;

inline const ServedModel& NewestOf(const ModelVersions& versions) {
  return versions.rbegin()->second;
}

// Version 0 is the newest. Fails with NotFound, naming the nearest.
absl::StatusOr<const ServedModel*> FindServed(const NamedModels& models, const std::string& name,
                                              int64_t version);

}  // namespace opserve

#pragma once

#include <memory>

#include "opserve/export.h"

namespace ge {

// An immutable string.
class OPSERVE_API AscendString {
 public:
  AscendString();
  AscendString(const char* text);  // NOLINT(google-explicit-constructor)

  // Never null.
  const char* GetString() const;

  bool operator==(const AscendString& other) const;
  bool operator!=(const AscendString& other) const;
  bool operator<(const AscendString& other) const;

 private:
  struct Impl;
  std::shared_ptr<const Impl> impl_;
};

}  // namespace ge

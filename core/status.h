#pragma once

#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

// Returns from the enclosing function if `expression` is a failed absl::Status.
#define OPSERVE_RETURN_IF_ERROR(expression)                                 \
  do {                                                                      \
    if (absl::Status opserve_status = (expression); !opserve_status.ok()) { \
      return opserve_status;                                                \
    }                                                                       \
  } while (false)

// Moves the value of an absl::StatusOr into `target`, or returns its failure.
#define OPSERVE_ASSIGN_OR_RETURN(target, ...) \
  OPSERVE_ASSIGN_OR_RETURN_AS(OPSERVE_JOIN(opserve_result_, __LINE__), target, __VA_ARGS__)
#define OPSERVE_ASSIGN_OR_RETURN_AS(result, target, ...) \
  auto result = (__VA_ARGS__);                           \
  if (!result.ok()) return std::move(result).status();   \
  target = *std::move(result)
#define OPSERVE_JOIN(a, b) OPSERVE_JOIN_EXPANDED(a, b)
#define OPSERVE_JOIN_EXPANDED(a, b) a##b

namespace opserve {

// Debian builds Abseil with a string_view of its own, which does not convert to the standard one.
inline absl::string_view AbslView(std::string_view text) { return {text.data(), text.size()}; }
inline std::string_view StdView(absl::string_view text) { return {text.data(), text.size()}; }

// absl::StrCat that also takes std::string_view.
template <typename... Parts>
std::string Cat(const Parts&... parts) {
  const auto adapt = []<typename Part>(const Part& part) -> decltype(auto) {
    if constexpr (std::is_same_v<Part, std::string_view>) {
      return AbslView(part);
    } else {
      return (part);
    }
  };
  return absl::StrCat(adapt(parts)...);
}

template <typename... Parts>
absl::Status InvalidArgument(const Parts&... parts) {
  return absl::InvalidArgumentError(Cat(parts...));
}

template <typename... Parts>
absl::Status ResourceExhausted(const Parts&... parts) {
  return absl::ResourceExhaustedError(Cat(parts...));
}

template <typename... Parts>
absl::Status Internal(const Parts&... parts) {
  return absl::InternalError(Cat(parts...));
}

// Returns `status` with "context: " before its message. Success stays success.
inline absl::Status WithContext(std::string_view context, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), Cat(context, ": ", status.message())};
}

}  // namespace opserve

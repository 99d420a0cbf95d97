#pragma once

#include <string>
#include <string_view>

namespace opserve {

// Python writes NaN, Infinity and -Infinity bare, which JSON forbids. This makes them strings.
std::string QuoteNonFiniteNumbers(std::string_view json);

}  // namespace opserve

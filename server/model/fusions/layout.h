#pragma once

#include <algorithm>
#include <numeric>

#include "core/shape.h"

namespace opserve {

// How a tensor lies in memory within a plan. Its shape stays what its node says.
enum class Layout : uint8_t {
  kPlain,
  kChannelsLast,  // Axis 1 is the innermost.
};

// The axes, from the outermost in memory.
inline Dims OrderOf(Layout layout, size_t rank) {
  Dims order(rank);
  std::iota(order.begin(), order.end(), 0);
  if (layout == Layout::kChannelsLast && rank > 2) {
    std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  }
  return order;
}

inline bool LayoutsCoincide(DimsView shape) {
  return shape.size() < 3 || shape[1] == 1 || ElementCount(shape.subspan(2)) == 1 ||
         ElementCount(shape) == 0;
}

// Whether a reshape leaves data whose channels come last where it is.
inline bool KeepsChannels(DimsView from, DimsView to) {
  return from.size() >= 2 && to.size() >= 2 && from[0] == to[0] && from[1] == to[1];
}

}  // namespace opserve

// Unsigned keys that sort as the elements do, so that one sort serves every real dtype.
#pragma once

#include <cstdint>

namespace aicpu {

struct KeyFormat {
  int64_t element_size = 0;
  uint64_t infinity = 0;  // Its bits; 0 for an integer.
  bool is_signed = false;
  bool is_descending = false;
};

// Writes a key for each of `count` adjacent elements. An element that comes
// earlier in the order has a lower key. +0 equals -0, and NaNs are equal and above +inf. Only the
// top `element_size` bytes of a key are used; the others are 0.
void EncodeOrderKeys(const KeyFormat& format, const void* elements, int64_t count, uint64_t* keys);

// Writes the least key of each `chunk` elements, and of any that are left over.
void FindLeastKeys(const KeyFormat& format, const void* elements, int64_t count, int64_t chunk,
                   uint64_t* keys);

}  // namespace aicpu

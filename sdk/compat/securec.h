// Memory functions that check the size of their destination. Each returns EOK, or an error code
// after writing nothing. A count of 0 always succeeds, since tensors may be empty.
#pragma once

#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#ifndef EOK
#define EOK 0
#endif

// Kernels cut long copies into pieces of this size. Here, longer ones work too.
#define SECUREC_MEM_MAX_LEN 0x7fffffffUL

using errno_t = int;

inline errno_t memmove_s(void* destination, size_t capacity, const void* source, size_t count) {
  if (count == 0) return EOK;
  if (destination == nullptr || source == nullptr) return EINVAL;
  if (count > capacity) return ERANGE;
  std::memmove(destination, source, count);
  return EOK;
}

// The ranges may overlap.
inline errno_t memcpy_s(void* destination, size_t capacity, const void* source, size_t count) {
  return memmove_s(destination, capacity, source, count);
}

inline errno_t memset_s(void* destination, size_t capacity, int byte, size_t count) {
  if (count == 0) return EOK;
  if (destination == nullptr) return EINVAL;
  if (count > capacity) return ERANGE;
  std::memset(destination, byte, count);
  return EOK;
}

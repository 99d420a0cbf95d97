#pragma once

#include <complex>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "kernel_log.h"

namespace aicpu {

// Adds to an element that other threads also add to. Only the sum is atomic: it orders nothing.
template <typename T>
void AtomicAdd(T* address, T addend) {
  // An integer of the same size, since a class such as Eigen::half may promise less alignment.
  using Bits = std::conditional_t<
      sizeof(T) == 1, uint8_t,
      std::conditional_t<sizeof(T) == 2, uint16_t,
                         std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>>;
  static_assert(sizeof(T) == sizeof(Bits), "AtomicAdd takes elements of 1, 2, 4 or 8 bytes");
  auto* bits = reinterpret_cast<Bits*>(address);
  Bits seen = __atomic_load_n(bits, __ATOMIC_RELAXED);
  Bits wanted = 0;
  do {
    T sum;
    std::memcpy(static_cast<void*>(&sum), &seen, sizeof(T));
    sum = static_cast<T>(sum + addend);
    std::memcpy(&wanted, &sum, sizeof(T));
  } while (!__atomic_compare_exchange_n(bits, &seen, wanted, /*weak=*/true, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED));
}

// The two parts are added one after the other.
template <typename T>
void AtomicAdd(std::complex<T>* address, std::complex<T> addend) {
  T* parts = reinterpret_cast<T*>(address);
  AtomicAdd(parts, addend.real());
  AtomicAdd(parts + 1, addend.imag());
}

}  // namespace aicpu

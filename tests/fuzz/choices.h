#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <string_view>

namespace opserve::fuzz {

// Reads a fuzzer's input as a series of decisions. Past its end, each is the first and plainest.
class Choices {
 public:
  explicit Choices(std::string_view input) : rest_(input) {}

  uint64_t Bytes(size_t count) {
    uint64_t value = 0;
    for (; count > 0 && !rest_.empty(); --count, rest_.remove_prefix(1)) {
      value = (value << 8U) | static_cast<uint8_t>(rest_.front());
    }
    return value;
  }

  // REQUIRES: 0 < bound <= 65536.
  size_t Below(size_t bound) { return Bytes(bound <= 256 ? 1 : 2) % bound; }
  int64_t Between(int64_t min, int64_t max) {
    return min + static_cast<int64_t>(Below(max - min + 1));
  }
  bool OneIn(size_t odds) { return Below(odds) == odds - 1; }

  template <typename Options>
  auto Pick(const Options& options) {
    return std::data(options)[Below(std::size(options))];
  }
  template <typename T>
  T Pick(std::initializer_list<T> options) {
    return options.begin()[Below(options.size())];
  }

  std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
};

}  // namespace opserve::fuzz

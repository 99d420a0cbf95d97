// A binary encoding for two processes of one build. It keeps protobuf out of workers, whose plugins
// may bring their own. A struct takes part through `Fields(archive, value)`, which lists its
// members for both directions.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>

#include "absl/status/status.h"
#include "core/buffer.h"
#include "core/status.h"

namespace opserve {

template <typename T>
concept PlainNumber = std::is_arithmetic_v<T> || std::is_enum_v<T>;

class ArchiveWriter {
 public:
  explicit ArchiveWriter(std::string& bytes) : bytes_(bytes) {}

  void operator()(const auto&... values) { (Put(values), ...); }

 private:
  template <typename T>
  void Put(const T& value) {
    if constexpr (PlainNumber<T>) {
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof(value));
    } else if constexpr (std::ranges::range<T>) {
      Put(uint64_t{value.size()});
      for (const typename T::value_type& element : value) Put(element);
    } else {
      Fields(*this, const_cast<T&>(value));
    }
  }

  void Put(std::string_view text) {
    Put(uint64_t{text.size()});
    bytes_.append(text);
  }
  void Put(const std::string& text) { Put(std::string_view(text)); }
  void Put(const absl::Status& status) { (*this)(status.code(), StdView(status.message())); }
  void Put(const Buffer& buffer) {
    Put(static_cast<bool>(buffer));
    if (buffer) Put(std::string_view(reinterpret_cast<const char*>(buffer.data()), buffer.size()));
  }

  template <typename Key, typename Value>
  void Put(const std::pair<Key, Value>& entry) {
    (*this)(entry.first, entry.second);
  }
  template <typename T>
  void Put(const std::optional<T>& value) {
    Put(value.has_value());
    if (value) Put(*value);
  }
  template <typename... Ts>
  void Put(const std::variant<Ts...>& value) {
    Put(static_cast<uint8_t>(value.index()));
    std::visit([this](const auto& held) { this->Put(held); }, value);
  }

  std::string& bytes_;
};

// Takes any bytes. Its time and memory are in proportion to their length.
class ArchiveReader {
 public:
  explicit ArchiveReader(std::string_view bytes) : rest_(bytes) {}

  void operator()(auto&... values) { (Get(values), ...); }

  bool read_exactly_all() const { return ok_ && rest_.empty(); }

 private:
  template <typename T>
  T Take() {
    T value{};
    Get(value);
    return value;
  }

  std::string_view TakeBytes(uint64_t count) {
    ok_ = ok_ && count <= rest_.size();
    const std::string_view taken = rest_.substr(0, ok_ ? count : 0);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  template <typename T>
  void Get(T& value) {
    if constexpr (PlainNumber<T>) {
      const std::string_view bytes = TakeBytes(sizeof(value));
      bytes.copy(reinterpret_cast<char*>(&value), sizeof(value));
    } else if constexpr (std::ranges::range<T>) {
      for (auto count = Take<uint64_t>(); ok_ && count > 0; --count) {
        value.push_back(Take<typename T::value_type>());
      }
    } else {
      Fields(*this, value);
    }
  }

  void Get(bool& value) { value = Take<uint8_t>() != 0; }
  void Get(std::string& text) { text = TakeBytes(Take<uint64_t>()); }
  void Get(absl::Status& status) {
    const auto code = Take<absl::StatusCode>();
    status = absl::Status(code, Take<std::string>());
  }
  void Get(Buffer& buffer) {
    if (!Take<bool>()) return;
    const std::string_view bytes = TakeBytes(Take<uint64_t>());
    buffer = Buffer::CopyOf(bytes.data(), bytes.size());
  }

  template <typename Key, typename Value, typename Less>
  void Get(std::map<Key, Value, Less>& entries) {
    for (auto count = Take<uint64_t>(); ok_ && count > 0; --count) {
      auto key = Take<Key>();
      entries.insert_or_assign(std::move(key), Take<Value>());
    }
  }
  template <typename T>
  void Get(std::optional<T>& value) {
    if (Take<bool>()) value = Take<T>();
  }
  template <typename... Ts>
  void Get(std::variant<Ts...>& value) {
    const size_t wanted = Take<uint8_t>();
    ok_ = ok_ && wanted < sizeof...(Ts);
    size_t index = 0;
    ((index++ == wanted ? Get(value.template emplace<Ts>()) : void()), ...);
  }

  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace opserve

#pragma once

#include <string>
#include <type_traits>
#include <vector>

#include "core/attr.h"
#include "core/tensor.h"

namespace opserve {

// Writes values so that no two lists of them give the same bytes.
class KeyWriter {
 public:
  template <typename T>
    requires std::has_unique_object_representations_v<T> || std::is_floating_point_v<T>
  void Add(const T& value) {
    key_.append(reinterpret_cast<const char*>(&value), sizeof(value));
  }

  void Add(const std::string& text) {
    Add(text.size());
    key_ += text;
  }

  void Add(const Buffer& bytes) {
    Add(bytes.size());
    if (bytes) key_.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  }

  void Add(const Tensor& tensor) {
    Add(tensor.name);
    AddDescription(tensor);
    Add(tensor.ranges);
    Add(tensor.data);
  }

  void Add(const AttrMap& attrs) {
    Add(attrs.size());
    for (const auto& [name, attr] : attrs) {
      Add(name);
      Add(attr.index());
      std::visit([this](const auto& value) { Add(value); }, attr);
    }
  }

  template <typename T>
  void Add(const std::vector<T>& items) {
    Add(items.size());
    for (const T& item : items) Add(item);
  }

  // Its dtype, format and shape.
  void AddDescription(const Tensor& tensor) {
    Add(tensor.dtype);
    Add(tensor.format);
    Add(tensor.shape.size());
    for (const int64_t dim : tensor.shape) Add(dim);
  }

  std::string Finish() && { return std::move(key_); }

 private:
  std::string key_;
};

}  // namespace opserve

// How Scatter combines items, for each dtype.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "kernels/loops/move/scatter.h"

namespace aicpu::scatter {

inline constexpr int kTileBits = 12;
inline constexpr int64_t kTileElements = int64_t{1} << kTileBits;
inline constexpr int64_t kLargestStateSize = 32;

// An item's number and its row, counted from the start of its tile, in one word.
struct PlacedItem {
  uint64_t bits;

  static PlacedItem Of(int64_t item, int64_t row) {
    return {static_cast<uint64_t>(item << kTileBits | row)};
  }
  int64_t item() const { return static_cast<int64_t>(bits >> kTileBits); }
  int64_t row() const { return static_cast<int64_t>(bits % kTileElements); }
};

// Some columns of the items, and the states that they go to, which have no other columns.
struct FoldArea {
  const void* items;
  int64_t item_stride;
  int64_t width;
  void* states;
};

// Scatter's view of a dtype and a way to combine.
struct Folder {
  int64_t value_size;
  int64_t state_size;
  int64_t values_per_element = 1;
  void (*load)(const void* values, int64_t count, void* states);
  void (*fold_rows)(const FoldArea& area, int64_t first_item, std::span<const int64_t> rows);
  void (*fold_placed)(const FoldArea& area, std::span<const PlacedItem> placed);
  void (*store)(const void* states, int64_t count, void* values);  // At most a tile.
  // Only sums are made in parts.
  void (*start_sums)(int64_t count, void* states) = nullptr;
  void (*merge)(const void* more, int64_t count, void* states) = nullptr;
};

struct Folders {
  Folder usual = {};
  std::optional<Folder> roomy;  // For a second attempt, if the usual states can overflow.
};

uint32_t ChooseFolders(Combine combine, const Tensor& target, Folders& folders);

}  // namespace aicpu::scatter

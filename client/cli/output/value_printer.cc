#include "client/cli/output/value_printer.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

#include "core/text/element_text.h"

namespace opserve::cli {
namespace {

constexpr size_t kLineWidth = 100;
constexpr int64_t kMostElementsShown = 1000;
constexpr int64_t kShownAtEachEnd = 3;

// The indices to show along an axis, with kGap where some are left out.
using Shown = std::vector<int64_t>;
constexpr int64_t kGap = -1;

Shown FirstAndLast(int64_t dim, int64_t first, int64_t last) {
  Shown shown(std::min(dim, first + last));
  std::iota(shown.begin(), shown.end(), 0);
  if (dim > first + last) {
    std::iota(shown.begin() + first, shown.end(), dim - last);
    shown.insert(shown.begin() + first, kGap);
  }
  return shown;
}

std::vector<Shown> ChooseShown(DimsView shape) {
  const bool is_long = ElementCount(shape) > kMostElementsShown;
  const int64_t each_end = is_long ? kShownAtEachEnd : kMostElementsShown;
  std::vector<Shown> axes(shape.size());
  int64_t count = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    // At a high rank even the ends are too many, so outer axes show one item.
    count = std::min(count * std::min(shape[axis], 2 * each_end), kMostElementsShown + 1);
    axes[axis] = count > kMostElementsShown ? FirstAndLast(shape[axis], 1, 0)
                                            : FirstAndLast(shape[axis], each_end, each_end);
  }
  return axes;
}

// REQUIRES: the tensor has data, and is not empty.
class ValuePrinter {
 public:
  explicit ValuePrinter(const Tensor& tensor) : tensor_(tensor), shown_(ChooseShown(tensor.shape)) {
    if (rank() > 1) column_width_ = Widest(0, 0);
  }

  std::string Print() && {
    Append(0, 0);
    return std::move(text_);
  }

 private:
  size_t rank() const { return tensor_.shape.size(); }

  std::string Cell(int64_t position) const {
    const std::string cell = ElementToString(ElementAt(tensor_, position), tensor_.dtype);
    return std::string(std::max(column_width_, cell.size()) - cell.size(), ' ') + cell;
  }

  // Here and below, `outer` is the row-major position within the axes before `axis`.
  size_t Widest(size_t axis, int64_t outer) const {
    if (axis == rank()) return Cell(outer).size();
    size_t widest = 0;
    for (const int64_t index : shown_[axis]) {
      if (index == kGap) continue;
      widest = std::max(widest, Widest(axis + 1, (outer * tensor_.shape[axis]) + index));
    }
    return widest;
  }

  void Append(size_t axis, int64_t outer) {
    if (axis == rank()) {
      AppendWord(Cell(outer));
      return;
    }
    text_ += '[';
    for (const int64_t index : shown_[axis]) {
      if (index != 0) AppendSeparator(axis);
      if (index == kGap) {
        AppendWord("...");
      } else {
        Append(axis + 1, (outer * tensor_.shape[axis]) + index);
      }
    }
    text_ += ']';
  }

  // Rows go on lines of their own, with a blank line between matrices.
  void AppendSeparator(size_t axis) {
    if (axis + 1 == rank()) {
      text_ += ", ";
    } else {
      text_ += axis + 2 == rank() ? "," : ",\n";
      StartLine(axis + 1);
    }
  }

  void AppendWord(const std::string& word) {
    const size_t line_width = text_.size() - line_start_ + word.size() + rank();
    if (line_width > kLineWidth && text_.ends_with(", ")) {
      text_.pop_back();
      StartLine(rank());
    }
    text_ += word;
  }

  void StartLine(size_t indent) {
    text_ += '\n';
    line_start_ = text_.size();
    text_.append(indent, ' ');
  }

  const Tensor& tensor_;
  const std::vector<Shown> shown_;
  size_t column_width_ = 0;
  std::string text_;
  size_t line_start_ = 0;
};

}  // namespace

std::string ValuesToText(const Tensor& tensor) {
  return tensor.data.size() == 0 ? "[]" : ValuePrinter(tensor).Print();
}

}  // namespace opserve::cli

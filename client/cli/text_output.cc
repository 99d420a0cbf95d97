#include "client/cli/text_output.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/element_text.h"
#include "core/notation.h"
#include "core/status.h"
#include "core/text.h"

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

struct Row {
  std::string term;
  std::string meaning;
};

std::string Table(const std::vector<Row>& rows, std::string_view indent) {
  size_t width = 0;
  for (const Row& row : rows) width = std::max(width, row.term.size());
  std::string text;
  for (const auto& [term, meaning] : rows) {
    const std::string gap(meaning.empty() ? 0 : width + 2 - term.size(), ' ');
    text += Cat(indent, term, gap, meaning, "\n");
  }
  return text;
}

Row RowOf(const OpSummary& op) { return {Printable(op.op_type), Printable(op.summary)}; }

Row RowOf(const Port& port) {
  const std::string name = Printable(port.name);
  const std::string dtypes = port.dtypes == DTypeSet::All() ? "any dtype" : port.dtypes.ToString();
  if (port.kind == PortKind::kDynamic) return {Cat(name, "0, ", name, "1..."), dtypes};
  return {port.kind == PortKind::kOptional ? name + " (optional)" : name, dtypes};
}

Row RowOf(const AttrSpec& attr) {
  const std::string when_absent =
      attr.default_value ? "default " + AttrToString(*attr.default_value) : "required";
  return {Printable(attr.name), Cat(AttrTypeName(attr.type), ", ", when_absent)};
}

Row RowOf(const GraphSummary& graph) { return {Printable(graph.name), Printable(graph.summary)}; }

Row RowOf(const Tensor& tensor) { return {Printable(tensor.name), TypeAndShape(tensor)}; }

Row RowOf(const GraphNode& node) {
  return {Printable(node.name),
          Printable(Cat(node.op_type, "(", absl::StrJoin(node.inputs, ", "), ")"))};
}

Row RowOf(const ResidentTensor& tensor) {
  Row row = RowOf(tensor.description);
  row.meaning += Cat(", ", FormatBytes(tensor.bytes));
  if (tensor.expires_in) {
    row.meaning += Cat(", expires in ",
                       std::chrono::ceil<std::chrono::seconds>(*tensor.expires_in).count(), " s");
  }
  return row;
}

template <typename Items>
std::vector<Row> RowsOf(const Items& items) {
  std::vector<Row> rows;
  rows.reserve(items.size());
  for (const auto& item : items) rows.push_back(RowOf(item));
  return rows;
}

std::string Section(std::string_view title, const std::vector<Row>& rows) {
  return rows.empty() ? "" : Cat("\n", title, ":\n", Table(rows, "  "));
}

std::string Title(const std::string& name, std::string_view description) {
  std::string text = Printable(name) + "\n";
  if (description = Trim(description); description.empty()) return text;
  for (const absl::string_view line : absl::StrSplit(AbslView(description), '\n')) {
    text += Cat(line.empty() ? "" : "  ", Printable(StdView(line)), "\n");
  }
  return text;
}

}  // namespace

std::string Heading(const Tensor& tensor) {
  return Cat(Printable(tensor.name), ": ", TypeAndShape(tensor),
             tensor.format == Format::kNd ? "" : " " + FormatName(tensor.format));
}

std::string TensorToText(const Tensor& tensor) {
  const std::string values = tensor.data.size() == 0 ? "[]" : ValuePrinter(tensor).Print();
  return Cat(Heading(tensor), "\n", values, "\n");
}

std::string HeadingsOf(std::span<const Tensor> tensors) {
  std::string text;
  for (const Tensor& tensor : tensors) text += Heading(tensor) + "\n";
  return text;
}

std::string ResultToText(const OpResult& result, const OutputFiles& files) {
  std::string text;
  for (const Tensor& output : result.outputs) {
    if (const std::string* const path = files.PathOf(output.name)) {
      text += Cat(Heading(output), " -> ", Printable(*path), "\n");
    } else {
      text += output.data ? TensorToText(output) : Heading(output) + " is resident\n";
    }
  }
  return text;
}

std::string GraphsToText(std::span<const GraphSummary> graphs) { return Table(RowsOf(graphs), ""); }

std::string GraphToText(const std::string& name, const Graph& graph,
                        std::span<const Tensor> outputs) {
  return Title(name, graph.description) + Section("Inputs", RowsOf(graph.inputs)) +
         Section("Outputs", RowsOf(outputs)) + Section("Constants", RowsOf(graph.constants)) +
         Section("Nodes", RowsOf(graph.nodes));
}

std::string ResidentsToText(std::span<const ResidentTensor> tensors) {
  return Table(RowsOf(tensors), "");
}

std::string OpsToText(std::span<const OpSummary> ops) { return Table(RowsOf(ops), ""); }

std::string PrototypeToText(const Prototype& prototype) {
  return Title(prototype.op_type, prototype.description) +
         Section("Inputs", RowsOf(prototype.inputs)) +
         Section("Outputs", RowsOf(prototype.outputs)) +
         Section("Attributes", RowsOf(prototype.attrs));
}

}  // namespace opserve::cli

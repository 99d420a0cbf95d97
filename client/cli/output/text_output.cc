#include "client/cli/output/text_output.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "client/cli/output/value_printer.h"
#include "core/status.h"
#include "core/text/notation.h"
#include "core/text/text.h"

namespace opserve::cli {
namespace {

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

Row RowOf(const Tensor& tensor) { return {Printable(tensor.name), TypeAndShape(tensor)}; }

Row RowOf(const GraphNode& node) {
  return {Printable(node.name),
          Printable(Cat(node.op_type, "(", absl::StrJoin(node.inputs, ", "), ")"))};
}

Row RowOf(const ResidentTensor& tensor) {
  Row row = RowOf(tensor.description);
  row.meaning += Cat(", ", FormatBytes(tensor.size_bytes));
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
  return Cat(Heading(tensor), "\n", ValuesToText(tensor), "\n");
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

std::string TimeToText(std::chrono::system_clock::time_point time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", absl::FromChrono(time), absl::UTCTimeZone());
}

std::string GraphsToText(std::span<const GraphSummary> graphs,
                         const std::optional<ReloadOutcome>& last_reload) {
  std::vector<Row> rows;
  for (const GraphSummary& graph : graphs) {
    for (const GraphVersion& each : graph.versions) {
      const std::string about = absl::StrFormat(
          "version %d  %s  %s  loaded in %.3g s  %s", each.version,
          Printable(each.content_hash.substr(0, 12)), FormatBytes(each.memory_bytes),
          std::chrono::duration<double>(each.load_time).count(), Printable(graph.summary));
      rows.push_back(
          {Printable(graph.name), std::string(absl::StripTrailingAsciiWhitespace(about))});
    }
  }
  if (!last_reload) return Table(rows, "");
  const std::string& error = last_reload->error;
  return Cat(Table(rows, ""), "\nThe last reload, at ", TimeToText(last_reload->ended_at),
             error.empty() ? ", succeeded." : Cat(", failed: ", Printable(error)), "\n");
}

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

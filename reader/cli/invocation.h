// What a verb works with: its arguments, its inputs and its output.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "reader/analysis/moments/moment.h"
#include "reader/analysis/process/inventory.h"
#include "reader/analysis/program/sites.h"
#include "reader/analysis/verdict/explain.h"
#include "reader/cli/arguments/arguments.h"
#include "reader/cli/destination/destination.h"
#include "reader/cli/destination/file_names.h"
#include "reader/cli/destination/progress.h"
#include "reader/cli/selection/selection.h"
#include "reader/output/json/writer.h"
#include "reader/output/text/writer.h"

namespace vramshim {

// Whatever it returns lives as long as it does.
class Invocation {
 public:
  Invocation(Arguments arguments, Destination& destination);

  const Arguments& arguments() const { return arguments_; }
  // As given, or else VRAMSHIM_DIR.
  std::vector<std::string> Paths() const;
  std::optional<int> device() const { return arguments_.device(); }
  // --at, or `otherwise`.
  absl::StatusOr<Moment> At(Moment otherwise = {}) const;
  // --limit, with SIZE_MAX for all. Without it JSON is complete, and text has `for_text`.
  size_t Limit(size_t for_text) const;

  absl::StatusOr<const Catalog*> Open(const std::vector<std::string>& paths);
  // The newest job under Paths(), within --job, --rank and --pid. These tell
  // the user what else there was to choose.
  absl::StatusOr<Selection> SelectJob();
  absl::StatusOr<Source*> SelectProcess();
  absl::StatusOr<Inventory> SelectAll();

  // With progress. This one is number `index` of the `count` that will be read.
  Reading Read(Source& source, size_t index = 0, size_t count = 1);
  std::vector<Reading> ReadEach(const std::vector<Source*>& sources);
  // Of a large job, only the telling processes are read in full, unless it `reads_all`.
  absl::StatusOr<Explanation> ExplainJob(const Selection& selection, bool reads_all = false);
  Symbols& symbols() { return symbols_; }
  Sites& sites() { return sites_; }
  Progress& progress() { return progress_; }

  bool wants_json() const {
    return arguments_.Has("--json") || destination_.format() == kJsonFormat;
  }
  const Destination& destination() const { return destination_; }
  bool writes_to_terminal() const { return destination_.is_terminal(); }
  // Three ways to write to -o FILE or standard output.
  std::ostream& out();
  TextWriter& text();
  JsonWriter& json();
  // Calls `write` with json() if that is wanted, and otherwise with text().
  absl::Status Report(auto write) {
    wants_json() ? write(json()) : write(text());
    return absl::OkStatus();
  }

  // A remark on standard error.
  void Notice(std::string_view text);
  // The words of a command that runs `verb` on that process of the selected job.
  std::vector<std::string> CommandFor(std::string_view verb, const ProcessInfo& process) const;

  // For a verb that did its work and found something wrong. The output is kept.
  void set_exit_status(int status) { exit_status_ = status; }
  int exit_status() const { return exit_status_; }

 private:
  Arguments arguments_;
  Destination& destination_;
  Progress progress_;
  std::deque<Catalog> catalogs_;
  std::map<const Source*, std::unique_ptr<Source>> stepped_;
  Symbols symbols_;
  Sites sites_;
  std::optional<TextWriter> text_;
  std::optional<JsonWriter> json_;
  int exit_status_ = 0;
};

// Writes "vramshim-report: text" to standard error.
void Complain(std::string_view text);

}  // namespace vramshim

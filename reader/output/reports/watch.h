// The lines of `watch`.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "reader/analysis/watch/status.h"
#include "reader/output/exports/rows.h"
#include "reader/output/text/writer.h"

namespace vramshim::watch {

// A row for each status and each alert.
class Rows {
 public:
  Rows(RowFormat format, std::ostream& out, bool with_header = true);
  void Write(const Update& update, absl::Time now);

 private:
  void WriteRow(std::string_view time, std::string_view kind, const Status& status,
                std::string_view message);

  RowWriter rows_;
};

// Every alert, and of the statuses those that changed, the fullest `limit` at a time.
class Lines {
 public:
  Lines(TextWriter& out, size_t limit) : out_(out), limit_(limit) {}
  void Write(const Update& update, absl::Time now);

 private:
  struct Shown {
    std::string figures;
    absl::Time at = absl::InfinitePast();
  };

  TextWriter& out_;
  size_t limit_;
  std::map<std::string, Shown> shown_;
  bool has_heading_ = false;
};

// What --exec is told: VRAMSHIM_ALERT_KIND and so on. What is not known is empty.
std::vector<std::string> VariablesOf(const Alert& alert);

}  // namespace vramshim::watch

#include "reader/analysis/program/source_lines.h"

#include <sys/stat.h>

#include <fstream>
#include <ranges>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "reader/analysis/process/process.h"
#include "recorder/fact_names.h"

namespace vramshim {
namespace {

constexpr off_t kMaxFileSize = 8 << 20;

constinit bool is_disabled = false;

struct Beginning {
  std::vector<std::string> lines;  // Up to the frame's own.
  bool changed_since_run = false;
};

std::optional<Beginning> ReadUpTo(const CodeFrame& frame, const ProcessInfo& process) {
  if (is_disabled || frame.line == 0 || !frame.file.ends_with(".py")) return std::nullopt;
  std::string path(frame.file);
  if (!path.starts_with('/')) {
    const auto folder = FindFact(process.facts, fact::kWorkingFolder);
    if (!folder) return std::nullopt;
    path = absl::StrCat(*folder, "/", path);
  }
  struct stat status{};
  if (path.find('\0') != std::string::npos || stat(path.c_str(), &status) != 0 ||
      !S_ISREG(status.st_mode) || status.st_size > kMaxFileSize) {
    return std::nullopt;
  }
  std::ifstream file(path);
  Beginning beginning;
  while (beginning.lines.size() < frame.line) {
    if (!std::getline(file, beginning.lines.emplace_back())) return std::nullopt;
  }
  beginning.changed_since_run =
      process.start_unix_ns && status.st_mtime > *process.start_unix_ns / 1'000'000'000;
  return beginning;
}

}  // namespace

void DisableSourceLines() { is_disabled = true; }

std::optional<SourceLine> ReadSourceLine(const CodeFrame& frame, const ProcessInfo& process) {
  const std::optional<Beginning> beginning = ReadUpTo(frame, process);
  if (!beginning) return std::nullopt;
  const std::string_view line = absl::StripAsciiWhitespace(beginning->lines.back());
  if (line.empty()) return std::nullopt;
  return SourceLine{std::string(line), beginning->changed_since_run};
}

std::optional<std::string> ReadEnclosingClass(const CodeFrame& frame, const ProcessInfo& process) {
  const std::optional<Beginning> beginning = ReadUpTo(frame, process);
  if (!beginning || beginning->changed_since_run) return std::nullopt;
  size_t inner_indent = SIZE_MAX;
  for (const std::string& line : beginning->lines | std::views::reverse) {
    std::string_view code = absl::StripLeadingAsciiWhitespace(line);
    const size_t indent = line.size() - code.size();
    if (indent >= inner_indent) continue;
    if (absl::ConsumePrefix(&code, "class ")) {
      return std::string(code.substr(0, code.find_first_of("(:[ ")));
    }
    if (code.starts_with("def ")) inner_indent = indent;
  }
  return std::nullopt;
}

}  // namespace vramshim

#include "reader/analysis/source_lines.h"

#include <sys/stat.h>

#include <fstream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "reader/analysis/process.h"
#include "recorder/fact_names.h"

namespace vramshim {
namespace {

constexpr off_t kMaxFileSize = 8 << 20;

constinit bool is_disabled = false;

}  // namespace

void DisableSourceLines() { is_disabled = true; }

std::optional<SourceLine> ReadSourceLine(const CodeFrame& frame, const ProcessInfo& process) {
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
  std::string line;
  for (uint32_t number = 0; number < frame.line; ++number) {
    if (!std::getline(file, line)) return std::nullopt;
  }
  absl::StripAsciiWhitespace(&line);
  if (line.empty()) return std::nullopt;
  const bool changed =
      process.start_unix_ns && status.st_mtime > *process.start_unix_ns / 1'000'000'000;
  return SourceLine{line, changed};
}

}  // namespace vramshim

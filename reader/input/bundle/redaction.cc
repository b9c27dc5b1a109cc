#include "reader/input/bundle/redaction.h"

#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "reader/input/bundle/layout.h"
#include "reader/input/import/byte_reader.h"

namespace vramshim::bundle {

bool SaysRedacted(std::string_view manifest) {
  const std::string key = absl::StrCat("\"", kRedacted, "\":");
  const size_t at = manifest.find(key);
  return at != std::string_view::npos &&
         absl::StripLeadingAsciiWhitespace(manifest.substr(at + key.size())).starts_with("true");
}

bool IsRedacted(const ProcessInfo& process) {
  namespace fs = std::filesystem;
  std::error_code error;
  if (fs::exists(fs::path(process.path) / kRedacted, error)) return true;
  // A bundle from an earlier release says so only in its manifest.
  const fs::path job = fs::canonical(process.path, error).parent_path();
  return job.filename() == kRecording &&
         SaysRedacted(ReadHead(job.parent_path() / kManifest).value_or(""));
}

}  // namespace vramshim::bundle

#include "launcher/preload.h"

#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "common/settings.h"
#include "common/site_file.h"
#include "common/text.h"

namespace vramshim::launch {
namespace {

constexpr char kLibraryName[] = "libvramshim.so";

std::string LibraryFolder() { return std::string(shim::InstallPrefix()) + "/lib"; }

// Another copy of the shim gives way, since two would record everything twice.
std::string OtherPreloads(std::string_view preload) {
  std::string others;
  for (std::string_view rest = preload; !rest.empty();) {
    const std::string_view entry = rest.substr(0, rest.find_first_of(" :"));
    rest = shim::Slice(rest, entry.size() + 1);
    if (entry.empty() || entry.substr(entry.rfind('/') + 1) == kLibraryName) continue;
    others.append(entry).append(":");
  }
  return others;
}

}  // namespace

std::string LibraryPath() { return LibraryFolder() + "/" + kLibraryName; }

std::string ReportPath() { return std::string(shim::InstallPrefix()) + "/bin/vramshim-report"; }

std::string WhyNotPreloadable() {
  if (shim::InstallPrefix().empty()) return "/proc is not mounted, so the shim cannot be found.";
  const std::string path = LibraryPath();
  if (access(path.c_str(), R_OK) != 0) {
    return path + " cannot be read: " + std::strerror(errno) +
           ". Keep bin/ and lib/ of the installed tree together.";
  }
  if (path.find(':') == std::string::npos) return "";
  return path + " has a colon in it, which LD_PRELOAD cannot express. Move the installed tree.";
}

std::vector<Assignment> PreloadVariables(std::string_view preload, std::string_view search_path) {
  // A sanitizer's runtime insists on coming first.
  const std::string others = OtherPreloads(preload);
  if (LibraryPath().find(' ') == std::string::npos) return {{"LD_PRELOAD", others + LibraryPath()}};
  // A space ends an entry of LD_PRELOAD, but not one of the search path.
  std::string search(search_path);
  search.insert(0, LibraryFolder() + (search.empty() ? "" : ":"));
  return {{"LD_PRELOAD", others + kLibraryName}, {"LD_LIBRARY_PATH", search}};
}

void AnchorRecordingFolder() {
  const setting::Setting& setting = setting::Named("VRAMSHIM_DIR");
  std::string_view pattern = shim::TextOf(setting);
  std::string anchored;
  if (!pattern.starts_with('/') && pattern != "~" && !pattern.starts_with("~/")) {
    char start[PATH_MAX];
    if (getcwd(start, sizeof(start)) == nullptr) return;
    for (const char c : std::string_view(start)) anchored.append(c == '%' ? 2 : 1, c);
    if (!anchored.ends_with('/')) anchored += '/';
    if (pattern.starts_with("./")) pattern.remove_prefix(2);
  }
  setenv(setting.variable, anchored.append(pattern).c_str(), 1);
}

std::string ShellWord(std::string_view word) {
  shim::Text quoted;
  shim::AppendShellWord(quoted, word);
  return std::string(quoted.view());
}

std::string JsonString(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\' || static_cast<uint8_t>(c) < ' ') {
      char escape[8];
      std::snprintf(escape, sizeof(escape), "\\u%04x", c);
      quoted += escape;
    } else {
      quoted += c;
    }
  }
  return quoted + '"';
}

}  // namespace vramshim::launch

#include "shim/torch/library.h"

#include <fcntl.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstring>
#include <utility>

#include "common/probe/lines.h"
#include "shim/system/loaded_object.h"
#include "shim/system/loader.h"
#include "shim/system/peek.h"
#include "shim/torch/abi.h"

namespace vramshim::shim::torch {
namespace {

constinit char version[64] = {};

constexpr std::pair<uint64_t, uint64_t> kNewestRelease = {2, 16};

// The extension module is the one library that lies beside version.py in every distribution.
bool FindVersionFile(const ListedObject& library, void* buffer) {
  constexpr char kFile[] = "/torch/version.py";
  auto& path = *static_cast<char (*)[PATH_MAX]>(buffer);
  const size_t module = PeekText(library.path, path).find("/torch/_C.");
  if (module == std::string_view::npos || module + sizeof kFile > sizeof path) return false;
  std::memcpy(path + module, kFile, sizeof kFile);
  return true;
}

}  // namespace

std::string_view ReadTorchVersion() {
  char buffer[PATH_MAX];
  if (!WalkLoadersList(FindVersionFile, buffer)) return {};
  const int file = open(buffer, O_RDONLY | O_CLOEXEC);
  if (file < 0) return {};
  const ssize_t size = read(file, buffer, sizeof(buffer) - 1);
  close(file);
  if (size <= 0) return {};
  buffer[size] = '\0';

  const char* line = std::strstr(buffer, "__version__ =");
  if (line == nullptr) return {};
  line += std::strcspn(line, "'\"\n");
  if (*line != '\'' && *line != '"') return {};
  ++line;
  std::snprintf(version, sizeof(version), "%.*s", static_cast<int>(std::strcspn(line, "'\"\n")),
                line);
  return version;
}

bool IsKnownRelease(std::string_view text) {
  const probe::Figure major = probe::LeadingNumber(probe::TakeUntil(text, '.'));
  const probe::Figure minor = probe::LeadingNumber(text);
  return major && minor && std::pair(*major, *minor) <= kNewestRelease;
}

bool ProfilerCallsReachUs(const void* address_in_c10_cuda) {
  const std::optional<LoadedObject> caller = LoadedObject::At(address_in_c10_cuda);
  if (!caller || !caller->Imports(VRAMSHIM_REPORT_MEMORY_USAGE)) return false;
  const void* first = nullptr;
  VisitScopesOf(nullptr, [&](const LoadedObject& object) {
    first = object.Find(VRAMSHIM_REPORT_MEMORY_USAGE).address;
    return first != nullptr;
  });
  return IsInThisLibrary(first);
}

}  // namespace vramshim::shim::torch

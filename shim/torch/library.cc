#include "shim/torch/library.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstring>

#include "shim/system/loader.h"
#include "shim/system/loader_list.h"
#include "shim/torch/abi.h"

namespace vramshim::shim::torch {
namespace {

constinit char version[64] = {};

// The extension module is the one library that lies beside version.py in every distribution.
int FindVersionFile(dl_phdr_info* library, size_t /*size*/, void* path) {
  const char* const module = std::strstr(library->dlpi_name, "/torch/_C.");
  if (module == nullptr) return 0;
  std::snprintf(static_cast<char*>(path), PATH_MAX, "%.*s/torch/version.py",
                static_cast<int>(module - library->dlpi_name), library->dlpi_name);
  return 1;
}

const link_map* LibraryAt(const void* address) {
  Dl_info info;
  void* library = nullptr;
  if (dladdr1(address, &info, &library, RTLD_DL_LINKMAP) == 0) return nullptr;
  return static_cast<const link_map*>(library);
}

bool NamesSymbol(const link_map& library, std::string_view name) {
  uintptr_t strings = 0;
  size_t size = 0;
  for (const ElfW(Dyn)* entry = library.l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_STRTAB) strings = entry->d_un.d_ptr;
    if (entry->d_tag == DT_STRSZ) size = entry->d_un.d_val;
  }
  // The loader relocates this entry only where the dynamic section is writable.
  if (strings < library.l_addr) strings += library.l_addr;
  return memmem(reinterpret_cast<const void*>(strings), size, name.data(), name.size()) != nullptr;
}

}  // namespace

std::string_view ReadTorchVersion() {
  char buffer[PATH_MAX];
  if (WalkLoadersList(FindVersionFile, buffer) == 0) return {};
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

bool ProfilerCallsReachUs(const void* address_in_c10_cuda) {
  const link_map* const caller = LibraryAt(address_in_c10_cuda);
  return caller != nullptr && NamesSymbol(*caller, VRAMSHIM_REPORT_MEMORY_USAGE) &&
         LibraryAt(NextDlsym()(RTLD_DEFAULT, VRAMSHIM_REPORT_MEMORY_USAGE)) == LibraryAt(version);
}

}  // namespace vramshim::shim::torch

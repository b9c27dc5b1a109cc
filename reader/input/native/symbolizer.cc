#include "reader/input/native/symbolizer.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <map>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "reader/input/native/debug_info.h"
#include "reader/input/native/elf_file.h"
#include "reader/input/native/file_search.h"
#include "reader/input/native/function_name.h"

namespace vramshim::native {

class Module {
 public:
  explicit Module(ModuleFiles files) : files_(std::move(files)) {
    if (ElfFile* const file = files_.debug ? files_.debug.get() : files_.binary.get()) {
      debug_info_.emplace(*file);
    }
  }

  const std::vector<Location>& At(uint64_t address) {
    const auto [entry, added] = known_.try_emplace(address);
    if (added && debug_info_) entry->second = Describe(address);
    return entry->second;
  }

 private:
  std::vector<Location> Describe(uint64_t address) {
    std::vector<Location> locations = debug_info_->At(address);
    // The symbol table has the full name even where the debug information has only its last part.
    for (ElfFile* const file : {files_.debug.get(), files_.binary.get()}) {
      const char* const symbol = file != nullptr ? file->FunctionAt(address) : nullptr;
      if (symbol == nullptr) continue;
      if (locations.empty()) locations.emplace_back();
      locations.back().function = FunctionName(symbol);
      break;
    }
    return locations;
  }

  ModuleFiles files_;
  std::optional<DebugInfo> debug_info_;
  std::map<uint64_t, std::vector<Location>> known_;
};

struct Symbolizer::State {
  std::mutex mutex;
  bool is_disabled = false;
  std::vector<std::string> folders;
  std::map<std::pair<std::string, std::string>, Module> modules;
};

Symbolizer& Symbolizer::Shared() {
  static Symbolizer* const shared = new Symbolizer;
  return *shared;
}

Symbolizer::Symbolizer() : state_(std::make_unique<State>()) {}
Symbolizer::~Symbolizer() = default;

absl::Status Symbolizer::AddFolder(const std::string& folder) {
  if (access((folder + "/.").c_str(), X_OK) != 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("cannot look for symbols in ", folder, ": ", std::strerror(errno),
                     ". Name a folder that holds binaries or debug files."));
  }
  const std::lock_guard lock(state_->mutex);
  if (!absl::c_linear_search(state_->folders, folder)) state_->folders.push_back(folder);
  return absl::OkStatus();
}

void Symbolizer::Disable() {
  const std::lock_guard lock(state_->mutex);
  state_->is_disabled = true;
}

std::span<const Location> Symbolizer::Find(std::string_view path, std::string_view build_id,
                                           uint64_t address) {
  const std::lock_guard lock(state_->mutex);
  if (state_->is_disabled) return {};
  const std::pair<std::string, std::string> key(path, build_id);
  auto module = state_->modules.find(key);
  if (module == state_->modules.end()) {
    module =
        state_->modules.try_emplace(key, FindModuleFiles(key.first, key.second, state_->folders))
            .first;
  }
  return module->second.At(address);
}

}  // namespace vramshim::native

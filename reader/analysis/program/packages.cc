#include "reader/analysis/program/packages.h"

#include <set>

#include "absl/strings/strip.h"
#include "reader/analysis/program/sites.h"
#include "recorder/files.h"

namespace vramshim {

std::map<std::string, std::string> ListPackages(const Reading& reading) {
  constexpr Position kEnoughEvents = 20'000;
  Replay(reading, [](const Event&, const Model& model) {
    return model.now().position < kEnoughEvents;
  }).IgnoreError();

  std::set<std::string_view> folders;
  for (StackId stack = 1; stack < reading.symbols.stack_count(); ++stack) {
    const std::string_view file = reading.symbols.text(reading.symbols.frame(stack).file);
    if (const auto inner = WithinPackages(file))
      folders.insert(file.substr(0, file.size() - inner->size()));
  }
  std::map<std::string, std::string> packages;
  for (const std::string_view folder : folders) {
    recorder::FolderReader reader{recorder::Path(folder)};
    for (recorder::FolderEntry entry{}; reader.Next(entry);) {
      const size_t dash = entry.name.find('-');
      if (absl::ConsumeSuffix(&entry.name, ".dist-info") && dash < entry.name.size()) {
        packages.emplace(entry.name.substr(0, dash), entry.name.substr(dash + 1));
      }
    }
  }
  return packages;
}

}  // namespace vramshim

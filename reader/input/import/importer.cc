#include "reader/input/import/importer.h"

#include <initializer_list>

#include "absl/strings/str_join.h"
#include "reader/input/kineto/importer.h"
#include "reader/input/smi/importer.h"
#include "reader/input/stormlog/importer.h"
#include "reader/input/torch_snapshot/importer.h"
#include "reader/input/vramwatch/importer.h"

namespace vramshim {
namespace {

constexpr Importer kTableImporter = {"nvidia-smi logs", smi::Open, smi::Recognises, nullptr};

// The first that recognises an input gets it, so the stricter formats come first.
const std::initializer_list<Importer> kImporters = {
    {"PyTorch snapshots", torch_snapshot::Open, torch_snapshot::Recognises, nullptr},
    {"torch.profiler traces", kineto::Open, kineto::Recognises, nullptr},
    {"Stormlog's output", stormlog::Open, stormlog::RecognisesFile, stormlog::RecognisesFolder},
    {"vramwatch files", vramwatch::Open, vramwatch::Recognises, nullptr},
    kTableImporter,
};

}  // namespace

const Importer* FindFileImporter(std::string_view head) {
  for (const Importer& importer : kImporters) {
    if (importer.recognises_file != nullptr && importer.recognises_file(head)) return &importer;
  }
  return nullptr;
}

const Importer& TableImporter() { return kTableImporter; }

const Importer* FindFolderImporter(const std::string& folder) {
  for (const Importer& importer : kImporters) {
    if (importer.recognises_folder != nullptr && importer.recognises_folder(folder)) {
      return &importer;
    }
  }
  return nullptr;
}

std::string ListImportedFormats() {
  return absl::StrJoin(kImporters, ", ", [](std::string* text, const Importer& importer) {
    text->append(importer.name);
  });
}

}  // namespace vramshim

#include "reader/cli/doctor/trial.h"

#include <csignal>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/settings.h"
#include "reader/analysis/process/process.h"
#include "reader/cli/doctor/specimens.h"
#include "reader/input/catalog.h"
#include "reader/model/replay.h"
#include "recorder/fact_names.h"
#include "recorder/recorder.h"
#include "recorder/writer.h"

namespace vramshim::doctor {
namespace {

void Observe(const Event& event, const Symbols& symbols, Trial& trial) {
  const bool is_block = event.kind == format::Kind::kBlockAlloc &&
                        event.As<format::BlockAlloc>().requested == kSpecimenBytes;
  const bool is_driver = event.kind == format::Kind::kDriverAlloc &&
                         event.As<format::DriverAlloc>().size == kSpecimenBytes;
  if (!is_block && !is_driver) return;
  trial.has_block |= is_block;
  trial.has_driver_event |= is_driver;
  trial.has_scope |= symbols.text(symbols.scope(event.scope).name) == kSpecimenName;
  for (StackId stack = event.stack; stack != 0; stack = symbols.frame(stack).parent) {
    const Frame& frame = symbols.frame(stack);
    trial.has_native_stack |= frame.kind == FrameKind::kNative;
    trial.has_python_stack |= symbols.text(frame.function) == kSpecimenName;
  }
}

}  // namespace

std::string Trial::WhyOff(std::string_view layer) const {
  const std::string state = FindFact(facts, absl::StrCat(fact::kLayer, layer)).value_or("");
  return state == fact::kLayerOn ? "" : state;
}

Trial ReadTrial(Outcome outcome, const std::string& folder) {
  Trial trial{.outcome = std::move(outcome)};
  const absl::StatusOr<Catalog> catalog = OpenCatalog({&folder, 1});
  if (!catalog.ok()) return trial;
  Symbols symbols;
  for (const Job& job : catalog->jobs) {
    for (const auto& process : job.processes) {
      trial.facts.insert(process->info().facts.begin(), process->info().facts.end());
      const auto observe = [&](const Event& event, const Model&) {
        Observe(event, symbols, trial);
        return true;
      };
      // What cannot be read shows as an allocation that is missing.
      Replay({*process, symbols}, observe).IgnoreError();
    }
  }
  return trial;
}

Trial RecordAndDie(const Children& children, const std::string& root,
                   const std::string& local_root) {
  Outcome outcome = children.Call([&] {
    recorder::Start({.root = root.c_str(),
                     .job = "job",
                     .process = "process",
                     .local_root = local_root.c_str(),
                     .max_size = shim::GetSettings().max_size,
                     .warn = [](const char* message) { Tell(message); }});
    recorder::Flush();  // A recording is found through its real folder.
    recorder::Write({.device = 0}, format::DriverAlloc{.key = 1, .size = kSpecimenBytes});
    std::raise(SIGKILL);
  });
  return ReadTrial(std::move(outcome), root);
}

}  // namespace vramshim::doctor

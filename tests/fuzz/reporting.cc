#include "tests/fuzz/reporting.h"

#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "reader/analysis/steps/find_steps.h"
#include "reader/analysis/verdict/explain.h"
#include "reader/output/exports/perfetto.h"
#include "reader/output/exports/torch_snapshot.h"
#include "reader/output/reports/explain/explain.h"
#include "reader/output/reports/leaks.h"
#include "reader/output/reports/steps.h"

namespace vramshim::fuzz {
namespace {

constexpr size_t kRows = 12;

std::vector<std::string> CommandFor(std::string_view verb, const ProcessInfo& process) {
  return {std::string(verb), process.path};
}

}  // namespace

void WriteReports(const Job& job, Symbols& symbols) {
  if (job.processes.empty()) return;
  std::ostringstream out;
  TextWriter text(out, false);
  JsonWriter json(out);
  Sites sites(symbols);
  JobQuestion question{.job = job.id};
  for (const std::unique_ptr<Source>& source : job.processes) {
    const Reading reading = {*source, symbols};
    question.members.push_back(&source->info());
    question.processes.push_back({reading, sites});
    if (const auto found = FindSteps(reading, std::nullopt); found.ok()) {
      const StepsReport report{source->info(), found->coverage, found->table, found->table.steps,
                               kRows};
      WriteSteps(report, text);
      WriteSteps(report, json);
    }
    WritePerfettoProcess(reading, {}, 0, sites, out).IgnoreError();
    WriteTorchSnapshot(reading, {}, sites, out).IgnoreError();
  }
  const absl::StatusOr<Explanation> explanation = ExplainJob(std::move(question));
  if (!explanation.ok()) return;
  WriteExplanation(*explanation, sites, json);
  WriteExplanation({*explanation, sites, CommandFor}, text);
  for (const ProcessSummary& process : explanation->processes) {
    WriteLeaks(process, kRows, sites, text);
    WriteLeaks(process, kRows, sites, json);
  }
}

}  // namespace vramshim::fuzz

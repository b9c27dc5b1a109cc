#include <cstdint>

#include "reader/analysis/text/units.h"
#include "reader/cli/doctor/checkup.h"
#include "reader/cli/doctor/specimens.h"
#include "reader/cli/verb.h"

namespace vramshim {
namespace {

constexpr int64_t kDefaultLimitNs = 120 * kSecond;

doctor::Checkup Examine(const Arguments& arguments) {
  const doctor::Children children(arguments.Nanoseconds("--timeout").value_or(kDefaultLimitNs));
  doctor::Checkup checkup = Survey(children, arguments.Text("--python"));
  RunSelfTest(
      children,
      {.use_gpu = !arguments.Has("--no-gpu"), .import_frameworks = !arguments.Has("--quick")},
      checkup);
  return checkup;
}

absl::Status RunDoctor(Invocation& call) {
  const Arguments& arguments = call.arguments();
  if (!arguments.paths().empty()) {
    return Misuse("doctor takes no path. To test a folder, set VRAMSHIM_DIR=", arguments.paths()[0],
                  ".");
  }
  if (arguments.Has(doctor::kSpecimenOption)) {
    call.set_exit_status(doctor::RunNativeSpecimen(!arguments.Has("--no-gpu")));
    return absl::OkStatus();
  }
  const doctor::Checkup checkup = Examine(arguments);
  return call.Report([&](auto& out) { WriteCheckup(checkup, out); });
}

}  // namespace

Verb DoctorVerb() {
  return {
      .name = "doctor",
      .summary = "Describe this machine, and test what can be recorded on it",
      .options = {{"--python", Takes::kText, "PATH", "The job's Python (default: the one in PATH)"},
                  {"--quick", Takes::kNothing, "", "Import no framework"},
                  {"--no-gpu", Takes::kNothing, "", "Make no CUDA context"},
                  {"--timeout", Takes::kSeconds, "SECONDS", "For each test (default: 120)"},
                  {doctor::kSpecimenOption, Takes::kNothing, "",
                   "Only be the small job that the test records"}},
      .run = RunDoctor,
      .operands = "",
      .details =
          "The tests make a context on the first visible GPU, and allocate a few MiB. They leave "
          "no file. Problems do not change the exit status: --json counts them."};
}

}  // namespace vramshim

#include <cstdint>

#include "absl/strings/str_cat.h"
#include "reader/cli/doctor/report.h"
#include "reader/cli/doctor/self_test.h"
#include "reader/cli/doctor/specimens.h"
#include "reader/cli/doctor/survey.h"
#include "reader/cli/verb.h"

namespace vramshim {
namespace {

constexpr int64_t kDefaultLimitNs = 120'000'000'000;

Checkup Examine(const Arguments& arguments) {
  const doctor::Children children(arguments.Nanoseconds("--timeout").value_or(kDefaultLimitNs));
  Checkup checkup;
  doctor::SurveyHost(checkup);
  doctor::SurveySettings(children, checkup);
  doctor::SurveyPreloads(checkup);
  doctor::SurveyFolder(children, checkup);
  doctor::SurveyGpus(children, checkup);
  doctor::SurveyPython(children, arguments.Text("--python"), checkup);
  doctor::RunSelfTest(
      children,
      {.use_gpu = !arguments.Has("--no-gpu"), .import_frameworks = !arguments.Has("--quick")},
      checkup);
  return checkup;
}

absl::Status RunDoctor(Invocation& call) {
  const Arguments& arguments = call.arguments();
  if (!arguments.paths().empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "doctor takes no path. To test a folder, set VRAMSHIM_DIR=", arguments.paths()[0], "."));
  }
  if (arguments.Has(doctor::kSpecimenOption)) {
    call.set_exit_status(doctor::RunNativeSpecimen(!arguments.Has("--no-gpu")));
    return absl::OkStatus();
  }
  const Checkup checkup = Examine(arguments);
  call.wants_json() ? WriteCheckup(checkup, call.json()) : WriteCheckup(checkup, call.text());
  return absl::OkStatus();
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

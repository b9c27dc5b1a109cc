#include <fcntl.h>
#include <unistd.h>

#include <iostream>

#include "absl/strings/str_cat.h"
#include "reader/cli/bundling.h"
#include "reader/cli/verb.h"

namespace vramshim {
namespace {

// An earlier bundle may hold what the recording has since lost.
std::string UnusedName(const std::string& stem) {
  std::string name = stem + ".tar.gz";
  for (int number = 2; faccessat(AT_FDCWD, name.c_str(), F_OK, AT_SYMLINK_NOFOLLOW) == 0;
       ++number) {
    name = absl::StrCat(stem, "-", number, ".tar.gz");
  }
  return name;
}

absl::Status RunDiagnose(Invocation& call) {
  const std::optional<std::string> given = call.arguments().Text("--output");
  const bool to_stdout = given && call.destination().Shares(STDOUT_FILENO);
  if (given && call.writes_to_terminal()) {
    return absl::InvalidArgumentError("A bundle is not text. Name a file with -o.");
  }
  ABSL_ASSIGN_OR_RETURN(const Selection selection, call.SelectJob());
  Bundling bundling(call);
  ABSL_RETURN_IF_ERROR(bundling.Prepare(selection));

  const std::string path = given ? *given : UnusedName(bundling.Name());
  Destination named_by_us;
  if (!given) {
    ABSL_RETURN_IF_ERROR(named_by_us.Open(path, kBundleFormat));
  }
  std::ostream& out = given ? call.out() : named_by_us.stream();
  ABSL_RETURN_IF_ERROR(bundling.Write(out));
  ABSL_RETURN_IF_ERROR(named_by_us.Commit());
  if (bundle::ShowsMemoryRisk(bundling.manifest().explanation)) call.set_exit_status(2);

  // A failure to write -o is reported as this returns.
  if (call.arguments().Has("--quiet") || to_stdout || (given && !out.flush()))
    return absl::OkStatus();
  if (call.wants_json()) {
    JsonWriter json(std::cout);
    WriteManifest(bundling.manifest(), path, json);
  } else {
    TextWriter text(std::cout, false);
    WriteManifest(bundling.manifest(), path, text);
  }
  return absl::OkStatus();
}

}  // namespace

Verb DiagnoseVerb() {
  return {
      .name = "diagnose",
      .summary = "Write one file to share, with the recording and its reports",
      .options = ReadingOptions(
          {{"--redact", Takes::kNothing, "", "Remove user names, hosts and home folders"},
           {"--redact-word", Takes::kText, "TEXT", "Remove those and this too; may be repeated"},
           {"--max-snapshots", Takes::kNumber, "N",
            "Of more OOMs than this, take the first and latest (default: 20)"},
           {"--quiet", Takes::kNothing, "", "Do not describe the bundle"}}),
      .run = RunDiagnose,
      .details =
          "The bundle goes to -o, or else to vramshim-JOB.tar.gz. tar opens it, and so does "
          "every verb. The exit status is 2 if it shows an OOM or another memory risk.",
      .format = [](const Arguments& arguments) {
        return std::string(arguments.Has("--output") ? kBundleFormat : "");
      }};
}

}  // namespace vramshim

#include "launcher/aftermath.h"

#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "common/job.h"
#include "common/notice.h"
#include "common/settings.h"
#include "launcher/dumps.h"
#include "launcher/preload.h"
#include "recorder/outcome.h"
#include "recorder/witness.h"

namespace vramshim::launch {
namespace {

using shim::Say;
using Words = std::vector<std::string>;

std::string DescribeEnd(const Outcome& outcome) {
  const int status = outcome.wait_status;
  std::string text = "the command ";
  if (WIFEXITED(status)) {
    text += "exited with status " + std::to_string(WEXITSTATUS(status));
  } else {
    text += "was ended by signal " + std::to_string(WTERMSIG(status)) + " (" +
            strsignal(WTERMSIG(status)) + ")";
  }
  if (const uint64_t kills = outcome.testimony.OomKills().value_or(0); kills != 0) {
    text += ". Meanwhile the kernel killed " + std::to_string(kills) +
            (kills == 1 ? " process" : " processes") + " of its cgroup for lack of host memory";
  }
  return text;
}

void ExplainAbsence() {
  Say("nothing was recorded. The likely reasons:");
  Say("  - The command never used the GPU, or ended before it did.");
  Say("  - Its workers run in a container, on other nodes or with a cleared environment: see "
      "vramshim-run --print-env.");
  Say("  - The program is statically linked or setuid, and so ignores LD_PRELOAD.");
  if (!shim::TextOf(setting::Named("VRAMSHIM_EXCLUDE")).empty()) {
    Say("  - VRAMSHIM_EXCLUDE names it.");
  }
  Say("vramshim-report doctor checks whether recording works on this machine.");
}

// As one of many tasks, as under `srun vramshim-run`, each speaks for its own processes only.
const Words& OwnProcesses(const RecordedJob& job) {
  const bool is_one_task = !job.answered.empty() && shim::IdentifyJob().world_size > 1U;
  return is_one_task ? job.answered : job.added;
}

Words PathsToRead(const RecordedJob& job) {
  const Words& own = OwnProcesses(job);
  return job.had_others || own.size() < job.added.size() ? own : Words{job.folder};
}

recorder::Outcome OutcomeOf(const RecordedJob& job) {
  recorder::OutlineReader reader;
  recorder::Outcome worst = recorder::Outcome::kHealthy;
  for (const std::string& process : OwnProcesses(job)) {
    const recorder::Path folder(process);
    const recorder::ProcessSummary summary = recorder::SummariseProcess(folder);
    if (summary.bytes == 0) continue;
    worst = std::max(worst, recorder::JudgeProcess(folder, summary, reader).outcome);
  }
  return worst;
}

recorder::Outcome OutcomeOfCommand(const Outcome& outcome) {
  const int status = outcome.wait_status;
  if (outcome.testimony.stop_signal()) return recorder::Outcome::kStopped;
  return WIFEXITED(status) ? recorder::OutcomeOfStatus(WEXITSTATUS(status), 0)
                           : recorder::OutcomeOfStatus(0, WTERMSIG(status));
}

// Runs vramshim-report until someone asks to stop.
class Reporter {
 public:
  explicit Reporter(const Supervisor& supervisor) : supervisor_(supervisor) {}

  // Once one task has ended, a scheduler sends SIGTERM to the rest. That may find the task with the
  // first cause still at its bundle, which `despite_sigterm` lets it finish.
  void Run(Words words, const RecordedJob& job, bool despite_sigterm = false) {
    if (interrupted_ || (terminated_ && !despite_sigterm)) return;
    words.insert(words.begin(), ReportPath());
    std::ranges::copy(PathsToRead(job), std::back_inserter(words));
    const pid_t pid = supervisor_.Start(
        {.words = words, .writes_to_stderr = true, .blocks_sigterm = despite_sigterm});
    if (pid < 0) return Say("cannot run " + words[0] + ": " + std::strerror(errno));
    supervisor_.Wait(pid, {[&](int signal) {
                       (signal == SIGTERM ? terminated_ : interrupted_) |=
                           witness::AsksToStop(signal);
                     }});
  }

 private:
  const Supervisor& supervisor_;
  bool interrupted_ = false;
  bool terminated_ = false;
};

void WriteDump(const DumpOptions& options, const RecordedJob& job, const DumpSubject& subject,
               Reporter& reporter) {
  if (!recorder::MakeFolders(recorder::Path(options.folder), 1)) {
    return Say("cannot make " + options.folder + " for --oom-dump-dir: " + std::strerror(errno));
  }
  const std::string name = NewDumpName(subject);
  const std::string path = options.folder + "/" + name;
  const std::string draft = options.folder + "/." + name;
  Words words = {"diagnose", "--quiet", "--output=" + draft};
  if (options.redact) words.emplace_back("--redact");
  reporter.Run(words, job, IsRealFailure(subject.outcome));
  if (!recorder::Exists(recorder::Path(draft))) return;
  if (!PublishDump(draft, path, subject)) {
    return Say("cannot rename the bundle " + ShellWord(draft) + ": " + std::strerror(errno));
  }
  for (const std::string& removed : TrimDumps(options)) {
    if (removed == name) continue;
    Say("removed " + ShellWord(options.folder + "/" + removed) +
        ", since that folder was past its caps.");
  }
  Say(recorder::Exists(recorder::Path(path))
          ? "wrote a bundle to share: " + ShellWord(path)
          : "kept no bundle of this command: " + ShellWord(options.folder) +
                " is at its caps with bundles that tell more.");
}

}  // namespace

void Conclude(const Options& options, const Outcome& outcome, const Supervisor& supervisor) {
  const bool failed = outcome.wait_status != 0;
  // Whoever pressed Ctrl-C knows why it ended, and wants the prompt back.
  if (failed && outcome.testimony.stop_signal() == SIGINT) return;
  if (failed) Say(DescribeEnd(outcome));
  if (outcome.jobs.empty()) return ExplainAbsence();

  std::vector<std::pair<const RecordedJob*, recorder::Outcome>> failures;
  for (const RecordedJob& job : outcome.jobs) {
    const recorder::Outcome fared = OutcomeOf(job);
    if (fared != recorder::Outcome::kHealthy) failures.emplace_back(&job, fared);
  }
  if (failed && failures.empty()) {
    failures.emplace_back(&outcome.jobs.back(), OutcomeOfCommand(outcome));
  }
  Reporter reporter(supervisor);
  if (failed && options.report && !shim::Quiet()) reporter.Run({"explain"}, *failures.back().first);
  if (options.dumps.folder.empty()) return;
  // Of the jobs that one command ran in turn, the later counts as the newer.
  uint64_t end_unix_ns = outcome.testimony.end_unix_ns();
  for (const auto& [job, fared] : failures) {
    const std::string name = job->folder.substr(job->folder.rfind('/') + 1);
    WriteDump(options.dumps, *job, {name, fared, outcome.testimony.start_unix_ns(), end_unix_ns++},
              reporter);
  }
}

}  // namespace vramshim::launch

#include "shim/launch/aftermath.h"

#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "recorder/housekeeping.h"
#include "shim/launch/dumps.h"
#include "shim/launch/preload.h"
#include "shim/system/job.h"
#include "shim/system/notice.h"
#include "shim/system/settings.h"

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

bool HasFailure(const RecordedJob& job) {
  return std::ranges::any_of(OwnProcesses(job), [](const std::string& folder) {
    return recorder::SummariseProcess(recorder::Path(folder)).failed;
  });
}

// Runs vramshim-report until someone asks to stop.
class Reporter {
 public:
  explicit Reporter(const Supervisor& supervisor) : supervisor_(supervisor) {}

  void Run(Words words, const RecordedJob& job) {
    if (interrupted_) return;
    words.insert(words.begin(), ReportPath());
    std::ranges::copy(PathsToRead(job), std::back_inserter(words));
    const pid_t pid = supervisor_.Start({.words = words, .writes_to_stderr = true});
    if (pid < 0) return Say("cannot run " + words[0] + ": " + std::strerror(errno));
    supervisor_.Wait(pid, {[&](int signal) { interrupted_ |= AsksToStop(signal); }});
  }

 private:
  const Supervisor& supervisor_;
  bool interrupted_ = false;
};

void WriteDump(const DumpOptions& options, const RecordedJob& job, Reporter& reporter) {
  if (!recorder::MakeFolders(recorder::Path(options.folder), 1)) {
    return Say("cannot make " + options.folder + " for --oom-dump-dir: " + std::strerror(errno));
  }
  const std::string path = NewDumpPath(options);
  Words words = {"diagnose", "--quiet", "--output=" + path};
  if (options.redact) words.emplace_back("--redact");
  reporter.Run(words, job);
  if (!recorder::Exists(recorder::Path(path))) return;
  Say("wrote a bundle to share: " + ShellWord(path));
  TrimDumps(options, path);
}

}  // namespace

void Conclude(const Options& options, const Outcome& outcome, const Supervisor& supervisor) {
  const bool failed = outcome.wait_status != 0;
  // Whoever pressed Ctrl-C knows why it ended, and wants the prompt back.
  if (failed && outcome.testimony.stop_signal() == SIGINT) return;
  if (failed) Say(DescribeEnd(outcome));
  if (outcome.jobs.empty()) return ExplainAbsence();

  std::vector<const RecordedJob*> failures;
  for (const RecordedJob& job : outcome.jobs) {
    if (HasFailure(job)) failures.push_back(&job);
  }
  if (failed && failures.empty()) failures.push_back(&outcome.jobs.back());
  Reporter reporter(supervisor);
  if (failed && options.report && !shim::Quiet()) reporter.Run({"explain"}, *failures.back());
  if (options.dumps.folder.empty()) return;
  for (const RecordedJob* job : failures) WriteDump(options.dumps, *job, reporter);
}

}  // namespace vramshim::launch

#include "reader/input/sacct.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <mutex>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "reader/input/spawn.h"

namespace vramshim {
namespace {

// A busy controller must not hold up a report.
constexpr absl::Duration kTimeLimit = absl::Seconds(3);
constexpr size_t kMaxOutput = size_t{4} << 20;
// Between the clocks of the node and the controller.
constexpr int64_t kSlackSeconds = 120;

// `serve` and `tui` outlast a job's states.
constexpr absl::Duration kShelfLife = absl::Minutes(1);

constinit bool is_allowed = false;

// Empty unless all of it came in time.
std::string Run(const std::string& filter) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return "";
  const pid_t pid = Spawn(
      {"sacct", "--noheader", "--parsable2", "--duplicates", filter,
       "--format=JobIDRaw,State,Start,End"},
      {.output = ends[1], .replaced = "SLURM_TIME_FORMAT=", .variables = {"SLURM_TIME_FORMAT=%s"}});
  close(ends[1]);
  const absl::Time deadline = absl::Now() + kTimeLimit;
  std::string output;
  ssize_t got = 1;
  while (got > 0 && output.size() < kMaxOutput) {
    pollfd request = {.fd = ends[0], .events = POLLIN};
    const int64_t left = absl::ToInt64Milliseconds(deadline - absl::Now());
    if (left <= 0 || poll(&request, 1, static_cast<int>(left)) <= 0) break;
    char buffer[4096];
    got = read(ends[0], buffer, sizeof(buffer));
    output.append(buffer, std::max<ssize_t>(got, 0));
  }
  close(ends[0]);
  if (pid != 0) {
    kill(pid, SIGKILL);
    waitpid(pid, nullptr, 0);
  }
  return got == 0 ? output : "";
}

std::string OutputFor(const std::string& filter) {
  struct Answer {
    std::string output;
    absl::Time expiry = absl::InfinitePast();
  };
  static std::mutex mutex;
  static std::map<std::string, Answer> answers;
  const std::lock_guard lock(mutex);
  Answer& answer = answers[filter];
  if (answer.expiry < absl::Now()) answer = {Run(filter), absl::Now() + kShelfLife};
  return answer.output;
}

std::string VariableOf(const ProcessInfo& process, const std::string& name) {
  const auto fact = process.facts.find("env." + name);
  return fact == process.facts.end() ? "" : fact->second;
}

SlurmAccount FindAccount(const ProcessInfo& process, const std::string& filter) {
  const std::string job = VariableOf(process, "SLURM_JOB_ID");
  if (job.empty() || !std::ranges::all_of(job, absl::ascii_isdigit) || !process.start_unix_ns ||
      !is_allowed) {
    return {};
  }
  const std::string step = VariableOf(process, "SLURM_STEP_ID");
  const std::string own_step = job + "." + (step.empty() ? "batch" : step);
  const int64_t began = *process.start_unix_ns / 1'000'000'000;
  const std::string output = OutputFor(filter);
  SlurmAccount account;
  for (const std::string_view line : absl::StrSplit(output, '\n')) {
    const std::vector<std::string_view> cells = absl::StrSplit(line, '|');
    int64_t start = 0;
    int64_t end = 0;
    // Ids come round again, other clusters use the same ones, and a requeued job has several rows.
    if (cells.size() != 4 || !absl::SimpleAtoi(cells[2], &start) || began + kSlackSeconds < start ||
        (absl::SimpleAtoi(cells[3], &end) && began > end)) {
      continue;
    }
    const SlurmOutcome outcome = {
        std::string(cells[1].substr(0, cells[1].find(' '))),  // "CANCELLED by 7"
        end == 0 ? std::nullopt : std::optional(end)};
    if (cells[0] == job && !account.job) account.job = outcome;
    if (cells[0] == own_step && !account.step) account.step = outcome;
  }
  return account;
}

}  // namespace

void AllowSacct() { is_allowed = true; }

SlurmAccount AskSacct(const ProcessInfo& process) {
  return FindAccount(process, "--jobs=" + VariableOf(process, "SLURM_JOB_ID"));
}

bool IsSuspendedBySlurm(const ProcessInfo& process) {
  const SlurmAccount account = FindAccount(process, "--state=SUSPENDED");
  // A step that ended before the job was suspended has an end.
  return account.job && account.job->state == "SUSPENDED" &&
         !(account.step && account.step->end_unix_seconds);
}

}  // namespace vramshim

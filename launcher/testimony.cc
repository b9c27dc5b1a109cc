#include "launcher/testimony.h"

#include <sys/wait.h>

#include <cstdio>

#include "common/text.h"
#include "recorder/identity.h"
#include "recorder/threads.h"
#include "recorder/witness.h"

namespace vramshim::launch {

Testimony::Testimony()
    : kills_before_(cgroup_.Read().oom_kills), start_unix_ns_(recorder::UnixTimeNs()) {
  const format::FileHeader here = recorder::DescribeThisProcess();
  Set(witness::kBootId, here.boot_id);
  Set(witness::kPidNamespace, here.pid_namespace);
  Set(witness::kOomKillsBefore, kills_before_);
  if (const auto seconds = shim::ParseNumber(shim::Variable("SLURM_JOB_END_TIME"))) {
    Set(witness::kTimeLimitUnixNs, *seconds * recorder::kSecond);
  }
}

void Testimony::NoteStart(pid_t command) { Set(witness::kCommandPid, command); }

bool Testimony::NoteSignal(int signal) {
  if (received_.insert(signal).second) {
    std::string& list = values_[std::string(witness::kReceived)];
    list += (list.empty() ? "" : ",") + std::to_string(signal);
  }
  if (stop_signal_ || !witness::AsksToStop(signal)) return false;
  stop_signal_ = signal;
  Set(witness::kStopSignal, signal);
  Set(witness::kStopUnixNs, recorder::UnixTimeNs());
  return true;
}

void Testimony::NoteOrphan(pid_t pid, int wait_status) {
  // A container that lives for weeks may hand over any number of them.
  constexpr size_t kMaxValues = 1000;
  if (WIFSIGNALED(wait_status) && values_.size() < kMaxValues) {
    SetStatus("." + std::to_string(pid), wait_status);
  }
}

void Testimony::NoteEnd(int wait_status) {
  SetStatus("", wait_status);
  end_unix_ns_ = recorder::UnixTimeNs();
  Set(witness::kEndUnixNs, end_unix_ns_);
  const probe::CgroupMemory memory = cgroup_.Read();
  kills_after_ = memory.oom_kills;
  Set(witness::kOomKillsAfter, kills_after_);
  Set(witness::kCgroupLimitBytes, memory.limit);
}

probe::Figure Testimony::OomKills() const {
  if (!kills_before_ || !kills_after_ || *kills_after_ < *kills_before_) return std::nullopt;
  return *kills_after_ - *kills_before_;
}

bool Testimony::Write(const std::string& job_folder, const std::string& name) const {
  std::string text(witness::kFirstLine);
  for (const auto& [key, value] : values_) text.append(key).append("=").append(value).append("\n");
  const recorder::Path path = (recorder::Path(job_folder) / name).Append(witness::kSuffix);
  const recorder::Path unfinished = recorder::Path(path).Append(format::kUnfinishedSuffix);
  recorder::File file(unfinished, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW);
  if (file && file.Write(text.data(), text.size(), 0) && file.Close() &&
      std::rename(unfinished.c_str(), path.c_str()) == 0) {
    return true;
  }
  recorder::Discard(unfinished);
  return false;
}

void Testimony::Set(std::string_view key, probe::Figure value) {
  if (value) values_[std::string(key)] = std::to_string(*value);
}

void Testimony::SetStatus(const std::string& key_suffix, int wait_status) {
  const bool exited = WIFEXITED(wait_status);
  Set(std::string(exited ? witness::kExitCode : witness::kSignal) + key_suffix,
      exited ? WEXITSTATUS(wait_status) : WTERMSIG(wait_status));
}

}  // namespace vramshim::launch

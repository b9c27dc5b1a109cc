#include "shim/system/session.h"

#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <cinttypes>
#include <cstdio>

#include "common/folders.h"
#include "common/job.h"
#include "common/notice.h"
#include "common/probe/lines.h"
#include "common/settings.h"
#include "common/site_file.h"
#include "common/spare_stack.h"
#include "recorder/fact_names.h"
#include "recorder/job_folders.h"
#include "recorder/presence.h"
#include "recorder/recorder.h"
#include "recorder/threads.h"
#include "shim/system/process_facts.h"
#include "shim/system/roll_call.h"
#include "shim/system/sampler.h"
#include "shim/system/startup.h"
#include "shim/variables/occasions.h"

namespace vramshim::shim {
namespace {

constexpr size_t kMaxDescribers = 16;
constinit std::atomic<void (*)()> describers[kMaxDescribers];

// Reports a thread that locks it twice, as a signal handler's or another preload's hook could.
constinit pthread_mutex_t start_mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
constinit std::atomic<bool> has_tried = false;
constinit std::atomic<bool> has_announced_oom = false;
constinit std::atomic<bool> has_announced_pinned_oom = false;
constinit bool has_named_folder = false;  // A forked child inherits this.
constinit Text attempt_name;              // Empty where the job can have only one.

// An exec keeps the pid, and containers share theirs, so the time is part of it.
Text ProcessFolderName(const Job& job) {
  Text name = job.rank ? Join({"rank", Decimal(*job.rank).view(), "-"}) : Text();
  char tail[48];
  std::snprintf(tail, sizeof(tail), "-%d-%" PRIx64, getpid(),
                recorder::UnixTimeNs() / recorder::kMillisecond);
  return name.Append(ShortHostName().view()).Append(tail);
}

bool StartRecorder(const Job& job, const Text& process_folder) {
  const Settings& settings = GetSettings();
  Text job_folder;
  AppendFileName(job_folder, job.name.view());
  return recorder::Start({
      .root = RecordingRoot(StartingFolder(), job_folder.view()).c_str(),
      .job = job_folder.c_str(),
      .process = process_folder.c_str(),
      .local_root = LocalRoot(StartingFolder(), job_folder.view()).c_str(),
      .max_size = settings.max_size,
      .max_total = settings.max_total,
      .all_roots = RecordingRoot(StartingFolder(), recorder::kJobMark).c_str(),
      .all_local_roots = LocalRoot(StartingFolder(), recorder::kJobMark).c_str(),
      .keeper = (Text(InstallPrefix()) / "libexec/vramshim-keeper").c_str(),
      .warn = [](const char* message) { Say(message); },
  });
}

bool Start() {
  const Job job = IdentifyJob();
  const Text process_folder = ProcessFolderName(job);
  if (!StartRecorder(job, process_folder)) return false;
  WriteProcessFacts(job);
  const Text folder = Text(recorder::JobFolder()) / process_folder.view();
  recorder::WriteFact(fact::kFolder, folder.view());
  AnswerRollCall(folder.view());
  recorder::ShowPresence(folder);
  attempt_name = job.rank || job.name.view() != job.launch.view() ? process_folder : Text();
  StartSampling();
  if (job.local_rank.value_or(job.rank.value_or(0)) == 0 && !has_named_folder) {
    Say(Join({"recording to ", recorder::JobFolder()}).view());
  }
  has_named_folder = true;
  return true;
}

// By its full path, unless the bare name finds it.
Text ReportProgram() {
  constexpr std::string_view kName = "vramshim-report";
  const Text folder = Text(InstallPrefix()) / "bin";
  for (std::string_view rest = Variable("PATH"); !rest.empty();) {
    if (probe::TakeUntil(rest, ':') == folder.view()) return Text(kName);
  }
  return recorder::Exists(folder / kName) ? folder / kName : Text(kName);
}

}  // namespace

bool StartRecording() {
  if (has_tried.load() || Disabled()) return recorder::Active();
  if (pthread_mutex_lock(&start_mutex) != 0) return false;
  const int saved_errno = errno;
  int cancel_state = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  bool started = false;
  if (!has_tried.load()) OnSpareStack([&] { started = Start(); });
  has_tried.store(true);
  pthread_mutex_unlock(&start_mutex);
  // With no lock held, since they call other libraries.
  for (size_t i = 0; started && i < kMaxDescribers; ++i) {
    if (const auto describe = describers[i].load()) describe();
  }
  pthread_setcancelstate(cancel_state, nullptr);
  errno = saved_errno;
  return recorder::Active();
}

void OnRecordingStart(void (*describe)()) {
  for (auto& slot : describers) {
    void (*held)() = nullptr;
    if (slot.compare_exchange_strong(held, describe) || held == describe) break;
  }
  if (recorder::Active()) describe();
}

void ForgetRecordingAfterFork() {
  recorder::DetachAfterFork();
  ForgetSamplingAfterFork();
  variables::ForgetAfterFork();
  start_mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
  has_tried.store(false);
  has_announced_oom.store(false);
  has_announced_pinned_oom.store(false);
}

void AnnounceOom(bool is_pinned_host_memory) {
  if (!recorder::Active()) return;
  const int saved_errno = errno;
  if (!has_announced_oom.load()) recorder::WriteFact(fact::kRanOut, "1");
  if (!is_pinned_host_memory) variables::NoteFailure();
  SampleNow();
  recorder::Flush();
  if (!(is_pinned_host_memory ? has_announced_pinned_oom : has_announced_oom).exchange(true)) {
    OnSpareStack([&] {
      Text message(is_pinned_host_memory ? "out of pinned host memory." : "out of GPU memory.");
      message.Append(" To see why, run: ");
      AppendShellWord(message, ReportProgram().view());
      AppendShellWord(message.Append(" "), recorder::JobFolder());
      // By the time that the command is run, the job may have been started anew.
      if (!attempt_name.view().empty()) message.Append(" --attempt ").Append(attempt_name.view());
      Say(message.view());
    });
  }
  errno = saved_errno;
}

}  // namespace vramshim::shim

// The specification of a witness file: what vramshim-run saw as the parent of a command.
//
//   VRAMSHIM_DIR/<job>/<name>.witness
//
// It is text. The first line is kFirstLine, and each other is `key=value` with decimal numbers.
// What was not seen has no line, and a reader skips keys that it does not know. The file is
// replaced whole, when a signal asks the job to stop and when the command has ended. Every process
// that ran under it has <name> as its fact kNameFact.
#pragma once

#include <csignal>
#include <cstdint>
#include <string_view>

namespace vramshim::witness {

inline constexpr std::string_view kSuffix = ".witness";
inline constexpr std::string_view kFirstLine = "vramshim witness 1\n";
inline constexpr std::string_view kNameFact = "witness";

// As in format::FileHeader. They say whose pids and cgroup the rest is about.
inline constexpr std::string_view kBootId = "boot_id";
inline constexpr std::string_view kPidNamespace = "pid_namespace";

inline constexpr std::string_view kCommandPid = "command_pid";
// The command's, once it has ended. As PID 1 the witness also sees orphans end, and gives one that
// a signal ended the key "signal.PID".
inline constexpr std::string_view kExitCode = "exit_code";
inline constexpr std::string_view kSignal = "signal";
inline constexpr std::string_view kEndUnixNs = "end_unix_ns";

// Every signal that reached the witness, once each and in order, with commas between.
inline constexpr std::string_view kReceived = "received";
// The first of those that asks a job to stop, and when it came.
inline constexpr std::string_view kStopSignal = "stop_signal";
inline constexpr std::string_view kStopUnixNs = "stop_unix_ns";
constexpr bool AsksToStop(uint64_t signal) {
  return signal == SIGTERM || signal == SIGINT || signal == SIGHUP || signal == SIGQUIT ||
         signal == SIGXCPU;
}

inline constexpr std::string_view kOomKillsBefore = "oom_kills_before";
inline constexpr std::string_view kOomKillsAfter = "oom_kills_after";
inline constexpr std::string_view kCgroupLimitBytes = "cgroup_limit_bytes";
// When the scheduler said that it would end the job.
inline constexpr std::string_view kTimeLimitUnixNs = "time_limit_unix_ns";

// Not part of the file. This variable names a file on the witness's node, whose last component is
// <name>. Each process there appends its folder to it, and a null byte.
inline constexpr char kRollVariable[] = "VRAMSHIM_WITNESS";

}  // namespace vramshim::witness

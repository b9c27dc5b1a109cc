// Every setting, for the shim that reads them and for vramshim-run, which has a flag for each.
#pragma once

#include <string_view>

namespace vramshim::setting {

struct Setting {
  const char* variable;
  const char* flag;
  const char* argument;  // Null for a switch.
  const char* fallback;  // The default. Empty if there is none.
  const char* help;
};

inline constexpr Setting kTable[] = {
    {"VRAMSHIM_DIR", "--dir", "FOLDER", "vramshim-out",
     "Where recordings go; %u is the user and %j the job"},
    {"VRAMSHIM_MAX_SIZE", "--max-size", "SIZE", "256M", "Disk budget per process, at least 16M"},
    {"VRAMSHIM_MAX_TOTAL", "--max-total", "SIZE", "10G",
     "Past this, old recordings in the folder are removed; 0 keeps all"},
    {"VRAMSHIM_STACKS", "--stacks", "none|python|all", "python", "Which call stacks to record"},
    {"VRAMSHIM_PHASES", "--phases", nullptr, "1", "Record training steps and their phases"},
    {"VRAMSHIM_OPERATORS", "--operators", nullptr, "0",
     "Record PyTorch's operators and their host time"},
    {"VRAMSHIM_VARIABLES", "--variables", "failure|off", "failure",
     "Name the variables that hold memory, after an OOM or when asked"},
    {"VRAMSHIM_NVTX", "--nvtx", nullptr, "1", "Record NVTX ranges, unless another tool takes them"},
    {"VRAMSHIM_SAMPLE_MS", "--sample-ms", "NUMBER", "1000",
     "Milliseconds between samples of the device and the host; 0 takes none"},
    {"VRAMSHIM_STAGING", "--staging", "auto|always|never", "auto",
     "No effect: every recording goes by way of the node's memory"},
    {"VRAMSHIM_LOCAL_DIR", "--local-dir", "FOLDER", "",
     "The node's own folder, used when the recording's folder cannot be written"},
    {"VRAMSHIM_CUPTI", "--cupti", nullptr, "0", "Also record driver calls that pass the hooks"},
    {"VRAMSHIM_CUPTI_LIBRARY", "--cupti-library", "FILE", "", "The libcupti to load for that"},
    {"VRAMSHIM_WATCHDOG", "--watchdog", "PERCENT|SIZE", "0",
     "Release PyTorch's free cache when it has reserved this much; 0 never does"},
    {"VRAMSHIM_SACCT", "--sacct", nullptr, "1", "Let reports ask Slurm's sacct why a job ended"},
    {"VRAMSHIM_QUIET", "--quiet", nullptr, "0", "Write nothing to standard error"},
    {"VRAMSHIM_DISABLE", "--disable", nullptr, "0", "Pass every call straight through"},
    {"VRAMSHIM_EXCLUDE", "--exclude", "NAME,...", "", "Programs to leave alone; * is a wildcard"},
    {"VRAMSHIM_JOB_ID", "--job-id", "NAME", "", "The job's name, in place of the launcher's"},
    {"VRAMSHIM_RANK", "--rank", "NUMBER", "", "The rank, in place of the launcher's"},
    {"VRAMSHIM_LOCAL_RANK", "--local-rank", "NUMBER", "",
     "The rank on this node, in place of the launcher's"},
    {"VRAMSHIM_WORLD_SIZE", "--world-size", "NUMBER", "",
     "The number of ranks, in place of the launcher's"},
};

// An administrator's defaults, from the root of the installed tree.
inline constexpr std::string_view kSiteFile = "etc/vramshim.conf";

// A name that is not in the table does not compile.
consteval const Setting& Named(std::string_view variable) {
  const Setting* setting = kTable;
  while (setting->variable != variable) ++setting;
  return *setting;
}

}  // namespace vramshim::setting

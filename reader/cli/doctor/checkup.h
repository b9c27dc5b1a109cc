// What `doctor` finds out about this machine, as plain data, and the three stages of its work.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/probe/nvml.h"
#include "reader/cli/doctor/children.h"
#include "reader/output/json/writer.h"
#include "reader/output/text/writer.h"

namespace vramshim::doctor {

enum class Health : uint8_t {
  kOk,
  kProblem,
  kOff,       // By choice, or because it is optional.
  kUntested,  // Nothing here to test it with.
};

struct Diagnosis {
  std::string name;  // A layer, as recordings name it, or "setting", "folder" or "preload".
  Health health = Health::kUntested;
  std::string detail;
  std::string remedy;  // May be empty.
};

struct Checkup {
  using Figure = probe::Figure;

  struct Host {
    std::string name;
    std::string system;
    std::string libc;
    std::string job;  // The scheduler's. Empty outside of one.
    Figure cpus;
    Figure memory;
    Figure available_memory;
    Figure memory_limit;  // Of the cgroup.
  };
  // As a child process read it.
  struct Gpu {
    uint32_t index = 0;  // NVML's, which ignores CUDA_VISIBLE_DEVICES.
    probe::NvmlText name, uuid;
    probe::DeviceUse use;
  };
  struct Driver {
    std::string version;
    std::string cuda_version;
    std::string why_unknown;  // Empty if NVML answered.
    std::optional<std::string> visible_devices;
    std::vector<Gpu> gpus;
  };
  struct Python {
    std::string path;
    std::string version;
    std::map<std::string, std::string> packages;  // Those that use GPUs, and their versions.
  };
  struct Folder {
    std::string path;
    std::string existing;  // The path, or the nearest folder above it that exists.
    std::string file_system;
    Figure free;
    std::optional<bool> writable;
  };

  std::string library;
  Host host;
  Driver driver;
  std::optional<Python> python;
  Folder folder;
  std::vector<std::string> preloads;            // Other than ours.
  std::map<std::string, std::string> settings;  // Those that are given.
  std::vector<Diagnosis> setup;                 // Only problems.
  std::vector<Diagnosis> layers;
};

// Looks at the machine, the settings and `python`, or else the first in PATH. It imports no
// package.
Checkup Survey(const Children& children, const std::optional<std::string>& python);

// Records small jobs and reads them back, to learn what each layer does here.
struct SelfTestOptions {
  bool use_gpu = true;
  bool import_frameworks = true;
};
void RunSelfTest(const Children& children, const SelfTestOptions& options, Checkup& checkup);

void WriteCheckup(const Checkup& checkup, JsonWriter& json);
void WriteCheckup(const Checkup& checkup, TextWriter& out);

// As `name` is for a process that starts here.
std::string Absolute(const std::string& name);

}  // namespace vramshim::doctor

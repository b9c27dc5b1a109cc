// What `doctor` found out about this machine, as plain data.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace vramshim {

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
  using Figure = std::optional<uint64_t>;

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
  struct Process {
    uint32_t pid = 0;
    Figure used;
  };
  struct Gpu {
    uint32_t index = 0;  // NVML's, which ignores CUDA_VISIBLE_DEVICES.
    std::string name;
    std::string uuid;
    Figure total;
    Figure used;
    Figure utilisation;
    std::optional<std::vector<Process>> processes;  // Largest first.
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
    std::optional<bool> staged;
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

}  // namespace vramshim

// Memory and time for each step of training, and for each phase within it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "reader/analysis/program/phases.h"

namespace vramshim {

// Bytes are those allocated or, on a device with no allocator, those asked of the driver.
struct Stretch {
  int64_t time_ns = 0;  // On the host, which may run ahead of the GPU.
  uint64_t peak = 0;
  int64_t growth = 0;
  uint32_t entries = 0;  // How often it began. Zero: it did not occur.
  uint32_t samples = 0;
  uint64_t utilisation_sum = 0;

  void Add(const Stretch& other);
  // The mean of the samples that fell into it, in per cent.
  std::optional<double> utilisation() const;
};

struct Step {
  uint32_t number = 0;   // From 1, as in --at step:N.
  bool complete = true;  // The last may not be, nor the first after a checkpoint.
  Mark end;
  Stretch whole;
  uint64_t bytes_at_end = 0;
  uint64_t peak_reserved = 0;
  int64_t data_wait_ns = 0;      // Inside a DataLoader.
  uint32_t backward_passes = 0;  // Several with gradient accumulation, or after a skipped update.
  uint32_t skipped_updates = 0;
  std::array<Stretch, kPhaseCount> phases;  // Their times and growths add up to the whole.
  std::vector<std::pair<PathId, Stretch>> named_phases;     // Each includes those nested in it.
  std::vector<std::pair<std::string_view, double>> values;  // The user's, such as the loss.

  const Stretch& operator[](Phase phase) const { return phases[static_cast<size_t>(phase)]; }
};

struct NamedMoment {
  Mark mark;
  std::string_view text;
};

// Text that it does not own lasts as long as the Symbols.
struct StepTable {
  std::vector<Step> steps;              // Those that a trimmed recording still has in full.
  std::vector<std::string> path_names;  // By PathId.
  std::vector<NamedMoment> marks;
  std::vector<int> devices;         // Whose bytes were added together.
  bool found_from_pattern = false;  // The steps are a loop's iterations.
  bool has_allocator = false;
  bool has_loader = false;  // Otherwise waiting for data was not measured.
};

// An observer, which comes after `phases`.
class StepTableBuilder {
 public:
  // With no device, all GPUs together.
  StepTableBuilder(const Phases& phases, const ProcessInfo& info, std::optional<int> device);

  void Before(const Event& event, const Model& model);
  void After(const Event& event, const Model& model);
  StepTable Finish(const Model& model);

 private:
  struct OpenPhase {
    ScopeId scope;
    std::optional<uint32_t> thread;  // Unknown if its start was not recorded.
    PathId path;
    size_t index;  // In the step's named phases.
  };
  struct Held {
    uint64_t bytes = 0;
    uint64_t reserved = 0;
    bool seen = false;
  };

  template <typename Change>
  void ForEachOpen(Change change);
  bool Wants(uint8_t device) const {
    return device < format::kHostDevice && device_.value_or(device) == device;
  }
  void AdvanceTo(int64_t time_ns);
  void FollowPhases();
  void FollowScope(const Event& event);
  void OpenEnclosing(ScopeId scope);
  void AddValue(const format::StepValue& value);
  size_t BeginNamed(PathId path);
  void Begin(Stretch& stretch) const;
  void BeginStep(uint32_t number, bool complete);
  void EndStep(const Mark& mark);

  const Phases& phases_;
  std::optional<int> device_;
  StepTable table_;
  Step step_;
  bool begun_ = false;
  bool has_work_ = false;        // Something was allocated in this step.
  bool follows_update_ = false;  // The next batch has not begun.
  bool waiting_ = false;
  Phase phase_ = Phase::kSetup;
  int64_t time_ns_ = 0;
  uint64_t bytes_ = 0;
  uint64_t reserved_ = 0;
  uint64_t passes_before_ = 0;
  uint64_t skips_before_ = 0;
  std::array<Held, 256> held_;  // By device.
  std::vector<OpenPhase> open_;
};

}  // namespace vramshim

// What the sources of all importers share.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "reader/input/source.h"

namespace vramshim {

// An importer fills in what its file says. The catalog then supplies an empty `job` and a missing
// `rank` from the names of the files.
class ImportedSource : public Source {
 public:
  ImportedSource(std::string path, std::string format);

  const ProcessInfo& info() const final { return info_; }
  const std::vector<Damage>& damage() const final { return damage_; }

  ProcessInfo& mutable_info() { return info_; }
  void AddDamage(Damage damage);  // Once, however many streams come across it.

  // The layers are those of recorder/fact_names.h. Reports show the reason.
  void SetMeasured(std::string_view layer);
  void SetNotMeasured(std::string_view layer, std::string_view reason);
  void SetGap(std::string_view name, std::string_view sentence);

 private:
  ProcessInfo info_;
  std::vector<Damage> damage_;
};

// Numbers the events that a subclass makes, a batch at a time.
class ImportedStream : public EventStream {
 public:
  absl::StatusOr<std::span<const Event>> Next() final;

 protected:
  static constexpr size_t kBatchSize = 1024;

  // Adds about kBatchSize events to the empty batch, or none at the end.
  virtual absl::Status Fill(std::vector<Event>& batch) = 0;

 private:
  std::vector<Event> batch_;
  uint64_t sequence_ = 0;
};

}  // namespace vramshim

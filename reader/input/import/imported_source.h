// What the sources of all importers share.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "reader/input/import/symbol_copier.h"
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
  virtual void Fill(std::vector<Event>& batch) = 0;

 private:
  std::vector<Event> batch_;
  uint64_t sequence_ = 0;
};

// For a source that keeps a list. `make(i)` is called for each item in turn, and gives an event
// with ids in `own_symbols`.
template <typename Make>
class ListStream final : public ImportedStream {
 public:
  ListStream(size_t count, Make make, const Symbols& own_symbols, Symbols& symbols)
      : count_(count), make_(std::move(make)), copier_(own_symbols, symbols) {}

  double Progress() const override {
    return static_cast<double>(next_ + 1) / static_cast<double>(count_ + 1);
  }

 private:
  void Fill(std::vector<Event>& batch) override {
    for (; next_ < count_ && batch.size() < kBatchSize; ++next_) {
      Event& event = batch.emplace_back(make_(next_));
      event.stack = copier_.CopyStack(event.stack);
      event.scope = copier_.CopyScope(event.scope);
      if (event.kind == format::Kind::kStepValue)
        event.fields[0] = copier_.CopyString(event.fields[0]);
    }
  }

  size_t count_;
  Make make_;
  SymbolCopier copier_;
  size_t next_ = 0;
};

}  // namespace vramshim

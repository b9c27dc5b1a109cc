// Feeds a source's events to a model.
#pragma once

#include <functional>
#include <memory>

#include "absl/status/statusor.h"
#include "reader/input/source.h"
#include "reader/model/model.h"

namespace vramshim {

// All that it takes to read one process.
struct Reading {
  Source& source;
  Symbols& symbols;
  std::function<void(double)> on_progress;  // Optional. From 0 to 1 in each pass.
};

// Calls before(event, model) ahead of applying each event, and stops if that returns false.
template <typename Visitor>
absl::StatusOr<std::unique_ptr<Model>> Replay(const Reading& reading, Visitor&& before) {
  const std::unique_ptr<EventStream> stream = reading.source.Open(reading.symbols);
  const ProcessInfo& info = reading.source.info();
  auto model = std::make_unique<Model>(reading.symbols, info.trimmed || info.starts_late);
  while (true) {
    const absl::StatusOr<std::span<const Event>> events = stream->Next();
    if (!events.ok()) return events.status();
    if (events->empty()) break;
    for (const Event& event : *events) {
      if (!before(event, *model)) return model;
      model->Apply(event);
    }
    if (reading.on_progress) reading.on_progress(stream->Progress());
  }
  model->Finish();
  return model;
}

inline absl::StatusOr<std::unique_ptr<Model>> Replay(const Reading& reading) {
  return Replay(reading, [](const Event&, const Model&) { return true; });
}

}  // namespace vramshim

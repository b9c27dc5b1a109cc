// The clock, stacks and scopes of a made-up process. While no recorder runs it writes nothing,
// which gives a rehearsal.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <string_view>

#include "recorder/made_up.h"
#include "recorder/writer.h"

namespace vramshim::sample {

// A frame, with its callers.
struct Site {
  std::function<format::Id()> intern;
  format::Id id = 0;
  uint32_t step_of_id = 0;
};

class Tape {
 public:
  explicit Tape(uint64_t start_unix_ns) : start_unix_ns_(start_unix_ns) {}

  // The texts must outlive the tape.
  Site* Python(Site* caller, std::string_view file, uint64_t line, std::string_view function);
  Site* Node(Site* caller, std::string_view name, Site* forward);
  Site* Native(Site* caller, std::string_view library, uint64_t address);

  // Since the process began.
  uint64_t now_ns() const { return now_ns_; }
  void set_now_ns(uint64_t now_ns);

  // Scopes do not nest.
  void Enter(std::string_view name, format::ScopeSource source);
  void Exit();
  void EndStep();
  // Backward has a thread of its own.
  void set_flags(uint8_t flags);

  // Both return the record's number. The first is for what the job does on GPU 0.
  template <typename Fields>
  uint64_t Write(Site* site, const Fields& fields, uint8_t flags = 0) {
    if (!recorder::Active()) return 0;
    return recorder::Write({IdOf(site), scope_, 0, static_cast<uint8_t>(flags_ | flags)}, fields,
                           {});
  }
  template <typename Fields>
  uint64_t WriteFor(uint8_t device, const Fields& fields) {
    return recorder::Write({.device = device}, fields, {});
  }

 private:
  format::Id IdOf(Site* site) const;

  uint64_t start_unix_ns_;
  uint64_t now_ns_ = 0;
  std::deque<Site> sites_;
  uint32_t step_ = 0;
  format::Id scope_ = 0;
  uint8_t flags_ = 0;
};

}  // namespace vramshim::sample

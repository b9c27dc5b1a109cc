#include "reader/sample/tape.h"

#include <unistd.h>

#include "recorder/definitions.h"

namespace vramshim::sample {

using recorder::Intern;
using recorder::InternString;

Site* Tape::Python(Site* caller, std::string_view file, uint64_t line, std::string_view function) {
  return &sites_.emplace_back([=, this] {
    return Intern(
        format::PythonFrame{0, IdOf(caller), InternString(function), InternString(file), line});
  });
}

Site* Tape::Node(Site* caller, std::string_view name, Site* forward) {
  return &sites_.emplace_back([=, this] {
    return Intern(format::AutogradFrame{0, IdOf(caller), InternString(name), IdOf(forward)});
  });
}

Site* Tape::Native(Site* caller, std::string_view library, uint64_t address) {
  return &sites_.emplace_back([=, this] {
    return Intern(format::NativeFrame{
        0, IdOf(caller), Intern(format::Module{.path = InternString(library)}), address});
  });
}

void Tape::set_now_ns(uint64_t now_ns) {
  now_ns_ = now_ns;
  recorder::made_up_unix_ns.store(start_unix_ns_ + now_ns, std::memory_order_relaxed);
}

void Tape::Enter(std::string_view name, format::ScopeSource source) {
  scope_ =
      Intern(format::Scope{.name = InternString(name), .source = static_cast<uint64_t>(source)});
  recorder::Write({.scope = scope_}, format::ScopeEnter{}, {});
}

void Tape::Exit() {
  recorder::Write({.scope = scope_}, format::ScopeExit{}, {});
  scope_ = 0;
}

void Tape::EndStep() {
  ++step_;
  if (!recorder::Active()) return;
  recorder::internal::steps.store(step_);
  WriteFor(format::kNoDevice, format::StepEnd{});
}

void Tape::set_flags(uint8_t flags) {
  constexpr uint32_t kThreadsBeforeBackward = 37;
  flags_ = flags;
  if (recorder::internal::Writer* const writer = recorder::internal::this_writer) {
    writer->thread = getpid() + ((flags & format::kInBackward) != 0 ? kThreadsBeforeBackward : 0);
  }
}

// The recorder forgets ids that grow old, so each is asked for afresh once a step.
format::Id Tape::IdOf(Site* site) const {
  if (site == nullptr) return 0;
  if (site->id == 0 || site->step_of_id != step_) site->id = site->intern();
  site->step_of_id = step_;
  return site->id;
}

}  // namespace vramshim::sample

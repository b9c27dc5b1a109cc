// What a process did through NCCL, gathered while its events are replayed.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "reader/input/event.h"
#include "reader/model/model.h"

namespace vramshim {

// A collective, a send or a receive.
struct CollectiveCall {
  std::string function;  // Such as "ncclAllReduce".
  uint64_t communicator = 0;
  uint64_t number = 0;  // On that communicator, from 1.
  std::optional<uint64_t> bytes;
  int64_t time_ns = 0;
  uint32_t step = 0;  // Steps completed.
  StackId stack = 0;
  bool returned = false;  // To the host. The GPU may never have run it.
  uint64_t error = 0;     // An ncclResult_t.
};

struct CollectiveTotals {
  int64_t driver_growth = 0;  // Device memory taken during these calls, less what they freed.
  // Of the first call that took any.
  std::optional<uint32_t> growth_step;
  StackId growth_stack = 0;
};

struct Collectives {
  std::optional<CollectiveCall> last;
  // The latest call of any kind that never returned, such as "ncclCommInitRank". Empty if none.
  std::string unfinished;
  // By function, those that make and destroy communicators included. Of a trimmed recording, only
  // the part with full detail.
  std::map<std::string, CollectiveTotals, std::less<>> by_function;
};

class CollectiveTracker {
 public:
  explicit CollectiveTracker(const Symbols& symbols) : symbols_(symbols) {}

  void Before(const Event& event, const Model& model);

  Collectives Result() const;

 private:
  struct OpenCall {
    uint32_t thread;
    ScopeId scope;
    StackId stack;
  };

  bool IsCall(ScopeId scope) const;
  std::string_view NameOf(ScopeId scope) const;
  CollectiveTotals& TotalsOf(ScopeId scope);
  ScopeId CallBehind(const Event& event) const;
  void Begin(const Event& event);
  void End(const Event& event);
  void Grow(const Event& event, const Model& model);

  const Symbols& symbols_;
  Collectives result_;
  std::vector<OpenCall> open_;
};

}  // namespace vramshim

// One job of the self-test, and what its recording shows.
#pragma once

#include <string>
#include <string_view>

#include "reader/cli/doctor/children.h"
#include "reader/input/source.h"

namespace vramshim::doctor {

struct Trial {
  Outcome outcome;
  Facts facts;
  // Of the specimen's allocation.
  bool has_driver_event = false;
  bool has_block = false;
  bool has_native_stack = false;
  bool has_python_stack = false;
  bool has_scope = false;

  // Why the recording says that it lacks the layer. Empty if it does not.
  std::string WhyOff(std::string_view layer) const;
};

Trial ReadTrial(Outcome outcome, const std::string& folder);

// Records one allocation under `root` as the shim would, with no GPU, and is then killed.
Trial RecordAndDie(const Children& children, const std::string& root,
                   const std::string& local_root);

}  // namespace vramshim::doctor

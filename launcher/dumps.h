// The folder of --oom-dump-dir. Many tasks write to it at once and share nothing else, so each
// bundle's name and time of change say all that is needed to choose among them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "launcher/options.h"
#include "recorder/outcome.h"

namespace vramshim::launch {

struct DumpSubject {
  std::string job;
  recorder::Outcome outcome;
  uint64_t start_unix_ns;  // Of the command.
  uint64_t end_unix_ns;
};

// A name that no other run uses, and that tells nothing about the host or the user.
std::string NewDumpName(const DumpSubject& subject);

// Gives a finished bundle that name. False, with errno set, on failure.
bool PublishDump(const std::string& draft, const std::string& path, const DumpSubject& subject);

// Removes the bundles that matter least until the rest are within the caps, and returns their
// names. The first cause of the newest failure never goes, nor a file with a name not of ours.
std::vector<std::string> TrimDumps(const DumpOptions& options);

}  // namespace vramshim::launch

// Usage: scripted_writer ROOT JOB < SCRIPT
// Records the script's lines through the real recorder. recordings.py writes such scripts.
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <iostream>
#include <sstream>
#include <string>
#include <vector>

#include "recorder/definitions.h"
#include "recorder/made_up.h"
#include "recorder/recorder.h"

namespace vramshim::recorder {
namespace {

using Words = std::vector<std::string>;

void Perform(const Words& words, Origin& origin) {
  const std::string& action = words.at(0);
  const auto n = [&](size_t i) { return static_cast<uint64_t>(std::stoull(words.at(i))); };
  // Only a record with text heeds a made-up clock.
  const auto write = [&](const auto& fields) { Write(origin, fields, ""); };
  if (action == "fact") WriteFact(words.at(1), words.at(2));
  if (action == "device_fact") WriteFact(words.at(1), words.at(2), origin.device);
  if (action == "device") origin.device = n(1);
  if (action == "frame") {
    origin.stack = Intern(format::PythonFrame{.parent = origin.stack,
                                              .function = InternString(words.at(3)),
                                              .file = InternString(words.at(1)),
                                              .line = n(2)});
  }
  if (action == "phase") {
    origin.scope =
        Intern(format::Scope{.name = InternString(words.at(1)),
                             .source = static_cast<uint64_t>(format::ScopeSource::kUser)});
    write(format::ScopeEnter{});
  }
  if (action == "mark") write(format::UserMark{InternString(words.at(1))});
  if (action == "return") origin.stack = 0;
  if (action == "segment") write(format::SegmentAlloc{n(1), n(2)});
  if (action == "alloc") write(format::BlockAlloc{n(1), n(2), n(2)});
  if (action == "label") {
    write(format::BlockLabel{n(1), InternString(words.at(2)), InternString(words.at(3)),
                             InternString(words.at(4)), 0});
  }
  if (action == "free") write(format::BlockFree{n(1)});
  if (action == "oom") write(format::Oom{n(1), n(2)});
  if (action == "driver_alloc") write(format::DriverAlloc{n(1), n(2)});
  if (action == "step") {
    ++internal::steps;
    write(format::StepEnd{});
  }
  if (action == "wait") made_up_unix_ns += n(1);
  if (action == "driver_failure") write(format::DriverFailure{n(1), n(2), 2});
  if (action == "driver_error") write(format::DriverFailure{n(1), 0, n(2)});
  if (action == "driver_free") write(format::DriverFree{n(1)});
  if (action == "cgroup") {
    Write(Origin{.device = format::kHostDevice}, format::CgroupSample{0, n(1), 0, n(2), n(3)});
  }
  if (action == "flush") Flush();
  if (action == "kill") std::raise(SIGKILL);
  if (action == "exit") Finish(static_cast<int>(n(1)));
}

}  // namespace
}  // namespace vramshim::recorder

int main(int argc, char** argv) {
  using namespace vramshim::recorder;
  const std::string process = "process-" + std::to_string(getpid());
  if (const char* start = std::getenv("SCRIPT_START_NS")) made_up_unix_ns = std::stoull(start);
  if (argc < 3 || !Start({.root = argv[1],
                          .job = argv[2],
                          .process = process.c_str(),
                          .local_root = argv[1],
                          .max_size = kMinBudget})) {
    return 1;
  }
  Origin origin{.device = 0};
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream fields(line);
    Words words;
    for (std::string word; std::getline(fields, word, '\t');) words.push_back(word);
    Perform(words, origin);
  }
}

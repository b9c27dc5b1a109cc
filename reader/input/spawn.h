// Starts another program.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace vramshim {

struct SpawnOptions {
  // Descriptors of ours for its standard streams. The default is /dev/null.
  std::optional<int> input, output, errors;
  // It gets `variables`, and those of ours whose "NAME=value" does not begin with `replaced`.
  std::string_view replaced;
  std::vector<std::string> variables;
  // In a session of its own and with no signal ignored, so that Ctrl-C does not reach it.
  bool is_detached = false;
};

// The first word is looked for on PATH. Zero, with the cause in errno, if it cannot be started.
pid_t Spawn(std::vector<std::string> words, SpawnOptions options);

}  // namespace vramshim

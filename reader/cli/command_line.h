// Splits a verb's command line into options and paths. Only command_line.cc includes CLI11.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace vramshim {

// What follows an option. Values are checked before a verb runs.
enum class Takes : uint8_t { kNothing, kText, kNumber, kSize, kSeconds, kChoice };

struct Option {
  std::string_view name;  // "--max-total"
  Takes takes = Takes::kNothing;
  std::string_view value;  // For the help, such as "SIZE". For kChoice the choices: "line|stack".
  std::string_view help;
  char letter = 0;  // Its short form.
};

struct CommandLine {
  std::map<std::string, std::vector<std::string>, std::less<>> values;  // Of the options given.
  std::vector<std::string> paths;
  std::vector<std::string> unknown_options;
  std::string error;
};

CommandLine SplitCommandLine(std::span<const Option> options, std::span<const std::string> words);

}  // namespace vramshim

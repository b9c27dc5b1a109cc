#include "reader/cli/arguments/arguments.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>

namespace vramshim {

CommandLine SplitCommandLine(std::span<const Option> options, std::span<const std::string> words) {
  CommandLine line;
  CLI::App app;
  app.set_help_flag();
  app.allow_extras();
  for (const Option& option : options) {
    std::string names(option.name);
    if (option.letter != 0) names += {',', '-', option.letter};
    CLI::Option* added = app.add_option(names, [&](const CLI::results_t& values) {
      line.values[std::string(option.name)] = values;
      return true;
    });
    added->expected(option.takes == Takes::kNothing ? 0 : 1)
        ->type_name(std::string(option.value))
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  }
  try {
    app.parse(std::vector<std::string>(words.rbegin(), words.rend()));
  } catch (const CLI::ParseError& error) {
    // An option takes whatever follows it, so only the last word can lack its value.
    const auto last = std::ranges::find_if(options, [&](const Option& option) {
      return option.takes != Takes::kNothing && !words.empty() &&
             (words.back() == option.name || words.back() == std::string{'-', option.letter});
    });
    line.error = last == options.end()
                     ? error.what()
                     : std::string(last->name).append(" needs a value: ").append(last->value);
    return line;
  }
  bool only_paths = false;
  for (const std::string& word : app.remaining()) {
    if (!only_paths && word == "--") {
      only_paths = true;
    } else {
      const bool is_option = !only_paths && word.size() > 1 && word.starts_with('-');
      (is_option ? line.unknown_options : line.paths).push_back(word);
    }
  }
  return line;
}

}  // namespace vramshim

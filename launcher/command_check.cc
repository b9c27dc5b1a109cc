#include "launcher/command_check.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <string_view>

#include "common/probe/lines.h"
#include "common/settings.h"
#include "common/text.h"
#include "launcher/preload.h"

namespace vramshim::launch {
namespace {

bool IsExecutableFile(const std::string& path) {
  struct stat status = {};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
         access(path.c_str(), X_OK) == 0;
}

bool IsProgram(const std::string& word) {
  if (word.find('/') != std::string::npos) return IsExecutableFile(word);
  for (std::string_view rest = shim::Variable("PATH"); !rest.empty();) {
    const std::string folder(probe::TakeUntil(rest, ':'));
    if (IsExecutableFile((folder.empty() ? "." : folder) + "/" + word)) return true;
  }
  return false;
}

// As when a variable was empty: in `--job-id $ID srun python`, the id would be "srun".
bool TookProgram(const GivenOption& option, const std::string& first_word) {
  if (!option.took_next_word || option.argument == nullptr) return false;
  const std::string& value = option.value;
  // The right values of these two are programs' names.
  if (option.name == "--exclude" || (option.name == "--stacks" && value == "python")) {
    return value.starts_with("python") ? first_word.ends_with(".py")
                                       : value.ends_with("sh") && first_word.ends_with(".sh");
  }
  // Libraries are often executable. `test` starts no other program, and is a common name.
  if (value.find(".so") != std::string::npos || value == "test") return false;
  return IsProgram(value);
}

}  // namespace

std::string DoubtAboutCommand(std::span<const GivenOption> options,
                              std::span<const std::string> command) {
  if (options.empty() || command.empty()) return "";
  const std::string remedy = " put -- right before the command.";
  for (const GivenOption& option : options) {
    if (!TookProgram(option, command[0])) continue;
    return option.name + " needs a value (" + option.argument + "), and " +
           ShellWord(option.value) + " is a program. Add the value, or if that is it," + remedy;
  }
  const GivenOption& last = options.back();
  const std::string unclear = "It is unclear whether " + ShellWord(command[0]) +
                              " is the command or belongs to " + last.name;
  if (last.name == "--exclude" &&
      (last.value.ends_with(',') || std::ranges::count(command, "--") != 0)) {
    return unclear + ". Join its names with commas and no spaces, and" + remedy;
  }
  if (command.size() > 1 && (command[1] == "--" || shim::IsSwitchValue(command[0]))) {
    return unclear + ", which takes no such value. Leave it out, or" + remedy;
  }
  return "";
}

}  // namespace vramshim::launch

#include "launcher/deepspeed.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <map>
#include <string_view>

#include "common/notice.h"
#include "common/probe/lines.h"
#include "common/text.h"
#include "launcher/preload.h"
#include "launcher/worker_environment.h"
#include "recorder/witness.h"

namespace vramshim::launch {
namespace {

constexpr char kFileVariable[] = "DS_ENV_FILE";

// In DeepSpeed's order, so that a later line wins.
std::string UsersLines() {
  std::string name(shim::Variable(kFileVariable));
  if (name.empty()) name = ".deepspeed_env";
  std::string text;
  for (const std::string_view folder : {shim::Variable("HOME"), {"."}}) {
    const recorder::File file(
        name.starts_with('/') ? recorder::Path(name) : recorder::Path(folder) / name, O_RDONLY);
    std::string part;
    char piece[4096];
    while (const size_t size = file.ReadSome(piece, sizeof(piece), part.size())) {
      part.append(piece, size);
    }
    text += part.empty() || part.ends_with('\n') ? part : part + "\n";
  }
  return text;
}

std::string WithRecording(const std::string& users_lines, const std::string& roll_path) {
  std::map<std::string_view, std::string_view> users;
  for (std::string_view rest = users_lines; !rest.empty();) {
    std::string_view line = probe::TakeUntil(rest, '\n');
    const std::string_view name = probe::TakeUntil(line, '=');
    users[name] = line;
  }
  std::map<std::string, std::string> ours = {{witness::kRollVariable, roll_path}};
  for (const auto& [name, value] : NeedsOfWorkers().variables) ours[name] = value;
  for (const auto& [name, value] :
       PreloadVariables(users["LD_PRELOAD"], users["LD_LIBRARY_PATH"])) {
    ours[name] = value;
  }
  std::string text = users_lines;
  for (const auto& [name, value] : ours) text.append(name).append("=").append(value).append("\n");
  return text;
}

}  // namespace

DeepSpeedFile::DeepSpeedFile(Child& command, const std::string& roll_path) {
  const std::string program = command.words[0].substr(command.words[0].rfind('/') + 1);
  if (program != "deepspeed" && program != "ds") return;
  const std::string text = WithRecording(UsersLines(), roll_path);
  const std::string path = roll_path + ".deepspeed_env";
  recorder::File file(recorder::Path(path), O_WRONLY | O_CREAT | O_EXCL);
  if (file) path_ = path;
  if (file && file.Write(text.data(), text.size(), 0) && file.Close()) {
    command.variables.emplace_back(kFileVariable, path);
  } else {
    shim::Say("cannot write " + path + ": " + std::strerror(errno) +
              ". To record on several nodes, see vramshim-run --print-env deepspeed.");
  }
}

DeepSpeedFile::~DeepSpeedFile() {
  if (!path_.empty()) unlink(path_.c_str());
}

}  // namespace vramshim::launch

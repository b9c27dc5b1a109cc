#include "reader/cli/page/browser.h"

#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <string_view>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/text.h"
#include "reader/cli/invocation.h"
#include "reader/input/spawn.h"

namespace vramshim::page {
namespace {

// $BROWSER is a list of commands. The first is taken, and the path goes for its %s or at its end.
std::vector<std::string> BrowserCommand() {
  const std::string_view list = shim::Variable("BROWSER");
  std::vector<std::string> words =
      absl::StrSplit(list.substr(0, list.find(':')), ' ', absl::SkipEmpty());
  std::erase(words, "%s");
  const bool has_display =
      !shim::Variable("DISPLAY").empty() || !shim::Variable("WAYLAND_DISPLAY").empty();
  if (words.empty() && has_display) words = {"xdg-open"};
  return words;
}

// In a session of its own, so that Ctrl-C ends the server and not the browser.
bool StartDetached(std::vector<std::string> words) {
  const pid_t child = Spawn(std::move(words), {.is_detached = true});
  if (child != 0) std::thread([child] { waitpid(child, nullptr, 0); }).detach();
  return child != 0;
}

}  // namespace

BrowserTab::BrowserTab(const std::string& link) {
  std::vector<std::string> command = BrowserCommand();
  if (command.empty()) return;
  folder_ = ScratchFolder::Make();
  if (folder_ != nullptr) {
    command.push_back(folder_->path() + "/open.html");
    std::ofstream file(command.back());
    file << R"(<!doctype html><meta http-equiv="refresh" content="0;url=)" << link << "\">\n";
    if (file.flush() && StartDetached(command)) return;
  }
  Complain(absl::StrCat(command.front(), " could not be started. Open the link yourself."));
}

}  // namespace vramshim::page

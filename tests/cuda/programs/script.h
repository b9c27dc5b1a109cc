// The test programs run their arguments as commands, and print one line for each.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <sstream>
#include <string>

namespace vramshim::testing {

inline constexpr size_t kMebibyte = size_t{1} << 20;

class Words {
 public:
  explicit Words(const char* command) : stream_(command) {}

  std::string Text() {
    std::string word;
    stream_ >> word;
    return word;
  }
  std::string Rest() {
    std::string rest;
    std::getline(stream_ >> std::ws, rest);
    return rest;
  }
  int Number() { return std::stoi(Text()); }
  size_t Mebibytes() { return std::stoull(Text()) * kMebibyte; }

 private:
  std::istringstream stream_;
};

using Commands = std::map<std::string, std::function<std::string(Words&)>>;

inline int RunScript(const Commands& commands, char** arguments) {
  for (; *arguments != nullptr; ++arguments) {
    Words words(*arguments);
    std::printf("%s\n", commands.at(words.Text())(words).c_str());
    std::fflush(stdout);
  }
  return EXIT_SUCCESS;
}

}  // namespace vramshim::testing

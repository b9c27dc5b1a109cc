// Whatever might hang or crash runs in a child process, within a time limit.
#pragma once

#include <csignal>
#include <cstdint>
#include <cstring>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "absl/functional/function_ref.h"

namespace vramshim::doctor {

using Variables = std::map<std::string, std::string>;

struct Outcome {
  std::string output;
  std::string errors;
  int signal = 0;
  bool succeeded = false;
  std::string failure;  // Such as "was killed by signal 11", with its last words.
};

// While it lives, a signal to stop only ends the children. So scratch folders are removed first.
class Children {
 public:
  explicit Children(int64_t limit_ns);
  Children(const Children&) = delete;
  Children& operator=(const Children&) = delete;
  ~Children();

  Outcome Call(absl::FunctionRef<void()> body) const;
  Outcome Run(const std::vector<std::string>& words, const Variables& variables,
              const std::string& folder) const;

 private:
  bool IsInterrupted() const;

  int64_t limit_ns_;
  sigset_t held_;
  sigset_t callers_mask_ = {};
};

// From a child to its parent, with no buffer in between.
void Tell(std::string_view text);

template <typename Plain>
  requires std::is_trivially_copyable_v<Plain>
void TellValue(const Plain& value) {
  Tell({reinterpret_cast<const char*>(&value), sizeof(value)});
}

// Takes the first of the values that a child told.
template <typename Plain>
std::optional<Plain> TakeValue(std::string& output) {
  if (output.size() < sizeof(Plain)) return std::nullopt;
  Plain value;
  std::memcpy(&value, output.data(), sizeof(Plain));
  output.erase(0, sizeof(Plain));
  return value;
}

}  // namespace vramshim::doctor

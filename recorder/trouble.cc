#include "recorder/trouble.h"

#include <cerrno>
#include <cstdarg>
#include <cstring>

namespace vramshim::recorder {

void Trouble::Report(const char* format, ...) {
  State expected = State::kNone;
  if (!state_.compare_exchange_strong(expected, State::kWriting)) return;
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(message_, sizeof(message_), format, arguments);
  va_end(arguments);
  state_.store(State::kWritten);
}

void Trouble::ReportError(const char* action, const char* path, const char* consequence) {
  const int error = errno;
  char cause[128] = {};
  // musl's %m is glibc's, while its strerror_r is not.
  std::snprintf(cause, sizeof(cause), "%m");
  Report("cannot %s %s: %s. %s", action, path, cause, consequence);
  errno = error;
}

}  // namespace vramshim::recorder

#include "reader/cli/destination/progress.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "reader/cli/destination/destination.h"
#include "reader/output/style/unicode.h"
#include "reader/output/text/writer.h"

namespace vramshim {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kQuietAtFirst(500);
constexpr std::chrono::milliseconds kInterval(100);

std::function<void(std::string_view, double)> progress_sink;

}  // namespace

void SetProgressSink(std::function<void(std::string_view task, double done)> sink) {
  progress_sink = std::move(sink);
}

Progress::Progress()
    : next_(Clock::now() + kQuietAtFirst), enabled_(IsCapableTerminal(STDERR_FILENO)) {}

void Progress::Show(std::string_view task, double done) {
  if (progress_sink) return progress_sink(task, done);
  const std::scoped_lock lock(mutex_);
  if (!enabled_ || Clock::now() < next_) return;
  next_ = Clock::now() + kInterval;
  visible_ = true;
  const auto percent = static_cast<uint64_t>(100 * std::clamp(done, 0.0, 1.0));
  absl::FPrintF(stderr, "\r[%-25s] %3d%% %s\x1b[K", Bar(percent, 100, 25), percent,
                ShortenEnd(Printable(task), 45));
}

void Progress::Clear() {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(visible_, false)) absl::FPrintF(stderr, "\r\x1b[K");
}

void Progress::Disable() {
  Clear();
  const std::scoped_lock lock(mutex_);
  enabled_ = false;
}

}  // namespace vramshim

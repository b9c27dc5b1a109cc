#include "recorder/walk_request.h"

#include <unistd.h>

#include <atomic>

namespace vramshim::recorder {
namespace {

constexpr char kWalkRequest[] = "walk";

constinit std::atomic<void (*)(uint64_t)> walk_answerer = nullptr;

}  // namespace

bool PostWalkRequest(const Path& spool, uint64_t number) {
  NewFile file(spool / kWalkRequest);
  return file && file.Write(&number, sizeof(number), 0) && file.Publish();
}

void WithdrawWalkRequest(const Path& spool) { unlink((spool / kWalkRequest).c_str()); }

void OnWalkRequest(void (*answer)(uint64_t number)) { walk_answerer = answer; }

void CheckForWalkRequest(const Path& spool) {
  const auto answer = walk_answerer.load();
  if (answer == nullptr) return;
  uint64_t number = 0;
  const File file(spool / kWalkRequest, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  if (!file || !file.Read(&number, sizeof(number), 0)) return;
  WithdrawWalkRequest(spool);
  if (number != 0) answer(number);
}

}  // namespace vramshim::recorder

// How a reader asks a running job to walk its variables: by a file in the job's spool, which only
// the job's owner can write to. The file holds a 64-bit number, and the job removes it.
#pragma once

#include <cstdint>

#include "recorder/files.h"

namespace vramshim::recorder {

// As format::WalkBegin::request after a failure: the exception was gone, and its frames with it.
inline constexpr uint64_t kWithoutTraceback = 1;

// For the reader. False with errno set.
bool PostWalkRequest(const Path& spool, uint64_t number);
void WithdrawWalkRequest(const Path& spool);

// For the job. `answer` is called on one of the recorder's threads, and must not wait.
void OnWalkRequest(void (*answer)(uint64_t number));
void CheckForWalkRequest(const Path& spool);

}  // namespace vramshim::recorder

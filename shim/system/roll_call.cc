#include "shim/system/roll_call.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/text.h"
#include "recorder/witness.h"
#include "recorder/writer.h"

namespace vramshim::shim {

void AnswerRollCall(std::string_view process_folder) {
  const Text path(Variable(witness::kRollVariable));
  if (path.view().empty()) return;
  recorder::WriteFact(witness::kNameFact, Slice(path.view(), path.view().rfind('/') + 1));

  // On another node there is no such file, and none is made.
  const recorder::File roll(path, O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK);
  const Text entry(process_folder);
  const size_t size = entry.view().size() + 1;
  struct stat status = {};
  rlimit limit = {};
  if (!roll || fstat(roll.descriptor(), &status) != 0 || !S_ISREG(status.st_mode) ||
      status.st_uid != geteuid()) {
    return;
  }
  // Writing past this limit raises SIGXFSZ.
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || status.st_size + size > limit.rlim_cur) return;
  [[maybe_unused]] const ssize_t written = write(roll.descriptor(), entry.c_str(), size);
}

}  // namespace vramshim::shim

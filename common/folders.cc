#include "common/folders.h"

#include <unistd.h>

#include "common/settings.h"
#include "recorder/job_folders.h"
#include "recorder/room.h"

namespace vramshim::shim {
namespace {

Text Expand(std::string_view pattern, std::string_view start, std::string_view job) {
  Text path;
  if ((pattern == "~" || pattern.starts_with("~/")) && Variable("HOME").starts_with('/')) {
    path.Append(Variable("HOME"));
    pattern.remove_prefix(1);
  } else if (!pattern.starts_with('/') && !start.empty()) {
    if (pattern.starts_with("./")) pattern.remove_prefix(2);
    path.Append(start).Append(start.ends_with('/') ? "" : "/");
  }
  while (pattern.size() > 1 && pattern.ends_with('/')) pattern.remove_suffix(1);
  while (!pattern.empty()) {
    const bool is_code = pattern.size() > 1 && pattern[0] == '%' && IsOneOf(pattern[1], "uj%");
    if (is_code && pattern[1] == 'u') {
      AppendFileName(path, UserName().view());
    } else {
      path.Append(is_code && pattern[1] == 'j' ? job : Slice(pattern, 0, 1));
    }
    pattern.remove_prefix(is_code ? 2 : 1);
  }
  return path;
}

// Clusters often point TMPDIR at their shared scratch space.
Text TemporaryFolder() {
  const Text folder(Variable("TMPDIR"));
  return folder.view().starts_with('/') && !recorder::IsOnNetworkFileSystem(folder) ? folder
                                                                                    : Text("/tmp");
}

}  // namespace

Text RecordingRoot(std::string_view start, std::string_view job_folder_name) {
  const std::string_view pattern = TextOf(setting::Named("VRAMSHIM_DIR"));
  // The folder where the process started has been deleted.
  if (start.empty() && !IsOneOf(pattern[0], "/~")) return LocalRoot(start, job_folder_name);
  return Expand(pattern, start, job_folder_name);
}

Text RootOfAllJobs() {
  using recorder::kJobMark;
  const Text root = Expand(TextOf(setting::Named("VRAMSHIM_DIR")), "", kJobMark);
  const size_t job = root.view().find(kJobMark);
  if (job == std::string_view::npos) return root;
  const std::string_view above = Slice(root.view(), 0, root.view().rfind('/', job) + 1);
  return Text(above.empty() ? "." : above);
}

Text LocalRoot(std::string_view start, std::string_view job_folder_name) {
  const std::string_view pattern = TextOf(setting::Named("VRAMSHIM_LOCAL_DIR"));
  Text folder = pattern.empty() ? TemporaryFolder() : Expand(pattern, start, job_folder_name);
  return folder.Append("/vramshim-").Append(Decimal(geteuid()).view());
}

}  // namespace vramshim::shim

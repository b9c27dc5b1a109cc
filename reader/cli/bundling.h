// Fills a folder with what a bundle holds.
#pragma once

#include <iosfwd>
#include <memory>
#include <optional>
#include <string>

#include "reader/bundle/manifest.h"
#include "reader/bundle/redactor.h"
#include "reader/cli/invocation.h"
#include "reader/input/scratch_folder.h"

namespace vramshim {

// The recording is copied first, and all else is made from the copy. So the parts agree even while
// the job runs, and none can know what redaction took out.
class Bundling {
 public:
  explicit Bundling(Invocation& call) : call_(call) {}

  absl::Status Prepare(const Selection& selection);

  // These need Prepare. The name is "vramshim-JOB".
  const bundle::Manifest& manifest() const { return *manifest_; }
  std::string Name() const;
  absl::Status Write(std::ostream& out) const;

 private:
  absl::Status Derive(const std::map<std::string, std::string>& packages);
  absl::Status AddSummaries();
  absl::Status AddSnapshots(const Selection& copies);
  absl::Status AddSnapshot(Source& source, const ProcessSummary& process, const OomSummary& oom,
                           bundle::Manifest::Oom& entry);
  absl::Status AddVerbsOutput(const std::string& name, std::vector<std::string> words) const;
  std::vector<std::string> WordsForCopy(std::vector<std::string> words) const;

  Invocation& call_;
  std::unique_ptr<ScratchFolder> scratch_;
  std::optional<bundle::Redactor> redactor_;
  bool is_redacted_ = false;  // Now, or when the input was bundled.
  Destination unused_;
  std::optional<Invocation> on_copy_;
  Explanation explanation_;
  std::optional<bundle::Manifest> manifest_;
};

}  // namespace vramshim

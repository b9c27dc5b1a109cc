// Which files in a process's folder are ours. No symbolic link is followed.
#pragma once

#include <string_view>

#include "recorder/files.h"
#include "recorder/headers.h"

namespace vramshim::recorder {

struct OurFile {
  const Path& path;
  std::string_view name;
  const File& file;
  const format::FileHeader* header;  // Null in a file that was never finished.
};

inline bool HasOurName(std::string_view name) {
  if (name.ends_with(format::kUnfinishedSuffix))
    name.remove_suffix(sizeof(format::kUnfinishedSuffix) - 1);
  const size_t digits = name.find_first_not_of("0123456789");
  if (digits == std::string_view::npos || digits < 10) return false;
  name.remove_prefix(digits);
  return name == format::kSealedSuffix || name == format::kLiveSuffix;
}

template <typename Visit>
void ForEachFile(const Path& folder, Visit visit) {
  FolderReader reader(folder);
  for (FolderEntry entry{}; reader.Next(entry);) {
    if (!entry.is_file || !HasOurName(entry.name)) continue;
    const Path path = folder / entry.name;
    const File file(path, O_RDONLY | O_NOFOLLOW);
    format::FileHeader header;
    if (entry.name.ends_with(format::kUnfinishedSuffix)) {
      visit(OurFile{path, entry.name, file, nullptr});
    } else if (ReadFileHeader(file, header) == HeaderState::kGood) {
      visit(OurFile{path, entry.name, file, &header});
    }
  }
}

template <typename Visit>
void ForEachFolder(const Path& parent, Visit visit) {
  FolderReader reader(parent);
  for (FolderEntry entry{}; reader.Next(entry);) {
    if (entry.is_folder) visit(entry.name);
  }
}

}  // namespace vramshim::recorder

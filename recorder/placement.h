// Where a recording's files go.
#pragma once

#include "recorder/files.h"
#include "recorder/format.h"
#include "recorder/trouble.h"

namespace vramshim::recorder {

// A process's folder lies this far below a root.
inline constexpr int kFolderLevels = 2;

// In a node-local folder: a symbolic link to the folder that it is copied to.
inline constexpr char kDestinationLink[] = "destination";

struct Placement {
  Path folder;       // Where the user looks.
  Path work_folder;  // Where the supplier and the sealer write. When it differs, a mirror copies.
  bool segments_are_files = true;
  size_t segment_size = 0;
  format::FileHeader header = {};

  bool mirrored() const { return folder.view() != work_folder.view(); }
  bool written_behind() const { return mirrored() || !segments_are_files; }
};

// May hang for as long as that file system does.
bool IsOnNetworkFileSystem(Path path);

// Starts from placement.folder, and steps down to `local_folder` and then to plain memory until
// something works. Touches placement.folder only if `stage` is false.
bool ChoosePlacement(Placement& placement, const Path& local_folder, bool stage, Trouble& trouble);

// Makes what is missing of the work folder, and of its link to the real one.
bool MakeWorkFolder(const Placement& placement);

// Reserves, maps and stamps a segment. Null, with errno set and no file left, on failure.
uint64_t* MapSegment(const Placement& placement, uint64_t segment);
void RemoveSegment(const Placement& placement, uint64_t segment, uint64_t* words);

}  // namespace vramshim::recorder

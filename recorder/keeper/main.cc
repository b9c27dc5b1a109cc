// vramshim-keeper SPOOL: started by the recorder, never by hand. See recorder/keeper.h.
#include "recorder/collection.h"
#include "recorder/keeper.h"
#include "recorder/spool.h"

int main(int argc, char** argv) {
  using namespace vramshim::recorder;
  if (argc != 2 || !AwaitEndOfJob()) return 2;
  const Path spool(argv[1]);
  SpoolLabel label;
  // A job that ends by itself leaves no spool.
  if (!ReadLabel(spool, label)) return 0;
  const Path folder(label.folder);
  if (label.opened != 0 && !HoldsRecording(folder, label.process)) return 1;
  return CollectSpool(spool, folder, IfTaken::kSkip) ? 0 : 1;
}

// The one way in which the shim walks the loader's list of objects.
#pragma once

#include <link.h>

namespace vramshim::shim {

// As dl_iterate_phdr, but it takes turns with fork. A child that is forked while another thread is
// in that function inherits a lock that nobody will release, and hangs in its first dlopen.
int WalkLoadersList(int (*visit)(dl_phdr_info* info, size_t size, void* data), void* data);

}  // namespace vramshim::shim

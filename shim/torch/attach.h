// Attaching to PyTorch's caching allocator, or saying why that is not possible.
#pragma once

namespace vramshim::shim::torch {

// Call just before PyTorch initialises its allocator, when no lock is held and nothing has been
// allocated. Throws what that initialisation throws.
void Attach(int device_count);

// Call when the allocator reports something and no tracker is attached.
void NoteUntrackedAllocator();

}  // namespace vramshim::shim::torch

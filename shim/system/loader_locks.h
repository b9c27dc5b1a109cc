// Loading a library of our own without ever making the job wait on our account.
#pragma once

namespace vramshim::shim {

// dlopen takes one lock of the loader's and then waits for a second, which a thread of the job may
// hold for as long as it likes. Meanwhile the job could not start a thread or call dlsym, perhaps
// with the GIL that the holder is waiting for. So this takes both locks or neither, and runs
// `load` only if it has them. False if either was taken.
bool IfLoaderIsFree(void (*load)(void* data), void* data);

template <typename Load>
bool IfLoaderIsFree(Load load) {
  return IfLoaderIsFree([](void* data) { (*static_cast<Load*>(data))(); }, &load);
}

}  // namespace vramshim::shim

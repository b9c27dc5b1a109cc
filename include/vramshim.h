/* Annotations for vramshim's recordings, in C99 or C++.
 *
 * There is nothing to link, other than -ldl before glibc 2.34. Without the shim each call returns
 * at once. Any thread may call anything. Text is copied, and a null pointer counts as empty.
 * libvramshim.so exports functions of the same names, for callers such as ctypes. */
#ifndef VRAMSHIM_H_
#define VRAMSHIM_H_

#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum vramshim_role {
  VRAMSHIM_ROLE_NONE = -1,
  VRAMSHIM_ROLE_PARAMETER = 0,
  VRAMSHIM_ROLE_GRADIENT = 1,
  VRAMSHIM_ROLE_OPTIMIZER_STATE = 2,
  VRAMSHIM_ROLE_BUFFER = 3
};

#ifdef VRAMSHIM_IMPLEMENTATION
#define VRAMSHIM_API __attribute__((visibility("default")))
#else
#define VRAMSHIM_API static inline
#endif

/* 1 if the shim is loaded and not disabled. It starts to record at the first use of a GPU. */
VRAMSHIM_API int vramshim_is_active(void);

/* Phases nest, each thread's by themselves. A pop with nothing to end is ignored. */
VRAMSHIM_API void vramshim_phase_push(const char* name);
VRAMSHIM_API void vramshim_phase_pop(void);

/* The same for a part of the model. Give its whole path, such as "layers.3.mlp". */
VRAMSHIM_API void vramshim_module_push(const char* path);
VRAMSHIM_API void vramshim_module_pop(void);

/* A figure for this step, such as the loss. */
VRAMSHIM_API void vramshim_value(const char* name, double value);

/* Ends a step. From the first call on, PyTorch's optimizer no longer does. */
VRAMSHIM_API void vramshim_step(void);

/* Names this moment. Returns the event's sequence number, or 0 if nothing is being recorded. */
VRAMSHIM_API uint64_t vramshim_mark(const char* text);

/* Names the block of the framework's allocator that starts at `address`, until it is freed. */
VRAMSHIM_API void vramshim_label(const void* address, const char* name, const char* shape,
                                 const char* dtype, int role);

/* PyTorch's allocated bytes on a device, and the most since the start or the last reset. They are
 * -1 until it has allocated there. A reset changes neither PyTorch's peak nor the recording's. */
VRAMSHIM_API int64_t vramshim_allocated_bytes(int device);
VRAMSHIM_API int64_t vramshim_peak_allocated_bytes(int device);
VRAMSHIM_API void vramshim_reset_peak(int device);

/* Brings the job's folder up to date and returns its path, or null if nothing is being recorded. */
VRAMSHIM_API const char* vramshim_flush(void);

#ifndef VRAMSHIM_IMPLEMENTATION

/* Looks once. `cache` comes to point at itself if there is no shim. */
static inline void* vramshim_find_(void** cache, const char* name) {
  void* found = __atomic_load_n(cache, __ATOMIC_RELAXED);
  if (!found) {
    found = dlsym(NULL /* RTLD_DEFAULT */, name);
    if (!found) {
      dlerror();
      found = cache;
    }
    __atomic_store_n(cache, found, __ATOMIC_RELAXED);
  }
  return found == cache ? NULL : found;
}

/* Declares `shim`: the shim's function of that name, or null. */
#define VRAMSHIM_FIND_(function)                         \
  static void* cache;                                    \
  void* const found = vramshim_find_(&cache, #function); \
  __typeof__(&(function)) shim;                          \
  __builtin_memcpy((void*)&shim, (const void*)&found, sizeof(shim))

static inline int vramshim_is_active(void) {
  VRAMSHIM_FIND_(vramshim_is_active);
  return shim ? shim() : 0;
}

static inline void vramshim_phase_push(const char* name) {
  VRAMSHIM_FIND_(vramshim_phase_push);
  if (shim) shim(name);
}

static inline void vramshim_phase_pop(void) {
  VRAMSHIM_FIND_(vramshim_phase_pop);
  if (shim) shim();
}

static inline void vramshim_module_push(const char* path) {
  VRAMSHIM_FIND_(vramshim_module_push);
  if (shim) shim(path);
}

static inline void vramshim_module_pop(void) {
  VRAMSHIM_FIND_(vramshim_module_pop);
  if (shim) shim();
}

static inline void vramshim_value(const char* name, double value) {
  VRAMSHIM_FIND_(vramshim_value);
  if (shim) shim(name, value);
}

static inline void vramshim_step(void) {
  VRAMSHIM_FIND_(vramshim_step);
  if (shim) shim();
}

static inline uint64_t vramshim_mark(const char* text) {
  VRAMSHIM_FIND_(vramshim_mark);
  return shim ? shim(text) : 0;
}

static inline void vramshim_label(const void* address, const char* name, const char* shape,
                                  const char* dtype, int role) {
  VRAMSHIM_FIND_(vramshim_label);
  if (shim) shim(address, name, shape, dtype, role);
}

static inline int64_t vramshim_allocated_bytes(int device) {
  VRAMSHIM_FIND_(vramshim_allocated_bytes);
  return shim ? shim(device) : -1;
}

static inline int64_t vramshim_peak_allocated_bytes(int device) {
  VRAMSHIM_FIND_(vramshim_peak_allocated_bytes);
  return shim ? shim(device) : -1;
}

static inline void vramshim_reset_peak(int device) {
  VRAMSHIM_FIND_(vramshim_reset_peak);
  if (shim) shim(device);
}

static inline const char* vramshim_flush(void) {
  VRAMSHIM_FIND_(vramshim_flush);
  return shim ? shim() : NULL;
}

#undef VRAMSHIM_FIND_
#endif /* VRAMSHIM_IMPLEMENTATION */
#undef VRAMSHIM_API

#ifdef __cplusplus
}
#endif

#endif /* VRAMSHIM_H_ */

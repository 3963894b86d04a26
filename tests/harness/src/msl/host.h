// What a kernel's arguments are made from. Each function is named after an attribute of Metal's.
#pragma once

#include <metal_stdlib>

namespace host {

// Converts to whichever pointer or reference the kernel declares.
struct Buffer {
    void* bytes;
    template <class T> operator T*() const { return static_cast<T*>(bytes); }
    template <class T> operator T&() const { return *static_cast<T*>(bytes); }
};

Buffer buffer(uint index);
uint thread_index_in_threadgroup();
uint3 threadgroup_position_in_grid();

// Calls the kernel with its arguments. The harness writes it.
void run_thread();

} // namespace host

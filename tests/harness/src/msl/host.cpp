// Runs a kernel on the processor: one threadgroup at a time, with a fibre for each thread.
//
//     PROGRAM GROUPS_X GROUPS_Y THREADS BUFFER_FILE...

#define _XOPEN_SOURCE 700
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#define HOST
#include "host.h"

namespace {

constexpr uint SIMD_WIDTH = 32;
constexpr uint MOST_THREADS = 1024;
constexpr uint MOST_BUFFERS = 31;

enum class Waits { ForShuffle, AtBarrier, AtEnd };

struct Fibre {
    ucontext_t context;
    Waits waits;
    uint offered, source, received;
    char stack[1 << 16];
};

Fibre fibres[MOST_THREADS];
ucontext_t scheduler;
uint current;
void* buffers[MOST_BUFFERS];
uint3 group;

[[noreturn]] void fail(const char* cause) {
    fprintf(stderr, "%s\n", cause);
    exit(1);
}

void wait(Waits waits) {
    fibres[current].waits = waits;
    swapcontext(&fibres[current].context, &scheduler);
}

// What the threads from `first` to `end` all wait for.
Waits meeting(uint first, uint end) {
    for (uint thread = first; thread < end; thread++) {
        if (fibres[thread].waits != fibres[first].waits) fail("threads diverge");
    }
    return fibres[first].waits;
}

// Runs a SIMD-group to a barrier or its end.
void run_simd_group(uint first, uint end) {
    for (;;) {
        for (current = first; current < end; current++) {
            swapcontext(&scheduler, &fibres[current].context);
        }
        if (meeting(first, end) != Waits::ForShuffle) return;
        for (uint thread = first; thread < end; thread++) {
            uint source = first + fibres[thread].source;
            if (source >= end) fail("a shuffle reads an inactive lane");
            fibres[thread].received = fibres[source].offered;
        }
    }
}

void run_threadgroup(uint threads) {
    do {
        for (uint first = 0; first < threads; first += SIMD_WIDTH) {
            run_simd_group(first, metal::min(first + SIMD_WIDTH, threads));
        }
    } while (meeting(0, threads) == Waits::AtBarrier);
}

// A fibre serves the same thread of every threadgroup.
void serve() {
    for (;;) {
        host::run_thread();
        wait(Waits::AtEnd);
    }
}

void start(Fibre& fibre) {
    getcontext(&fibre.context);
    fibre.context.uc_stack.ss_sp = fibre.stack;
    fibre.context.uc_stack.ss_size = sizeof fibre.stack;
    makecontext(&fibre.context, serve, 0);
}

void* map(const char* path) {
    int file = open(path, O_RDWR);
    if (file < 0) fail("a buffer's file does not open");
    return mmap(nullptr, lseek(file, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
}

void flush_subnormals() {
#if defined(__x86_64__)
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#elif defined(__aarch64__)
    __builtin_arm_wsr64("fpcr", __builtin_arm_rsr64("fpcr") | 1 << 24);
#else
#error "no way is known to flush subnormals on this processor"
#endif
}

} // namespace

int main(int count, char** arguments) {
    uint width = atol(arguments[1]), height = atol(arguments[2]), threads = atol(arguments[3]);
    if (threads > MOST_THREADS || count - 4u > MOST_BUFFERS) fail("a launch past Metal's limits");
    for (int index = 4; index < count; index++) buffers[index - 4] = map(arguments[index]);

    flush_subnormals();
    for (uint thread = 0; thread < threads; thread++) start(fibres[thread]);
    for (group.y = 0; group.y < height; group.y += 1) {
        for (group.x = 0; group.x < width; group.x += 1) run_threadgroup(threads);
    }
}

namespace host {

Buffer buffer(uint index) { return {buffers[index]}; }
uint thread_index_in_threadgroup() { return current; }
uint3 threadgroup_position_in_grid() { return group; }

void barrier() { wait(Waits::AtBarrier); }

uint exchange(uint bits, uint mask) {
    fibres[current].offered = bits;
    fibres[current].source = (current % SIMD_WIDTH) ^ mask;
    wait(Waits::ForShuffle);
    return fibres[current].received;
}

} // namespace host

// Each is computed in double and rounded once.
namespace metal::precise {

float exp(float x) { return __builtin_exp(x); }
float exp2(float x) { return __builtin_exp2(x); }
float log(float x) { return __builtin_log(x); }
float log2(float x) { return __builtin_log2(x); }
float sqrt(float x) { return __builtin_sqrt(x); }
float rsqrt(float x) { return 1 / __builtin_sqrt(x); }
float sin(float x) { return __builtin_sin(x); }
float cos(float x) { return __builtin_cos(x); }
float tanh(float x) { return __builtin_tanh(x); }
float pow(float x, float y) { return __builtin_pow(x, y); }
float divide(float x, float y) { return x / y; }
float abs(float x) { return metal::abs(x); }
float floor(float x) { return metal::floor(x); }
float fma(float a, float b, float c) { return metal::fma(a, b, c); }

} // namespace metal::precise

// These follow the formulas of the specification's table 8.2, and so fail where those do.
namespace metal::fast {

float exp(float x) { return precise::exp(x); }
float exp2(float x) { return precise::exp2(x); }
float log(float x) { return precise::log(x); }
float log2(float x) { return precise::log2(x); }
float sqrt(float x) { return precise::sqrt(x); }
float rsqrt(float x) { return precise::rsqrt(x); }
float sin(float x) { return precise::sin(x); }
float cos(float x) { return precise::cos(x); }
float pow(float x, float y) { return exp2(y * log2(x)); }

// The reciprocal of a divisor past 2^126 is subnormal, and so zero.
float divide(float x, float y) { return x * (1 / y); }

float tanh(float x) {
    float t = exp(2 * x);
    return divide(t - 1, t + 1);
}

} // namespace metal::fast

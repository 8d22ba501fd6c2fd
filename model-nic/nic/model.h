/* The model's prices, the clock that they are paid on, and the counts of what was bought. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <x86intrin.h>

enum { MAX_DEVICES = 4 };

/* Times are in ticks of the time-stamp counter, which all cores must share. */
struct model {
    uint64_t latency, fetch, doorbell, registration, per_page;
    uint64_t reading; /* what a wait takes beyond its length, to read the clock */
    double per_byte, per_ns;
    bool in_order; /* whether the bytes of a write land in rising order */
    bool apart;    /* whether each of a node's devices is on a network of its own */
};
extern struct model model;

#define COUNTS(X)                                                                              \
    X(work_requests) X(doorbells) X(signalled) X(inlined) X(fenced) X(sends) X(writes) X(reads) \
    X(atomics) X(datagrams) X(bytes) X(receives) X(registrations) X(registered_bytes)          \
    X(queue_pairs) X(arms) X(events) X(not_ready) X(served) X(served_late) X(by_thread) X(wakes)
#define FIELD(name) uint64_t name;
struct counts { COUNTS(FIELD) };
#undef FIELD
extern struct counts counts;

static inline uint64_t now(void) { return __rdtsc(); }
static inline uint64_t ticks(double ns) { return ns * model.per_ns; }
static inline uint64_t later(uint64_t a, uint64_t b) { return a > b ? a : b; }
static inline uint64_t least(uint64_t a, uint64_t b) { return a < b ? a : b; }
static inline void spin_until(uint64_t time) { while (now() < time) {} }

int model_devices(void);
double model_measure_clock(void);
void model_start(double ticks_per_ns, unsigned node);
_Noreturn void die(const char *what);

/* What harness.h and floors.c share: the clock, the choice of cases, and the distance between cores. */

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { K = 1024, M = K * K };

/* A count in memory that two processes share, alone on a prefetched pair of cache lines. */
struct line {
    _Alignas(128) atomic_long turn;
    _Alignas(128) double time;
};

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1e9 + t.tv_nsec;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *times, int count) {
    qsort(times, count, sizeof *times, ascending);
    return times[count / 2];
}

/* Whether `name` starts with one of the program's arguments, or there are none. */
static int is_chosen(const char *name, int argc, char **argv) {
    int chosen = argc == 1;
    for (int a = 1; a < argc; a++) chosen |= !strncmp(name, argv[a], strlen(argv[a]));
    return chosen;
}

/* The time for a cache line to cross between processes 0 and 1, which both call this. */
static double distance(struct line lines[2], int me) {
    enum { SAMPLES = 9, TRIPS = 200 };
    static long turn;
    double times[SAMPLES];
    for (int s = 0; s < SAMPLES; s++) {
        double start = now();
        for (int i = 0; i < TRIPS; i++) {
            turn++;
            if (me == 0) atomic_store_explicit(&lines[0].turn, turn, memory_order_release);
            while (atomic_load_explicit(&lines[!me].turn, memory_order_acquire) < turn) {}
            if (me == 1) atomic_store_explicit(&lines[1].turn, turn, memory_order_release);
        }
        times[s] = (now() - start) / TRIPS / 2;
    }
    return median(times, SAMPLES);
}

/* Reads the settings, and reports the counts. */
#include "model.h"
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

struct model model;
struct counts counts;
static unsigned own_node;
static pid_t own_process;

void die(const char *what) {
    fprintf(stderr, "model-nic: %s\n", what);
    abort();
}

static double setting(const char *name, double fallback, double lowest, double highest) {
    const char *text = getenv(name);
    if (!text || !*text) return fallback;
    char *end;
    double value = strtod(text, &end);
    if (!*end && value >= lowest && value <= highest) return value;
    fprintf(stderr, "model-nic: %s must be a number from %g to %g\n", name, lowest, highest);
    _exit(2);
}

static uint64_t price(const char *name, double ns) { return ticks(setting(name, ns, 0, 1e8)); }

int model_devices(void) { return setting("MODEL_NIC_DEVICES", 1, 1, MAX_DEVICES); }

/* Reads both clocks at one moment, again if the thread was interrupted between them. */
static double both_clocks(uint64_t *tick) {
    struct timespec time;
    uint64_t allowed = 200;
    do {
        *tick = now();
        clock_gettime(CLOCK_MONOTONIC_RAW, &time);
    } while (now() - *tick > (allowed += 20));
    return time.tv_sec * 1e9 + time.tv_nsec;
}

double model_measure_clock(void) {
    uint64_t first, last;
    double start = both_clocks(&first);
    usleep(5000);
    double ns = both_clocks(&last) - start;
    return (last - first) / ns;
}

static uint64_t measure_reading(void) {
    enum { WAITS = 100, LENGTH = 200 };
    uint64_t best = UINT64_MAX;
    for (int round = 0; round < 20; round++) {
        uint64_t start = now();
        for (int i = 0; i < WAITS; i++) _mm_lfence(), spin_until(now() + LENGTH);
        best = least(best, now() - start);
    }
    return best / WAITS - LENGTH;
}

void model_start(double ticks_per_ns, unsigned node) {
    own_node = node, own_process = getpid();
    model.per_ns = ticks_per_ns;
    model.reading = measure_reading();
    model.latency = price("MODEL_NIC_LATENCY_NS", 600);
    model.fetch = price("MODEL_NIC_FETCH_NS", 0);
    model.doorbell = price("MODEL_NIC_DOORBELL_NS", 50);
    model.registration = price("MODEL_NIC_REGISTER_NS", 20000);
    model.per_page = price("MODEL_NIC_PAGE_NS", 100);
    model.in_order = setting("MODEL_NIC_IN_ORDER", 1, 0, 1);
    model.apart = setting("MODEL_NIC_APART", 0, 0, 1);
    model.per_byte = ticks_per_ns / setting("MODEL_NIC_GB_PER_S", 25, 0.001, 1e6);
}

/* Prints the counts since the last call, divided by `operations`. Programs find it with dlsym. */
void model_nic_report(const char *label, double operations) {
    char line[2048];
    int used = snprintf(line, 256, "model-nic %.200s:", label);
#define PRINT(name) \
    if (counts.name) used += sprintf(line + used, " " #name "=%.10g", counts.name / operations);
    COUNTS(PRINT)
    fprintf(stderr, "%s\n", line);
    counts = (struct counts){0};
}

__attribute__((destructor)) static void report_at_exit(void) {
    if (own_process != getpid() || !setting("MODEL_NIC_COUNTS", 0, 0, 1)) return;
    char label[64];
    snprintf(label, sizeof label, "node %u, process %d", own_node, own_process);
    model_nic_report(label, 1);
}

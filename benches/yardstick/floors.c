/* The floor under each case of cases.c: the same work by two pinned processes, with no library.
 *
 *     cc -O3 -march=native floors.c -o floors && ./floors [PREFIX...]
 *
 * It prints what cases.c prints, and times in the same way. It checks no argument, matches no
 * message and survives no fault. Memory from malloc is private, so its bytes cross through a ring of
 * chunks, for which several sizes are tried. Atomics are the processor's own.
 */

#define _GNU_SOURCE
#include "timing.h"
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RING = 512 * K, BURST = 64, STRIDE = 8, MOST = 64 * M, BATCHES = 101 };
typedef double *restrict Out;
typedef const double *restrict In;

/* Chunks from one process to the other. */
static struct ring {
    struct line filled, emptied;
    _Alignas(4096) double room[RING / 8];
} *rings[2];
static struct line *turns, *probes;
static struct { _Alignas(64) atomic_long turn; } *cells;
static double *ins[2], *outs[2], *in, *out;
static long n, chunk, turn, sent[2], taken[2]; /* n and chunk are in doubles */
static int me;

static void await(struct line *line, long least) {
    while (atomic_load_explicit(&line->turn, memory_order_acquire) < least) {}
}
static void post(struct line *line, long value) { atomic_store_explicit(&line->turn, value, memory_order_release); }
static void meet(void) { post(turns + me, ++turn), await(turns + !me, turn); }
static void round_trip(void) {
    if (me) await(turns, turn + 1);
    meet();
}

static void copy(Out to, In from, long count) { memcpy(to, from, count * 8); }
/* From another core's cache, vector loads can beat memcpy. The sum keeps them from becoming that. */
static void fetch(Out to, In from, long count) { for (long i = 0; i < count; i++) to[i] = from[i] + 0.0; }
static void sum(Out to, In a, In b, long count) { for (long i = 0; i < count; i++) to[i] = a[i] + b[i]; }
static void sum_twice(Out to, Out too, In a, In b, long count) {
    for (long i = 0; i < count; i++) to[i] = too[i] = a[i] + b[i];
}

/* Each process has two rings to the other, and counts doubles in each. */
static double *claim(int way) {
    await(&rings[me][way].emptied, sent[way] + chunk - RING / 8);
    return rings[me][way].room + sent[way] % (RING / 8);
}
static void publish(int way) { post(&rings[me][way].filled, sent[way] += chunk); }
static double *arrival(int way) {
    await(&rings[!me][way].filled, taken[way] + chunk);
    return rings[!me][way].room + taken[way] % (RING / 8);
}
/* On AMD's processors, a line that its reader has stored to is much quicker to write again. */
static void disown(volatile double *lines, long count) {
    for (long i = 0; __builtin_cpu_is("amd") && count <= RING / 8 && i < count; i += 8) lines[i] = 0;
}
static void release(int way) { disown(arrival(way), chunk), post(&rings[!me][way].emptied, taken[way] += chunk); }
static void send(int way, In from) { copy(claim(way), from, chunk), publish(way); }
static void receive(int way, Out to) { fetch(to, arrival(way), chunk), release(way); }

/* Runs `step` for each chunk of `count` doubles, and for `lag` more, so that later stages can trail. */
#define CHUNKS(count, lag) for (long at = 0, end = (count); at < end + (lag) * chunk; at += chunk)

static void relay(int from) { CHUNKS(n, 0) me == from ? send(0, in + at) : receive(0, out + at); }
/* A reply goes in the lines that its request was read from, so that each line crosses once. */
static void shuttle(int from) {
    double *room = rings[0][1].room;
    CHUNKS(n, 0)
        if (me == from) copy(room + at, in + at, chunk), publish(1);
        else await(&rings[!me][1].filled, taken[1] += chunk), fetch(out + at, room + at, chunk);
}
static void pingpong(void) { n <= RING / 8 ? (shuttle(0), shuttle(1)) : (relay(0), relay(1)); }
static void broadcast(void) { relay(0); }
static void served_put(void) { relay(0), me ? post(turns + 1, ++turn) : await(turns + 1, ++turn); }
static void swap(long count) {
    CHUNKS(count, 1) {
        if (at < end) send(0, in + at);
        if (at >= chunk) receive(0, out + at - chunk);
    }
}
static void halo(void) { swap(n); }
static void alltoall(void) { swap(n / 2), copy(out + n / 2, in + n / 2, n / 2); }
static void fold(long count, In theirs, In ours) {
    CHUNKS(count, 1) {
        if (at < end) send(0, theirs + at);
        if (at >= chunk) sum(out + at - chunk, ours + at - chunk, arrival(0), chunk), release(0);
    }
}
static void short_allreduce(void) { fold(n, in, in); }
static void reduce_scatter(void) { fold(n / 2, in + !me * n / 2, in + me * n / 2); }
static void allreduce(void) {
    long ours = me * n / 2, theirs = !me * n / 2;
    CHUNKS(n / 2, 2) {
        if (at < end) send(0, in + theirs + at);
        if (at >= chunk && at - chunk < end) {
            sum_twice(out + ours + at - chunk, claim(1), in + ours + at - chunk, arrival(0), chunk);
            publish(1), release(0);
        }
        if (at >= 2 * chunk) receive(1, out + theirs + at - 2 * chunk);
    }
}

/* In memory that both map. */
static void mapped_halo(void) { meet(), fetch(out, ins[!me], n), meet(); }
static void mapped_allreduce(void) {
    long at = me * n / 2;
    disown(out + n / 2 - at, n / 2);
    meet(), sum_twice(outs[0] + at, outs[1] + at, ins[0] + at, ins[1] + at, n / 2), meet();
}
static void burst(void) {
    turn++;
    for (int i = 0; i < BURST; i++)
        if (me) while (atomic_load_explicit(&cells[i].turn, memory_order_acquire) < turn) {}
        else atomic_store_explicit(&cells[i].turn, turn, memory_order_release);
    me ? post(turns + 1, turn) : await(turns + 1, turn);
}

/* One-sided, by process 0. A flush is a fence. */
#define WORD ((atomic_long *)outs[1])
static void flush(void) { atomic_thread_fence(memory_order_seq_cst); }
static void store(void) { if (!me) *(volatile double *)outs[1] = in[0]; }
static void put_word(void) { if (!me) store(), flush(); }
static void get_word(void) { if (!me) in[0] = *(volatile double *)outs[1]; }
static void put(void) { if (!me) copy(outs[1], in, n), flush(); }
static void fetch_add(void) { if (!me) atomic_fetch_add(WORD, 1); }
static void compare_swap(void) { if (!me) atomic_compare_exchange_strong(WORD, &(long){0}, 0); }
static void accumulate(void) {
    if (me) return;
    Out total = outs[1];
    for (long i = 0; i < n; i++) total[i] += in[i];
    flush();
}
static void strided_put(void) {
    if (me) return;
    Out column = outs[1];
    for (long i = 0; i < n; i++) column[i * STRIDE] = in[i];
    flush();
}
static void lock_put(void) { if (!me) atomic_fetch_add(WORD + 16, 1), store(), atomic_fetch_sub(WORD + 16, 1); }
static void fence_put(void) { meet(), store(), meet(); }
static void pscw_put(void) { store(), round_trip(); }

static const struct floor { const char *name; void (*op)(void); long bytes; int per, has_chunks; } floors[] = {
    {"p2p.latency.8", round_trip, 8, 2},
    {"p2p.latency.1K", pingpong, K, 2, 1},
    {"p2p.latency.64K", pingpong, 64 * K, 2, 1},
    {"p2p.latency.4M", pingpong, 4 * M, 2, 1},
    {"p2p.rate.8", burst, 8, BURST},
    {"rma.put.8", put_word, 8, 1},
    {"rma.put.1M", put, M, 1},
    {"rma.get.8", get_word, 8, 1},
    {"rma.fetch_add.8", fetch_add, 8, 1},
    {"rma.compare_swap.8", compare_swap, 8, 1},
    {"rma.accumulate.8", compare_swap, 8, 1},
    {"rma.accumulate.64K", accumulate, 64 * K, 1},
    {"rma.strided_put.64K", strided_put, 64 * K, 1},
    {"rma.lock_put.8", lock_put, 8, 1},
    {"rma.fence_put.8", fence_put, 8, 1},
    {"rma.pscw_put.8", pscw_put, 8, 1},
    {"rma.created.put.8", round_trip, 8, 1},
    {"rma.created.put.1M", served_put, M, 1, 1},
    {"rma.created.fetch_add.8", round_trip, 8, 1},
#define COLLECTIVES(form)                                \
    {form ".barrier", meet, 8, 1},                       \
    {form ".allreduce.8", meet, 8, 1},                   \
    {form ".allreduce.1K", short_allreduce, K, 1, 1},    \
    {form ".allreduce.64K", allreduce, 64 * K, 1, 1},    \
    {form ".allreduce.1M", allreduce, M, 1, 1},          \
    {form ".allreduce.64M", allreduce, 64 * M, 1, 1},    \
    {form ".bcast.1M", broadcast, M, 1, 1},              \
    {form ".alltoall.64K", alltoall, 64 * K, 1, 1}
    COLLECTIVES("blocking"),
    COLLECTIVES("persistent"),
    {"persistent.reduce_scatter.1M", reduce_scatter, M, 1, 1},
    {"persistent.halo.1K", halo, K, 1, 1},
    {"persistent.halo.64K", halo, 64 * K, 1, 1},
    {"persistent.mem.allreduce.64K", mapped_allreduce, 64 * K, 1},
    {"persistent.mem.allreduce.1M", mapped_allreduce, M, 1},
    {"persistent.mem.allreduce.64M", mapped_allreduce, 64 * M, 1},
    {"persistent.mem.halo.64K", mapped_halo, 64 * K, 1},
};

static void refill(void) { for (long i = 0; i < n; i++) in[i] = turn; }

/* The median over batches of the slower process's time for one operation. */
static double measure(const struct floor *f) {
    double times[BATCHES], *result = strncmp(f->name, "rma.", 4) || f->has_chunks ? out : outs[me ? 0 : 1];
    long count = f->bytes > K ? 1 : 1000, batches = f->bytes > 4 * M ? 5 : BATCHES;
    for (int way = 0; way < 2; way++) /* so that no chunk wraps around */
        sent[way] += -sent[way] & (RING / 8 - 1), taken[way] += -taken[way] & (RING / 8 - 1);
    for (int way = 0; way < 2; way++) post(&rings[!me][way].emptied, taken[way]);
    for (int b = 0; b < batches; b++) {
        refill(), meet();
        double start = now();
        f->op();
        for (long i = 1; i < count; i++) refill(), f->op();
        turns[me].time = now() - start;
        meet();
        times[b] = (turns[0].time > turns[1].time ? turns[0].time : turns[1].time) / count / f->per;
        volatile double seen = 0;
        for (long i = 0; i < n; i += 8) seen += result[i];
    }
    return median(times, batches);
}

static void *shared(long bytes) {
    void *memory = mmap(0, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) perror("mmap"), exit(1);
    return memory;
}

int main(int argc, char **argv) {
    cpu_set_t allowed, mine = {0};
    sched_getaffinity(0, sizeof allowed, &allowed);
    if (CPU_COUNT(&allowed) < 2) return fprintf(stderr, "floors needs two cores\n"), 2;
    turns = shared(4096), probes = shared(4096), cells = shared(4096);
    for (int i = 0; i < 2; i++) rings[i] = shared(2 * sizeof **rings), ins[i] = shared(MOST), outs[i] = shared(MOST);
    pid_t child = fork();
    if (child < 0) return perror("fork"), 1;
    me = !child, in = ins[me], out = outs[me];
    if (me) prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (int cpu = 0, seen = 0; !CPU_COUNT(&mine); cpu++)
        if (CPU_ISSET(cpu, &allowed) && seen++ == me) CPU_SET(cpu, &mine);
    sched_setaffinity(0, sizeof mine, &mine);

    for (const struct floor *f = floors; f < floors + sizeof floors / sizeof *floors; f++) {
        if (!is_chosen(f->name, argc, argv)) continue;
        n = f->bytes / 8, chunk = n < K / 2 ? n : K / 2;
        double before = distance(probes, me), best = measure(f);
        for (chunk *= 2; f->has_chunks && chunk <= n / 2 && chunk <= 8 * K; chunk *= 2) {
            double time = measure(f);
            best = time < best ? time : best;
        }
        double after = distance(probes, me);
        if (!me) printf("%s %.1f %.1f %.1f\n", f->name, best, before, after);
    }
    if (!me) wait(NULL);
}

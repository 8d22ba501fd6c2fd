/* One MPI program that times the same work on any MPI library, and checks every result.
 *
 * harness.h gives its usage. ".mem" cases use MPI_Alloc_mem buffers, the others malloc.
 */
#include "harness.h"

enum { WINDOW = 64, STRIDE = 8, FEWEST_IN_BATCH = 32 };
enum { PLAIN = 0, PERSISTENT = 1, ALLOC_MEM = 2, ALLOCATED = 4, CREATED = 8, LOCK_ALL = 16 };

static int left, right, flags;
static double *exposed;
static MPI_Win win;
static MPI_Request plan;
static MPI_Comm ring;
static MPI_Group peer_group;
static MPI_Datatype column;

static void expect_all(const double *p, long count, long step, double want) {
    for (long i = 0; i < count; i++) expect(p[i * step], want);
}

static void run_plan(void) { MPI_Start(&plan); MPI_Wait(&plan, MPI_STATUS_IGNORE); }

/* Point to point, between ranks 0 and 1. */
static void pingpong(void) {
    if (me == 0) MPI_Send(in, n, MPI_DOUBLE, 1, 0, WORLD);
    if (me < 2) MPI_Recv(out, n, MPI_DOUBLE, 1 - me, 0, WORLD, MPI_STATUS_IGNORE);
    if (me == 1) MPI_Send(in, n, MPI_DOUBLE, 0, 0, WORLD);
}
static void pingpong_check(void) { if (me < 2) expect_all(out, n, 1, value(1 - me)); }
static void burst(void) {
    MPI_Request r[WINDOW];
    if (me > 1) return;
    for (int i = 0; i < WINDOW; i++)
        if (me == 0) MPI_Isend(in, 1, MPI_DOUBLE, 1, 0, WORLD, r + i);
        else MPI_Irecv(out + i, 1, MPI_DOUBLE, 0, 0, WORLD, r + i);
    MPI_Waitall(WINDOW, r, MPI_STATUSES_IGNORE);
    if (me == 0) MPI_Recv(NULL, 0, MPI_BYTE, 1, 1, WORLD, MPI_STATUS_IGNORE);
    else MPI_Send(NULL, 0, MPI_BYTE, 0, 1, WORLD);
}
static void burst_check(void) { if (me == 1) expect_all(out, WINDOW, 1, value(0)); }

/* One-sided, from rank 0 to rank 1. Checks read back through the window. */
static void put(void) {
    if (me == 0) MPI_Put(in, n, MPI_DOUBLE, 1, 0, n, MPI_DOUBLE, win);
}
static void put_flush(void) { put(); if (me == 0) MPI_Win_flush(1, win); }
static void get_flush(void) {
    if (me) return;
    MPI_Get(out, n, MPI_DOUBLE, 1, 0, n, MPI_DOUBLE, win);
    MPI_Win_flush(1, win);
}
static void put_strided(void) {
    if (me) return;
    MPI_Put(in, n, MPI_DOUBLE, 1, 0, 1, column, win);
    MPI_Win_flush(1, win);
}
static void fetch_add(void) {
    long one = 1, before;
    if (me) return;
    MPI_Fetch_and_op(&one, &before, MPI_LONG, 1, 0, MPI_SUM, win);
    MPI_Win_flush(1, win);
    expect(before, issued - 1);
}
static void compare_swap(void) {
    long old = issued - 1, before;
    if (me) return;
    MPI_Compare_and_swap(&issued, &old, &before, MPI_LONG, 1, 0, win);
    MPI_Win_flush(1, win);
    expect(before, old);
}
static void accumulate(void) {
    if (me) return;
    MPI_Accumulate(in, n, MPI_DOUBLE, 1, 0, n, MPI_DOUBLE, MPI_SUM, win);
    MPI_Win_flush(1, win);
}
static void lock_put(void) {
    if (me) return;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
    put();
    MPI_Win_unlock(1, win);
}
static void fence_put(void) { MPI_Win_fence(0, win); put(); MPI_Win_fence(0, win); }
static void pscw_put(void) {
    if (me == 0) { MPI_Win_start(peer_group, 0, win); put(); MPI_Win_complete(win); }
    if (me == 1) { MPI_Win_post(peer_group, 0, win); MPI_Win_wait(win); }
}
static void remote_holds(long step, double want) {
    if (me) return;
    if (!(flags & LOCK_ALL)) MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, win);
    MPI_Get(out, n * step, MPI_DOUBLE, 1, 0, n * step, MPI_DOUBLE, win);
    if (flags & LOCK_ALL) MPI_Win_flush(1, win); else MPI_Win_unlock(1, win);
    expect_all(out, n, step, want);
}
static void put_check(void) { remote_holds(1, value(0)); }
static void strided_check(void) { remote_holds(STRIDE, value(0)); }
static void accumulate_check(void) { remote_holds(1, issued * (issued + 1.0) / 2); }
static void get_check(void) { if (me == 0) expect_all(out, n, 1, 0); }
static void exposed_check(void) { if (me == 1) expect_all(exposed, n, 1, value(0)); }

/* Collectives. A persistent case plans on its first call. */
#define COLLECTIVE(name, blocking, init, ...)                                  \
    static void name(void) {                                                   \
        if (!(flags & PERSISTENT)) { blocking(__VA_ARGS__); return; }          \
        if (plan == MPI_REQUEST_NULL) init(__VA_ARGS__, MPI_INFO_NULL, &plan); \
        run_plan();                                                            \
    }
COLLECTIVE(barrier, MPI_Barrier, MPI_Barrier_init, WORLD)
COLLECTIVE(allreduce, MPI_Allreduce, MPI_Allreduce_init, in, out, n, MPI_DOUBLE, MPI_SUM, WORLD)
COLLECTIVE(bcast, MPI_Bcast, MPI_Bcast_init, in, n, MPI_DOUBLE, 0, WORLD)
COLLECTIVE(scatter_sum, MPI_Reduce_scatter_block, MPI_Reduce_scatter_block_init, in, out,
           n / ranks, MPI_DOUBLE, MPI_SUM, WORLD)
COLLECTIVE(alltoall, MPI_Alltoall, MPI_Alltoall_init, in, n / ranks, MPI_DOUBLE, out, n / ranks,
           MPI_DOUBLE, WORLD)
COLLECTIVE(halo, MPI_Neighbor_alltoall, MPI_Neighbor_alltoall_init, in, n / 2, MPI_DOUBLE, out,
           n / 2, MPI_DOUBLE, ring)
static void allreduce_check(void) { expect_all(out, n, 1, total()); }
static void bcast_check(void) { expect_all(in, n, 1, value(0)); }
static void scatter_sum_check(void) { expect_all(out, n / ranks, 1, total()); }
static void alltoall_check(void) {
    for (int r = 0; r < ranks; r++) expect_all(out + r * (n / ranks), n / ranks, 1, value(r));
}
static void halo_check(void) {
    expect_all(out, n / 2, 1, value(left));
    expect_all(out + n / 2, n / 2, 1, value(right));
}

struct bench { const char *name; void (*op)(void), (*check)(void); long bytes; int flags, per; };
#define PASSIVE (ALLOCATED | LOCK_ALL)
static const struct bench benches[] = {
    {"p2p.latency.8", pingpong, pingpong_check, 8, PLAIN, 2},
    {"p2p.latency.1K", pingpong, pingpong_check, K, PLAIN, 2},
    {"p2p.latency.64K", pingpong, pingpong_check, 64 * K, PLAIN, 2},
    {"p2p.latency.4M", pingpong, pingpong_check, 4 * M, PLAIN, 2},
    {"p2p.rate.8", burst, burst_check, 8, PLAIN, WINDOW},
    {"rma.put.8", put_flush, put_check, 8, PASSIVE, 1},
    {"rma.put.1M", put_flush, put_check, M, PASSIVE, 1},
    {"rma.get.8", get_flush, get_check, 8, PASSIVE, 1},
    {"rma.fetch_add.8", fetch_add, checked_inline, 8, PASSIVE, 1},
    {"rma.compare_swap.8", compare_swap, checked_inline, 8, PASSIVE, 1},
    {"rma.accumulate.8", accumulate, accumulate_check, 8, PASSIVE, 1},
    {"rma.accumulate.64K", accumulate, accumulate_check, 64 * K, PASSIVE, 1},
    {"rma.strided_put.64K", put_strided, strided_check, 64 * K, PASSIVE, 1},
    {"rma.lock_put.8", lock_put, put_check, 8, ALLOCATED, 1},
    {"rma.fence_put.8", fence_put, exposed_check, 8, ALLOCATED, 1},
    {"rma.pscw_put.8", pscw_put, exposed_check, 8, ALLOCATED, 1},
    {"rma.created.put.8", put_flush, put_check, 8, CREATED | LOCK_ALL, 1},
    {"rma.created.put.1M", put_flush, put_check, M, CREATED | LOCK_ALL, 1},
    {"rma.created.fetch_add.8", fetch_add, checked_inline, 8, CREATED | LOCK_ALL, 1},
    {"blocking.barrier", barrier, checked_inline, 8, PLAIN, 1},
    {"blocking.allreduce.8", allreduce, allreduce_check, 8, PLAIN, 1},
    {"blocking.allreduce.1K", allreduce, allreduce_check, K, PLAIN, 1},
    {"blocking.allreduce.64K", allreduce, allreduce_check, 64 * K, PLAIN, 1},
    {"blocking.allreduce.1M", allreduce, allreduce_check, M, PLAIN, 1},
    {"blocking.allreduce.64M", allreduce, allreduce_check, 64 * M, PLAIN, 1},
    {"blocking.bcast.1M", bcast, bcast_check, M, PLAIN, 1},
    {"blocking.alltoall.64K", alltoall, alltoall_check, 64 * K, PLAIN, 1},
    {"persistent.barrier", barrier, checked_inline, 8, PERSISTENT, 1},
    {"persistent.allreduce.8", allreduce, allreduce_check, 8, PERSISTENT, 1},
    {"persistent.allreduce.1K", allreduce, allreduce_check, K, PERSISTENT, 1},
    {"persistent.allreduce.64K", allreduce, allreduce_check, 64 * K, PERSISTENT, 1},
    {"persistent.allreduce.1M", allreduce, allreduce_check, M, PERSISTENT, 1},
    {"persistent.allreduce.64M", allreduce, allreduce_check, 64 * M, PERSISTENT, 1},
    {"persistent.bcast.1M", bcast, bcast_check, M, PERSISTENT, 1},
    {"persistent.alltoall.64K", alltoall, alltoall_check, 64 * K, PERSISTENT, 1},
    {"persistent.reduce_scatter.1M", scatter_sum, scatter_sum_check, M, PERSISTENT, 1},
    {"persistent.halo.1K", halo, halo_check, K, PERSISTENT, 1},
    {"persistent.halo.64K", halo, halo_check, 64 * K, PERSISTENT, 1},
    {"persistent.mem.allreduce.64K", allreduce, allreduce_check, 64 * K, PERSISTENT | ALLOC_MEM, 1},
    {"persistent.mem.allreduce.1M", allreduce, allreduce_check, M, PERSISTENT | ALLOC_MEM, 1},
    {"persistent.mem.allreduce.64M", allreduce, allreduce_check, 64 * M, PERSISTENT | ALLOC_MEM, 1},
    {"persistent.mem.halo.64K", halo, halo_check, 64 * K, PERSISTENT | ALLOC_MEM, 1},
};

static double *buffer(long bytes) {
    void *p;
    if (flags & ALLOC_MEM) MPI_Alloc_mem(bytes, MPI_INFO_NULL, &p);
    else p = malloc(bytes);
    return memset(p, 0, bytes);
}
static void release(void *p) { if (flags & ALLOC_MEM) MPI_Free_mem(p); else free(p); }

static void set_up(const struct bench *b) {
    long step = b->op == put_strided ? STRIDE : 1, span = b->bytes * step + WINDOW * 8;
    running = b->name, flags = b->flags, n = b->bytes / 8, issued = 0, plan = MPI_REQUEST_NULL;
    in = buffer(b->bytes), out = buffer(span);
    if (flags & ALLOCATED) MPI_Win_allocate(span, 8, MPI_INFO_NULL, WORLD, &exposed, &win);
    if (flags & CREATED) MPI_Win_create(exposed = malloc(span), span, 8, MPI_INFO_NULL, WORLD, &win);
    if (flags & (ALLOCATED | CREATED)) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, me, 0, win);
        memset(exposed, 0, span);
        MPI_Win_unlock(me, win);
    }
    if (b->op == put_strided) MPI_Type_vector(n, 1, STRIDE, MPI_DOUBLE, &column), MPI_Type_commit(&column);
    if (b->op == halo) MPI_Cart_create(WORLD, 1, &ranks, (int[]){1}, 0, &ring);
    if (b->op == pscw_put) {
        MPI_Group all;
        MPI_Comm_group(WORLD, &all);
        MPI_Group_incl(all, 1, (int[]){me == 0}, &peer_group);
        MPI_Group_free(&all);
    }
    MPI_Barrier(WORLD);
    if (flags & LOCK_ALL) MPI_Win_lock_all(0, win);
}

static void tear_down(const struct bench *b) {
    if (plan != MPI_REQUEST_NULL) MPI_Request_free(&plan);
    if (flags & LOCK_ALL) MPI_Win_unlock_all(win);
    if (flags & (ALLOCATED | CREATED)) MPI_Win_free(&win);
    if (flags & CREATED) free(exposed);
    if (b->op == put_strided) MPI_Type_free(&column);
    if (b->op == halo) MPI_Comm_free(&ring);
    if (b->op == pscw_put) MPI_Group_free(&peer_group);
    release(in), release(out);
}

int main(int argc, char **argv) {
    start_job(&argc, &argv);
    if (ranks < 2) return fprintf(stderr, "yardstick needs at least two ranks\n"), MPI_Finalize(), 2;
    left = (me + ranks - 1) % ranks, right = (me + 1) % ranks;
    for (const struct bench *b = benches; b < benches + sizeof benches / sizeof *benches; b++)
        if (is_chosen(b->name, argc, argv)) set_up(b), measure(b->op, b->check, b->per, FEWEST_IN_BATCH), tear_down(b);
    return MPI_Finalize();
}

/* The calls that real codes make and cases.c leaves out. Ranks work in pairs, and each case checks
 * its own result. harness.h gives the usage. */
#include "pairs.h"

/* Messages. */
static void swap(void) {
    MPI_Irecv(out, n, MPI_DOUBLE, peer, 0, WORLD, requests);
    MPI_Isend(in, n, MPI_DOUBLE, peer, 0, WORLD, requests + 1);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    expect_ends(out, n, value(peer));
}
static void probed(void) {
    MPI_Status status;
    int count;
    MPI_Isend(in, n, MPI_DOUBLE, peer, 0, WORLD, requests);
    MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
    MPI_Get_count(&status, MPI_DOUBLE, &count);
    MPI_Recv(out, count, MPI_DOUBLE, status.MPI_SOURCE, status.MPI_TAG, WORLD, NO_STATUS);
    MPI_Wait(requests, NO_STATUS);
    expect_ends(out, n, value(peer));
}
static void idle_probe(void) {
    int found;
    MPI_Iprobe(MPI_ANY_SOURCE, 9, WORLD, &found, NO_STATUS);
    expect(found, 0);
}
static void kept_pair(int up) {
    if (up) MPI_Recv_init(out, n, MPI_DOUBLE, peer, 0, WORLD, requests), MPI_Send_init(in, n, MPI_DOUBLE, peer, 0, WORLD, requests + 1);
    else MPI_Request_free(requests), MPI_Request_free(requests + 1);
}
static void restart(void) {
    MPI_Startall(2, requests), MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    expect_ends(out, n, value(peer));
}
static void deep_posted(void) {
    if (me > peer) for (int i = 0; i < DEPTH; i++) MPI_Irecv(out + i, 1, MPI_DOUBLE, peer, i, WORLD, requests + i);
    MPI_Barrier(WORLD);
    if (me < peer) for (int i = DEPTH; i--;) MPI_Send(in, 1, MPI_DOUBLE, peer, i, WORLD);
    else MPI_Waitall(DEPTH, requests, MPI_STATUSES_IGNORE), expect_ends(out, DEPTH, value(peer));
}
static void face(int up) { /* rows of 32 doubles out of 64 */
    if (up) MPI_Type_create_subarray(2, (int[]){n / 64, 64}, (int[]){n / 64, 32}, (int[]){0, 0}, MPI_ORDER_C, MPI_DOUBLE, &type), MPI_Type_commit(&type);
    else MPI_Type_free(&type);
}

/* Collectives. */
static void ibarrier(void) { STARTED(MPI_Ibarrier, WORLD); }
static void iallreduce(void) { STARTED(MPI_Iallreduce, in, out, n, MPI_DOUBLE, MPI_SUM, WORLD), expect_ends(out, n, total()); }
static void ialltoall(void) { STARTED(MPI_Ialltoall, in, n / ranks, MPI_DOUBLE, out, n / ranks, MPI_DOUBLE, WORLD), expect(out[0], value(0)); }
static void reduce(void) {
    MPI_Reduce(in, out, n, MPI_DOUBLE, MPI_SUM, 0, WORLD);
    if (me == 0) expect_ends(out, n, total());
}
static void allgather(void) { MPI_Allgather(in, n, MPI_DOUBLE, out, n, MPI_DOUBLE, WORLD), expect(out[ranks * n - 1], value(ranks - 1)); }
static void alltoallv(void) { /* the counts change on every call */
    int counts[MAX_RANKS], starts[MAX_RANKS];
    for (int r = 0; r < ranks; r++) counts[r] = n / ranks - (issued + me + r) % 7, starts[r] = r * (n / ranks);
    MPI_Alltoallv(in, counts, starts, MPI_DOUBLE, out, counts, starts, MPI_DOUBLE, WORLD);
    expect(out[starts[peer]], value(peer));
}
static void changing_allreduce(void) {
    long count = n - issued * 37 % (n / 2);
    MPI_Allreduce(MPI_IN_PLACE, in, count, MPI_DOUBLE, MPI_SUM, WORLD), expect_ends(in, count, total());
}
static void add(void *a, void *b, int *count, MPI_Datatype *ignored) {
    for (int i = 0; i < *count; i++) ((double *)b)[i] += ((double *)a)[i];
}
static void own_op(int up) { if (up) MPI_Op_create(add, 1, &op); else MPI_Op_free(&op); }
static void own_allreduce(void) { MPI_Allreduce(in, out, n, MPI_DOUBLE, op, WORLD), expect_ends(out, n, total()); }
static void halo(void) {
    MPI_Neighbor_alltoall(in, n / 2, MPI_DOUBLE, out, n / 2, MPI_DOUBLE, comm);
    expect(out[0], value((me + ranks - 1) % ranks));
}

/* One-sided, from the even rank of each pair. */
static void dynamic(int up) {
    if (up) {
        MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);
        MPI_Win_attach(win, exposed = calloc(1, window_bytes()), window_bytes());
        MPI_Get_address(exposed, &base);
        MPI_Sendrecv_replace(&base, 1, MPI_AINT, peer, 0, peer, 0, WORLD, NO_STATUS);
    }
    epoch(up);
    if (!up) free(exposed);
}
static void put_stream(void) {
    if (me > peer) return;
    for (int i = 0; i < BURST; i++) MPI_Put(in, 1, MPI_DOUBLE, peer, base + 8 * i, 1, MPI_DOUBLE, win);
    MPI_Win_flush_all(win);
    MPI_Get(out, BURST, MPI_DOUBLE, peer, base, BURST, MPI_DOUBLE, win), MPI_Win_flush(peer, win);
    expect_ends(out, BURST, value(me));
}
static void requested(void) {
    if (me > peer) return;
    STARTED(MPI_Rput, in, n, MPI_DOUBLE, peer, base, n, MPI_DOUBLE, win), MPI_Win_flush(peer, win);
    STARTED(MPI_Rget, out, n, MPI_DOUBLE, peer, base, n, MPI_DOUBLE, win);
    expect_ends(out, n, value(me));
}
static void get_accumulate(void) {
    if (me > peer) return;
    MPI_Get_accumulate(in, n, MPI_DOUBLE, out, n, MPI_DOUBLE, peer, base, n, MPI_DOUBLE, MPI_SUM, win), MPI_Win_flush(peer, win);
    expect_ends(out, n, issued * (issued - 1.0) / 2 + me * (issued - 1.0));
}

/* Making and freeing things, with one use of each. */
static void dup_comm(void) { MPI_Comm_dup(WORLD, &comm), use_comm(); }
static void split_comm(void) { MPI_Comm_split(WORLD, 0, -me, &comm), use_comm(); }
static void make_window(void) {
    MPI_Win_create(out, n * 8, 8, MPI_INFO_NULL, WORLD, &win), MPI_Win_fence(0, win);
    MPI_Put(in, 1, MPI_DOUBLE, peer, 0, 1, MPI_DOUBLE, win);
    MPI_Win_fence(0, win), MPI_Win_free(&win), expect(out[0], value(peer));
}
static void make_plan(void) {
    MPI_Allreduce_init(in, out, n, MPI_DOUBLE, MPI_SUM, WORLD, MPI_INFO_NULL, requests);
    MPI_Start(requests), MPI_Wait(requests, NO_STATUS), MPI_Request_free(requests), expect_ends(out, n, total());
}
static void make_type(void) {
    int position = 0;
    every_other(1), MPI_Pack(in, 1, type, out, n * 8, &position, WORLD), every_other(0), expect_ends(out, n / 2, value(me));
}

static const struct timed cases[] = {
    {"message.latency.256", pingpong, 256, 2},
    {"message.latency.8K", pingpong, 8 * K, 2},
    {"message.latency.256K", pingpong, 256 * K, 2},
    {"message.swap.8", swap, 8, 1},
    {"message.swap.16K", swap, 16 * K, 1},
    {"message.swap.1M", swap, M, 1},
    {"message.probed.64", probed, 64, 1},
    {"message.idle_probe", idle_probe, 8, 1},
    {"message.persistent.64", restart, 64, 1, kept_pair},
    {"message.deep_posted", deep_posted, 8, DEPTH},
    {"message.vector.1K", typed_swap, K, 1, every_other},
    {"message.vector.256K", typed_swap, 256 * K, 1, every_other},
    {"message.subarray.256K", typed_swap, 256 * K, 1, face},
    {"collective.ibarrier", ibarrier, 8, 1},
    {"collective.iallreduce.8", iallreduce, 8, 1},
    {"collective.iallreduce.256K", iallreduce, 256 * K, 1},
    {"collective.ialltoall.16K", ialltoall, 16 * K, 1},
    {"collective.bcast.8", bcast, 8, 1},
    {"collective.bcast.32K", bcast, 32 * K, 1},
    {"collective.reduce.8", reduce, 8, 1},
    {"collective.reduce.1M", reduce, M, 1},
    {"collective.allgather.8", allgather, 8, 1},
    {"collective.allgather.128K", allgather, 128 * K, 1},
    {"collective.alltoallv.1K", alltoallv, K, 1},
    {"collective.alltoallv.256K", alltoallv, 256 * K, 1},
    {"collective.changing_allreduce.128K", changing_allreduce, 128 * K, 1},
    {"collective.own_op.64", own_allreduce, 64, 1, own_op},
    {"collective.halo.1K", halo, K, 1, ring},
    {"window.allocated.stream", put_stream, 8, BURST, allocated},
    {"window.allocated.requested.8", requested, 8, 2, allocated},
    {"window.allocated.get_accumulate.1K", get_accumulate, K, 1, allocated},
    {"window.created.stream", put_stream, 8, BURST, created},
    {"window.created.put_get.64K", put_then_get, 64 * K, 2, created},
    {"window.created.get_accumulate.1K", get_accumulate, K, 1, created},
    {"window.dynamic.put_get.8", put_then_get, 8, 2, dynamic},
    {"making.comm_dup", dup_comm, 8, 1},
    {"making.comm_split", split_comm, 8, 1},
    {"making.window.1K", make_window, K, 1},
    {"making.plan.8", make_plan, 8, 1},
    {"making.plan.64K", make_plan, 64 * K, 1},
    {"making.type.1K", make_type, K, 1},
};

int main(int argc, char **argv) { return run_cases(cases, sizeof cases / sizeof *cases, argc, argv); }

/* The families of calls and the sizes that cases.c and breadth.c leave out. Each case checks its own result. */
#include "pairs.h"

enum { FEW = 16 };
static int counts[MAX_RANKS], starts[MAX_RANKS], key;
static MPI_Group everyone, partner;

/* Messages. */
#define SWAP_BY(send) \
    MPI_Irecv(out, n, MPI_DOUBLE, peer, 0, WORLD, requests), send(in, n, MPI_DOUBLE, peer, 0, WORLD), \
        MPI_Wait(requests, NO_STATUS), expect_ends(out, n, value(peer))
static void synchronous(void) { SWAP_BY(MPI_Ssend); }
static void buffered(void) { SWAP_BY(MPI_Bsend); }
static void attached(int up) {
    int size = M;
    if (up) MPI_Buffer_attach(malloc(size), size);
    else MPI_Buffer_detach(&exposed, &size), free(exposed);
}
static void any_source(void) {
    MPI_Status status;
    MPI_Sendrecv(in, n, MPI_DOUBLE, peer, 3, out, n, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
    expect_ends(out, n, value(status.MPI_SOURCE));
}
static void matched(void) {
    MPI_Message message;
    MPI_Isend(in, n, MPI_DOUBLE, peer, 0, WORLD, requests);
    MPI_Mprobe(peer, 0, WORLD, &message, NO_STATUS), MPI_Mrecv(out, n, MPI_DOUBLE, &message, NO_STATUS);
    MPI_Wait(requests, NO_STATUS), expect_ends(out, n, value(peer));
}
static void replace(void) {
    MPI_Sendrecv_replace(in, n, MPI_DOUBLE, peer, 0, peer, 0, WORLD, NO_STATUS), expect_ends(in, n, value(peer));
}
static void to_self(void) {
    MPI_Sendrecv(in, n, MPI_DOUBLE, me, 0, out, n, MPI_DOUBLE, me, 0, WORLD, NO_STATUS), expect_ends(out, n, value(me));
}
static void start_few(void) {
    for (int i = 0; i < FEW; i++) MPI_Irecv(out + i * n / FEW, n / FEW, MPI_DOUBLE, peer, i, WORLD, requests + i);
    for (int i = 0; i < FEW; i++) MPI_Isend(in + i * n / FEW, n / FEW, MPI_DOUBLE, peer, i, WORLD, requests + FEW + i);
}
static void wait_any(void) {
    start_few();
    for (int i = 0, index; i < 2 * FEW; i++) MPI_Waitany(2 * FEW, requests, &index, NO_STATUS);
    expect_ends(out, n, value(peer));
}
static void wait_some(void) {
    start_few();
    for (int left = 2 * FEW, done; left; left -= done) MPI_Waitsome(2 * FEW, requests, &done, counts, MPI_STATUSES_IGNORE);
    expect_ends(out, n, value(peer));
}
static void test_all(void) {
    start_few();
    for (int done = 0; !done;) MPI_Testall(2 * FEW, requests, &done, MPI_STATUSES_IGNORE);
    expect_ends(out, n, value(peer));
}
static void stream(void) {
    for (int i = 0; i < FEW; i++)
        if (me < peer) MPI_Isend(in + i * n / FEW, n / FEW, MPI_DOUBLE, peer, 0, WORLD, requests + i);
        else MPI_Irecv(out + i * n / FEW, n / FEW, MPI_DOUBLE, peer, 0, WORLD, requests + i);
    MPI_Waitall(FEW, requests, MPI_STATUSES_IGNORE);
    if (me < peer) MPI_Recv(out, 0, MPI_DOUBLE, peer, 0, WORLD, NO_STATUS);
    else MPI_Send(in, 0, MPI_DOUBLE, peer, 0, WORLD), expect_ends(out, n, value(peer));
}
static void deep_unexpected(void) {
    if (me < peer) for (int i = 0; i < DEPTH; i++) MPI_Isend(in, 1, MPI_DOUBLE, peer, i, WORLD, requests + i);
    MPI_Barrier(WORLD);
    if (me < peer) MPI_Waitall(DEPTH, requests, MPI_STATUSES_IGNORE);
    else for (int i = DEPTH; i--;) MPI_Recv(out, 1, MPI_DOUBLE, peer, i, WORLD, NO_STATUS), expect(*out, value(peer));
}
static void records(int up) { /* three doubles and an int out of 40 bytes */
    MPI_Datatype fields, record;
    if (!up) return (void)MPI_Type_free(&type);
    MPI_Type_create_struct(2, (int[]){3, 1}, (MPI_Aint[]){0, 28}, (MPI_Datatype[]){MPI_DOUBLE, MPI_INT}, &fields);
    MPI_Type_create_resized(fields, 0, 40, &record), MPI_Type_contiguous(n / 5, record, &type), MPI_Type_commit(&type);
    MPI_Type_free(&fields), MPI_Type_free(&record);
}
static void scattered(int up) { /* one to three doubles out of four */
    if (!up) return (void)MPI_Type_free(&type);
    int *lens = malloc(n * sizeof *lens), *at = lens + n / 2;
    for (int i = 0; i < n / 4; i++) lens[i] = 1 + i * 7 % 3, at[i] = 4 * i;
    MPI_Type_indexed(n / 4, lens, at, MPI_DOUBLE, &type), MPI_Type_commit(&type), free(lens);
}

/* Collectives. */
static void uneven(int up) { for (int r = 0; r < ranks; r++) counts[r] = n - r % 2, starts[r] = r * n; }
static void shares(int up) { for (int r = 0; r < ranks; r++) counts[r] = n / ranks - r % 2; }
static void gather(void) {
    MPI_Gather(in, n, MPI_DOUBLE, out, n, MPI_DOUBLE, ranks - 1, WORLD);
    if (me == ranks - 1) expect(out[0], value(0));
}
static void gatherv(void) {
    MPI_Gatherv(in, counts[me], MPI_DOUBLE, out, counts, starts, MPI_DOUBLE, 0, WORLD);
    if (me == 0) expect(out[n], value(1));
}
static void scatter(void) {
    MPI_Scatter(in, n / ranks, MPI_DOUBLE, out, n / ranks, MPI_DOUBLE, 0, WORLD), expect(out[0], value(0));
}
static void allgatherv(void) {
    MPI_Allgatherv(in, counts[me], MPI_DOUBLE, out, counts, starts, MPI_DOUBLE, WORLD), expect(out[peer * n], value(peer));
}
static void alltoall(void) {
    MPI_Alltoall(in, n / ranks, MPI_DOUBLE, out, n / ranks, MPI_DOUBLE, WORLD), expect(out[peer * (n / ranks)], value(peer));
}
static void alltoallw(void) {
    MPI_Datatype types[MAX_RANKS];
    for (int r = 0; r < ranks; r++) counts[r] = n / ranks, starts[r] = r * counts[r] * 8, types[r] = MPI_DOUBLE;
    MPI_Alltoallw(in, counts, starts, types, out, counts, starts, types, WORLD), expect(out[peer * (n / ranks)], value(peer));
}
static double sum_below(int rank) { return (double)issued * rank + rank * (rank - 1) / 2; }
static void scan(void) { MPI_Scan(in, out, n, MPI_DOUBLE, MPI_SUM, WORLD), expect_ends(out, n, sum_below(me + 1)); }
static void exscan(void) {
    MPI_Exscan(in, out, n, MPI_DOUBLE, MPI_SUM, WORLD);
    if (me) expect_ends(out, n, sum_below(me));
}
static void reduce_scatter_block(void) {
    MPI_Reduce_scatter_block(in, out, n / ranks, MPI_DOUBLE, MPI_SUM, WORLD), expect(out[0], total());
}
static void reduce_scatter(void) { MPI_Reduce_scatter(in, out, counts, MPI_DOUBLE, MPI_SUM, WORLD), expect(out[0], total()); }
static void maximum(void) { MPI_Allreduce(in, out, n, MPI_DOUBLE, MPI_MAX, WORLD), expect_ends(out, n, value(ranks - 1)); }
static void maxloc(void) { MPI_Allreduce(in, out, n / 2, MPI_DOUBLE_INT, MPI_MAXLOC, WORLD), expect(out[0], value(ranks - 1)); }
static void ibcast(void) { STARTED(MPI_Ibcast, in, n, MPI_DOUBLE, 0, WORLD), expect_ends(in, n, value(0)); }
static void ireduce(void) {
    STARTED(MPI_Ireduce, in, out, n, MPI_DOUBLE, MPI_SUM, issued % ranks, WORLD);
    if (me == issued % ranks) expect_ends(out, n, total());
}
static void iallgather(void) { STARTED(MPI_Iallgather, in, n, MPI_DOUBLE, out, n, MPI_DOUBLE, WORLD), expect(out[peer * n], value(peer)); }
static void overlapped(void) {
    for (int i = 0; i < 8; i++) MPI_Iallreduce(in + i * n / 8, out + i * n / 8, n / 8, MPI_DOUBLE, MPI_SUM, WORLD, requests + i);
    MPI_Waitall(8, requests, MPI_STATUSES_IGNORE), expect_ends(out, n, total());
}
static void typed_bcast(void) { MPI_Bcast(in, 1, type, 0, WORLD), expect(in[0], value(0)); }
static void neighbours(void) {
    MPI_Neighbor_allgather(in, n, MPI_DOUBLE, out, n, MPI_DOUBLE, comm), expect(out[0], value((me + ranks - 1) % ranks));
}

/* One-sided. */
static void synchronized(int up) {
    if (!up) return MPI_Group_free(&partner), (void)MPI_Win_free(&win);
    MPI_Win_allocate(window_bytes(), 8, MPI_INFO_NULL, WORLD, &exposed, &win), memset(exposed, 0, window_bytes());
    MPI_Comm_group(WORLD, &everyone), MPI_Group_incl(everyone, 1, &peer, &partner), MPI_Group_free(&everyone);
}
static void fenced(void) {
    MPI_Win_fence(0, win), MPI_Put(in, n, MPI_DOUBLE, peer, 0, n, MPI_DOUBLE, win), MPI_Win_fence(0, win);
    expect_ends(exposed, n, value(peer));
}
static void posted(void) {
    MPI_Win_post(partner, 0, win), MPI_Win_start(partner, 0, win);
    MPI_Put(in, n, MPI_DOUBLE, peer, 0, n, MPI_DOUBLE, win);
    MPI_Win_complete(win), MPI_Win_wait(win), expect_ends(exposed, n, value(peer));
}
static void locked(void) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, peer, 0, win), MPI_Put(in, n, MPI_DOUBLE, peer, 0, n, MPI_DOUBLE, win), MPI_Win_unlock(peer, win);
    MPI_Win_lock(MPI_LOCK_SHARED, peer, 0, win), MPI_Get(out, n, MPI_DOUBLE, peer, 0, n, MPI_DOUBLE, win), MPI_Win_unlock(peer, win);
    expect_ends(out, n, value(me));
}
static void raise_to(int count, MPI_Datatype of) {
    if (me > peer) return;
    STARTED(MPI_Raccumulate, in, count, of, peer, 0, count, of, MPI_MAX, win), MPI_Win_flush(peer, win);
    MPI_Fetch_and_op(NULL, out, MPI_DOUBLE, peer, 0, MPI_NO_OP, win), MPI_Win_flush_local(peer, win), expect(out[0], value(me));
}
static void accumulate(void) { raise_to(n, MPI_DOUBLE); }
static void typed_accumulate(void) { raise_to(1, type); }
static void strided(int up) { every_other(up), allocated(up); }
static void indexed(int up) { scattered(up), created(up); }
static void typed_put_get(void) {
    if (me > peer) return;
    MPI_Put(in, 1, type, peer, 0, 1, type, win), MPI_Win_flush(peer, win);
    MPI_Get(out, 1, type, peer, 0, 1, type, win), MPI_Win_flush(peer, win), expect(out[0], value(me));
}

/* Making and freeing things, with one use of each. */
static void grid(void) { ring(1), use_comm(); }
static void node_comm(void) { MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm), MPI_Barrier(comm), MPI_Comm_free(&comm); }
static void idup(void) { STARTED(MPI_Comm_idup, WORLD, &comm), use_comm(); }
static void group_comm(void) {
    MPI_Comm_group(WORLD, &everyone), MPI_Comm_create_group(WORLD, everyone, 0, &comm), MPI_Group_free(&everyone), use_comm();
}
static void make_allocated(void) { synchronized(1), fenced(), synchronized(0); }
static void make_bcast(void) {
    MPI_Bcast_init(in, n, MPI_DOUBLE, 0, WORLD, MPI_INFO_NULL, requests);
    MPI_Start(requests), MPI_Wait(requests, NO_STATUS), MPI_Request_free(requests), expect_ends(in, n, value(0));
}
static void make_requests(void) {
    MPI_Recv_init(out, n, MPI_DOUBLE, peer, 0, WORLD, requests), MPI_Send_init(in, n, MPI_DOUBLE, peer, 0, WORLD, requests + 1);
    MPI_Startall(2, requests), MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Request_free(requests), MPI_Request_free(requests + 1), expect_ends(out, n, value(peer));
}
static void pack(void) {
    int position = 0;
    MPI_Pack(in, 1, type, out, n * 8, &position, WORLD), expect(out[0], value(me));
}
static void make_records(void) { records(1), pack(), records(0); }
static void make_indexed(void) { scattered(1), pack(), scattered(0); }
static void make_memory(void) { MPI_Alloc_mem(n * 8, MPI_INFO_NULL, &exposed), *exposed = 1, MPI_Free_mem(exposed); }

/* Calls that do not communicate. */
static void inquire(void) {
    int rank, size, bytes;
    MPI_Comm_rank(WORLD, &rank), MPI_Comm_size(WORLD, &size), MPI_Type_size(MPI_DOUBLE, &bytes);
    expect(rank + size + bytes, me + ranks + 8);
}
static void clock_goes_on(void) { expect(MPI_Wtime() >= 0, 1); }
static void keyed(int up) {
    if (up) MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL), MPI_Comm_set_attr(WORLD, key, in);
    else MPI_Comm_delete_attr(WORLD, key), MPI_Comm_free_keyval(&key);
}
static void attribute(void) {
    int found;
    MPI_Comm_get_attr(WORLD, key, &exposed, &found), expect(found && exposed == in, 1);
}
static void reduce_local(void) { MPI_Reduce_local(in, out, n, MPI_DOUBLE, MPI_MAX), expect_ends(out, n, value(me)); }
static void shift(void) {
    int from, to;
    MPI_Cart_shift(comm, 0, 1, &from, &to), expect(to, (me + 1) % ranks);
}

static const struct timed cases[] = {
    {"message.latency.48", pingpong, 48, 2},
    {"message.latency.2K", pingpong, 2 * K, 2},
    {"message.latency.24K", pingpong, 24 * K, 2},
    {"message.latency.640K", pingpong, 640 * K, 2},
    {"message.synchronous.8", synchronous, 8, 1},
    {"message.synchronous.40K", synchronous, 40 * K, 1},
    {"message.buffered.512", buffered, 512, 1, attached},
    {"message.any_source.32", any_source, 32, 1},
    {"message.any_source.128K", any_source, 128 * K, 1},
    {"message.matched.2K", matched, 2 * K, 1},
    {"message.replace.4K", replace, 4 * K, 1},
    {"message.self.64", to_self, 64, 1},
    {"message.wait_any.1K", wait_any, K, FEW},
    {"message.wait_some.128", wait_some, 128, FEW},
    {"message.test_all.8K", test_all, 8 * K, FEW},
    {"message.stream.64K", stream, 64 * K, FEW},
    {"message.stream.2M", stream, 2 * M, FEW},
    {"message.deep_unexpected", deep_unexpected, 8, DEPTH},
    {"message.records.4K", typed_swap, 4 * K, 1, records},
    {"message.indexed.96K", typed_swap, 96 * K, 1, scattered},
    {"collective.gather.16", gather, 16, 1},
    {"collective.gather.48K", gather, 48 * K, 1},
    {"collective.gatherv.512", gatherv, 512, 1, uneven},
    {"collective.scatter.128", scatter, 128, 1},
    {"collective.scatter.384K", scatter, 384 * K, 1},
    {"collective.allgatherv.320", allgatherv, 320, 1, uneven},
    {"collective.allgatherv.20K", allgatherv, 20 * K, 1, uneven},
    {"collective.alltoall.64", alltoall, 64, 1},
    {"collective.alltoall.2M", alltoall, 2 * M, 1},
    {"collective.alltoallw.768", alltoallw, 768, 1},
    {"collective.scan.8", scan, 8, 1},
    {"collective.scan.32K", scan, 32 * K, 1},
    {"collective.exscan.256", exscan, 256, 1},
    {"collective.reduce_scatter_block.4K", reduce_scatter_block, 4 * K, 1},
    {"collective.reduce_scatter.256K", reduce_scatter, 256 * K, 1, shares},
    {"collective.maximum.200", maximum, 200, 1},
    {"collective.maximum.12K", maximum, 12 * K, 1},
    {"collective.maxloc.16", maxloc, 16, 1},
    {"collective.bcast.2K", bcast, 2 * K, 1},
    {"collective.bcast.3M", bcast, 3 * M, 1},
    {"collective.ibcast.640", ibcast, 640, 1},
    {"collective.ireduce.24", ireduce, 24, 1},
    {"collective.ireduce.16K", ireduce, 16 * K, 1},
    {"collective.iallgather.256", iallgather, 256, 1},
    {"collective.overlapped.512", overlapped, 512, 8},
    {"collective.vector_bcast.64K", typed_bcast, 64 * K, 1, every_other},
    {"collective.neighbours.6K", neighbours, 6 * K, 1, ring},
    {"window.allocated.fenced.4K", fenced, 4 * K, 1, synchronized},
    {"window.allocated.posted.512", posted, 512, 1, synchronized},
    {"window.allocated.locked.256", locked, 256, 2, synchronized},
    {"window.allocated.put_get.192K", put_then_get, 192 * K, 2, allocated},
    {"window.allocated.accumulate.640", accumulate, 640, 1, allocated},
    {"window.allocated.vector_accumulate.16K", typed_accumulate, 16 * K, 1, strided},
    {"window.created.put_get.768", put_then_get, 768, 2, created},
    {"window.created.put_get.2M", put_then_get, 2 * M, 2, created},
    {"window.created.accumulate.24K", accumulate, 24 * K, 1, created},
    {"window.created.indexed.8K", typed_put_get, 8 * K, 2, indexed},
    {"making.cart", grid, 8, 1},
    {"making.split_type", node_comm, 8, 1},
    {"making.idup", idup, 8, 1},
    {"making.create_group", group_comm, 8, 1},
    {"making.allocated_window.4K", make_allocated, 4 * K, 1},
    {"making.requests.128", make_requests, 128, 1},
    {"making.records.1000", make_records, 1000, 1},
    {"making.indexed.16K", make_indexed, 16 * K, 1},
    {"making.memory.8K", make_memory, 8 * K, 1},
    {"making.bcast_plan.512", make_bcast, 512, 1},
    {"local.inquire", inquire, 8, 3},
    {"local.wtime", clock_goes_on, 8, 1},
    {"local.attribute", attribute, 8, 1, keyed},
    {"local.cart_shift", shift, 8, 1, ring},
    {"local.reduce.128", reduce_local, 128, 1},
    {"local.pack.2K", pack, 2 * K, 1, records},
};

int main(int argc, char **argv) { return run_cases(cases, sizeof cases / sizeof *cases, argc, argv); }

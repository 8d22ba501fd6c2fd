/* The collectives that move data, in all three forms. */

#include "forms.h"
#include <sys/mman.h>

enum { LONG = 1500, RANKS_MAX = 5, ROOM = RANKS_MAX * (2 * LONG + 1) };
static int out[ROOM], in[ROOM], root;
/* Irregular blocks, in reverse order and with gaps. Rank 1's is empty. */
static int counts[RANKS_MAX], displs[RANKS_MAX];

static int value(int owner, int index) { return 100000 * owner + index; }

static void fill(void) {
    for (int i = 0; i < ROOM; i++) out[i] = value(rank, i), in[i] = -1;
}

/* Checks a block of `in`, and blanks it. */
static void take(int start, int stride, int count, int owner, int first) {
    for (int i = 0; i < count; i++) {
        EQUAL(in[start + stride * i], value(owner, first + i));
        in[start + stride * i] = -1;
    }
}

static void nothing_else_changed(void) {
    for (int i = 0; i < ROOM; i++) CHECK(in[i] == -1 && out[i] == value(rank, i));
}

/* What only the root needs is nonsense elsewhere. */
#define AT_ROOT(buffer, count, type) \
    rank == root ? buffer : NULL, rank == root ? count : -1, rank == root ? type : MPI_DATATYPE_NULL

static void rooted(int count, MPI_Datatype even) {
    if (rank == root) RUN(Bcast, Ibcast, out, count, MPI_INT, root, WORLD);
    else RUN(Bcast, Ibcast, in, 1, even, root, WORLD);
    if (rank != root) take(0, 2, count, root, 0);

    RUN(Gather, Igather, out, count, MPI_INT, AT_ROOT(in, 1, even), root, WORLD);
    for (int r = 0; rank == root && r < size; r++) take(2 * count * r, 2, count, r, 0);
    if (rank == root) memcpy(in + displs[root], out, counts[root] * sizeof *in);
    RUN(Gatherv, Igatherv, rank == root ? MPI_IN_PLACE : out, counts[rank], MPI_INT, in,
        rank == root ? counts : NULL, rank == root ? displs : NULL, MPI_INT, root, WORLD);
    for (int r = 0; rank == root && r < size; r++) take(displs[r], 1, counts[r], r, 0);

    RUN(Scatter, Iscatter, AT_ROOT(out, count, MPI_INT), rank == root ? MPI_IN_PLACE : in, 1, even,
        root, WORLD);
    if (rank != root) take(0, 2, count, root, count * rank);
    RUN(Scatterv, Iscatterv, out, counts, displs, MPI_INT, in, counts[rank], MPI_INT, root, WORLD);
    take(0, 1, counts[rank], root, displs[rank]);
}

static void allgathers(int count, MPI_Datatype even) {
    RUN(Allgather, Iallgather, out, count, MPI_INT, in, 1, even, WORLD);
    for (int r = 0; r < size; r++) take(2 * count * r, 2, count, r, 0);
    memcpy(in + rank * count, out, count * sizeof *in);
    RUN(Allgather, Iallgather, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, count, MPI_INT, WORLD);
    for (int r = 0; r < size; r++) take(count * r, 1, count, r, 0);
    RUN(Allgatherv, Iallgatherv, out, counts[rank], MPI_INT, in, counts, displs, MPI_INT, WORLD);
    for (int r = 0; r < size; r++) take(displs[r], 1, counts[r], r, 0);
}

static void alltoalls(int count, MPI_Datatype even) {
    RUN(Alltoall, Ialltoall, out, count, MPI_INT, in, 1, even, WORLD);
    for (int r = 0; r < size; r++) take(2 * count * r, 2, count, r, count * rank);
    memcpy(in, out, size * count * sizeof *in);
    RUN(Alltoall, Ialltoall, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, count, MPI_INT, WORLD);
    for (int r = 0; r < size; r++) take(count * r, 1, count, r, count * rank);

    int mine[RANKS_MAX], all[RANKS_MAX], bytes[RANKS_MAX], ones[RANKS_MAX];
    MPI_Datatype ints[RANKS_MAX], evens[RANKS_MAX];
    for (int r = 0; r < size; r++) {
        mine[r] = counts[rank], all[r] = count, bytes[r] = displs[r] * sizeof(int);
        ones[r] = 1, ints[r] = MPI_INT, evens[r] = even;
    }
    RUN(Alltoallv, Ialltoallv, out, counts, displs, MPI_INT, in, mine, displs, MPI_INT, WORLD);
    for (int r = 0; r < size; r++) take(displs[r], 1, counts[rank], r, displs[rank]);
    RUN(Alltoallw, Ialltoallw, out, all, bytes, ints, in, ones, bytes, evens, WORLD);
    for (int r = 0; r < size; r++) take(displs[r], 2, count, r, displs[rank]);
}

static const MPI_Aint FAR = 1LL << 32, END = 1 << 16;

/* Only END bytes at 0 and at FAR may be touched. */
static char *sparse(void) {
    char *map = mmap(NULL, FAR + END, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(map != MAP_FAILED);
    for (int i = 0; i < 2; i++) EQUAL(mprotect(map + i * FAR, END, PROT_READ | PROT_WRITE), 0);
    return map;
}

/* The blocks of even ranks lie past 2^32, and those of odd ranks near the start. */
static void far_displacements(int count) {
    char *from = sparse(), *to = sparse();
    MPI_Count bytes = count * sizeof(int), lengths[RANKS_MAX];
    MPI_Aint places[RANKS_MAX];
    for (int r = 0; r < size; r++) {
        lengths[r] = bytes, places[r] = (r % 2 ? 0 : FAR) + (r + 1) * bytes;
        memcpy(from + places[r], out + r * count, bytes);
    }
    RUN_C(Alltoallv, Ialltoallv, from, lengths, places, MPI_BYTE, to, lengths, places, MPI_BYTE, WORLD);
    for (int r = 0; r < size; r++) {
        memcpy(in, to + places[r], bytes), take(0, 1, count, r, rank * count);
        memset(to + places[r], 0, bytes);
    }
    RUN_C(Gatherv, Igatherv, out, bytes, MPI_BYTE, to, lengths, places, MPI_BYTE, root, WORLD);
    for (int r = 0; rank == root && r < size; r++) {
        memcpy(in, to + places[r], bytes), take(0, 1, count, r, 0);
        memset(to + places[r], 0, bytes);
    }
    for (int i = 0; i < END; i++) CHECK(!to[i] && !to[FAR + i]);
    CHECK(!munmap(from, FAR + END) && !munmap(to, FAR + END));
}

/* On a ring of one or two ranks, both neighbours are the same. */
static void neighbours(int periodic) {
    MPI_Comm line;
    int left, right, one = 10 + rank, two[2] = {10 * rank + 1, 10 * rank + 2}, got[5][2];
    int ones[2] = {1, 1}, places[2] = {0, 1};
    MPI_Aint bytes[2] = {0, sizeof(int)};
    MPI_Datatype ints[2] = {MPI_INT, MPI_INT};
    memset(got, -1, sizeof got);
    OK(MPI_Cart_create(WORLD, 1, &size, &periodic, 0, &line));
    OK(MPI_Cart_shift(line, 0, 1, &left, &right));
    RUN(Neighbor_alltoall, Ineighbor_alltoall, two, 1, MPI_INT, got[0], 1, MPI_INT, line);
    RUN(Neighbor_alltoallv, Ineighbor_alltoallv, two, ones, places, MPI_INT, got[1], ones, places,
        MPI_INT, line);
    RUN(Neighbor_alltoallw, Ineighbor_alltoallw, two, ones, bytes, ints, got[2], ones, bytes, ints,
        line);
    RUN(Neighbor_allgather, Ineighbor_allgather, &one, 1, MPI_INT, got[3], 1, MPI_INT, line);
    RUN(Neighbor_allgatherv, Ineighbor_allgatherv, &one, 1, MPI_INT, got[4], ones, places, MPI_INT,
        line);
    for (int i = 0; i < 5; i++) {
        EQUAL(got[i][0], left == MPI_PROC_NULL ? -1 : i < 3 ? 10 * left + 2 : 10 + left);
        EQUAL(got[i][1], right == MPI_PROC_NULL ? -1 : i < 3 ? 10 * right + 1 : 10 + right);
    }
    OK(MPI_Comm_free(&line));
}

/* Ranks with no source have no arrays at all. */
static void a_single_edge(void) {
    MPI_Comm graph;
    int nine = 9, got = -1, zero = 0, one = 1, hears = rank == 1;
    OK(MPI_Dist_graph_create_adjacent(WORLD, hears, &zero, &one, rank == 0, &one, &one,
                                      MPI_INFO_NULL, 0, &graph));
    RUN(Neighbor_allgatherv, Ineighbor_allgatherv, &nine, 1, MPI_INT, &got, hears ? &one : NULL,
        hears ? &zero : NULL, MPI_INT, graph);
    EQUAL(got, hears ? 9 : -1);
    OK(MPI_Comm_free(&graph));
}

/* The last rank stays here until the first `unhindered` ranks have called move_on(). No other rank
 * may get that far. */
static void hold_back(int unhindered) {
    if (rank != size - 1) return;
    for (int r = 0; r < unhindered; r++) OK(MPI_Recv(NULL, 0, MPI_INT, r, 0, WORLD, MPI_STATUS_IGNORE));
    int early;
    double until = MPI_Wtime() + 0.005;
    do OK(MPI_Iprobe(MPI_ANY_SOURCE, 0, WORLD, &early, MPI_STATUS_IGNORE));
    while (!early && MPI_Wtime() < until);
    CHECK(!early);
}

static void move_on(int unhindered) {
    if (rank != size - 1) OK(MPI_Send(NULL, 0, MPI_INT, size - 1, 0, WORLD));
    for (int r = unhindered; rank == size - 1 && r < size - 1; r++)
        OK(MPI_Recv(NULL, 0, MPI_INT, r, 0, WORLD, MPI_STATUS_IGNORE));
}

/* As RUN, but the last rank starts late, though it plans in time. */
#define RUN_LATE(unhindered, call, nonblocking, ...)                    \
    do {                                                                \
        MPI_Request plan_ = MPI_REQUEST_NULL;                           \
        if (form == PERSISTENT) OK(MPI_##call##_init(__VA_ARGS__, MPI_INFO_NULL, &plan_)); \
        hold_back(unhindered);                                          \
        if (form != PERSISTENT) RUN(call, nonblocking, __VA_ARGS__);    \
        if (form == PERSISTENT) OK(MPI_Start(&plan_));                  \
        OK(MPI_Wait(&plan_, MPI_STATUS_IGNORE));                        \
        move_on(unhindered);                                            \
        if (form == PERSISTENT) OK(MPI_Request_free(&plan_));           \
        OK(MPI_Barrier(WORLD));                                         \
    } while (0)

/* All wait for a late rank in an alltoallw. On a line, only its neighbour does. */
static void who_waits_for_a_late_rank(void) {
    MPI_Comm line;
    int ones[RANKS_MAX], bytes[RANKS_MAX];
    MPI_Aint wide[2] = {0, sizeof(int)};
    MPI_Datatype ints[RANKS_MAX];
    for (int r = 0; r < RANKS_MAX; r++) ones[r] = 1, bytes[r] = r * sizeof(int), ints[r] = MPI_INT;
    OK(MPI_Cart_create(WORLD, 1, &size, (int[]){0}, 0, &line));
    RUN_LATE(0, Alltoallw, Ialltoallw, out, ones, bytes, ints, in, ones, bytes, ints, WORLD);
    for (int r = 0; r < size; r++) take(r, 1, 1, r, rank);
    RUN_LATE(size - 2, Neighbor_alltoallw, Ineighbor_alltoallw, out, ones, wide, ints, in, ones, wide,
             ints, line);
    if (rank > 0) take(0, 1, 1, rank - 1, 1);
    if (rank < size - 1) take(1, 1, 1, rank + 1, 0);
    nothing_else_changed();
    OK(MPI_Comm_free(&line));
}

/* Many nonblocking ones are under way at once, and are waited for in any order. */
static void overlapping(void) {
    enum { MANY = 12 };
    MPI_Request requests[MANY];
    int values[MANY];
    for (int i = 0; i < MANY; i++) {
        values[i] = value(rank, i);
        OK(MPI_Ibcast_c(values + i, 1, MPI_INT, i % size, WORLD, requests + i));
    }
    FAILS(MPI_Request_free(requests), MPI_ERR_REQUEST);
    FAILS(MPI_Cancel(requests), MPI_ERR_REQUEST);
    OK(MPI_Barrier(WORLD));
    for (int i = 0; i < MANY; i++) OK(MPI_Wait(requests + (rank % 2 ? i : MANY - 1 - i), MPI_STATUS_IGNORE));
    for (int i = 0; i < MANY; i++) EQUAL(values[i], value(i % size, i));
}

static void refusals(void) {
    int negative[RANKS_MAX] = {-1}, two[2] = {0};
    FAILS(MPI_Bcast(out, 1, MPI_INT, size, WORLD), MPI_ERR_ROOT);
    FAILS(MPI_Bcast(MPI_IN_PLACE, 1, MPI_INT, 0, WORLD), MPI_ERR_BUFFER);
    FAILS(MPI_Allgather(out, 2, MPI_INT, in, 1, MPI_INT, WORLD), MPI_ERR_TRUNCATE);
    FAILS(MPI_Allgatherv(out, 0, MPI_INT, in, negative, displs, MPI_INT, WORLD), MPI_ERR_COUNT);
    FAILS(MPI_Alltoallv(out, NULL, displs, MPI_INT, in, counts, displs, MPI_INT, WORLD), MPI_ERR_ARG);
    FAILS(MPI_Alltoall_c(out, 1LL << 62, MPI_INT, in, 1LL << 62, MPI_INT, WORLD), MPI_ERR_COUNT);
    FAILS(MPI_Neighbor_alltoall(out, 1, MPI_INT, in, 1, MPI_INT, WORLD), MPI_ERR_TOPOLOGY);

    /* Only the root can tell that rank 1 sends too much. */
    int ones[RANKS_MAX] = {1, 1, 1, 1, 1}, places[RANKS_MAX] = {0, 2, 4, 6, 8};
    FAILS(MPI_Gatherv(two, rank == 1 ? 2 : 1, MPI_INT, in, ones, places, MPI_INT, 0, WORLD),
          rank == 0 && size > 1 ? MPI_ERR_NOT_SAME : MPI_SUCCESS);
    EQUAL(in[3], -1);
}

int main(void) {
    start();
    CHECK(size <= RANKS_MAX);
    fill();
    for (form = 0; form < FORMS; form++) {
        for (int count = 3; count <= LONG; count *= LONG / 3) {
            MPI_Datatype even = every_other(count);
            for (int r = 0; r < size; r++)
                counts[r] = r == 1 ? 0 : count - r / 2, displs[r] = (size - 1 - r) * (2 * count + 1);
            root = (root + 1) % size;
            rooted(count, even), allgathers(count, even), alltoalls(count, even);
            far_displacements(count);
            nothing_else_changed();
            OK(MPI_Type_free(&even));
        }
        RUN(Barrier, Ibarrier, WORLD);
        RUN(Alltoall, Ialltoall, NULL, 0, MPI_INT, NULL, 0, MPI_INT, WORLD);
        neighbours(0), neighbours(1);
        if (size > 1) a_single_edge(), who_waits_for_a_late_rank();
    }
    overlapping();
    refusals();
    return finish();
}

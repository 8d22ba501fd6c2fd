/* What programs do around collectives: polling, freeing, aliasing, and making many communicators. */

#define _GNU_SOURCE
#include "check.h"
#include <malloc.h>
#include <sched.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

static void add(void *in, void *total, int *count, MPI_Datatype *type) {
    int bytes;
    OK(MPI_Type_size(*type, &bytes)); /* a call from inside the library */
    for (int i = 0; i < *count; i++) ((long *)total)[i] += ((long *)in)[i];
}

/* Rank 0 polls with calls that never wait, for a flag that the others set only after the reduction. */
static void polling_advances_an_own_operation(int with_locks, int is_persistent) {
    enum { COUNT = 100000 };
    static long in[COUNT], out[COUNT];
    long *flag, one = 1, seen = 0;
    MPI_Op op;
    MPI_Win win;
    MPI_Request sum;
    in[COUNT - 1] = 1;
    OK(MPI_Op_create(add, 1, &op));
    OK(MPI_Win_allocate(sizeof *flag, sizeof *flag, MPI_INFO_NULL, WORLD, &flag, &win));
    *flag = 0;
    if (is_persistent) OK(MPI_Allreduce_init(in, out, COUNT, MPI_LONG, op, WORLD, MPI_INFO_NULL, &sum));
    OK(MPI_Barrier(WORLD));
    if (!with_locks) OK(MPI_Win_lock_all(0, win));
    if (rank > 0) OK(MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE));
    OK(is_persistent ? MPI_Start(&sum) : MPI_Iallreduce(in, out, COUNT, MPI_LONG, op, WORLD, &sum));
    if (rank > 0) OK(MPI_Wait(&sum, MPI_STATUS_IGNORE));
    for (int other = 1; rank == 0 && other < size; other++) OK(MPI_Send(NULL, 0, MPI_INT, other, 0, WORLD));
    do {
        if (with_locks) OK(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win));
        OK(MPI_Fetch_and_op(&one, &seen, MPI_LONG, 0, 0, rank > 0 ? MPI_SUM : MPI_NO_OP, win));
        OK(with_locks ? MPI_Win_unlock(0, win) : MPI_Win_flush(0, win));
    } while (rank == 0 && seen < size - 1);
    OK(MPI_Wait(&sum, MPI_STATUS_IGNORE));
    EQUAL(out[COUNT - 1], size);
    if (is_persistent) OK(MPI_Request_free(&sum));
    if (!with_locks) OK(MPI_Win_unlock_all(win));
    OK(MPI_Win_free(&win));
    OK(MPI_Op_free(&op));
}

static void a_collective_that_was_seen_complete_may_be_freed(int is_persistent) {
    int one = 1, total = 0, is_over = 0;
    MPI_Request sum;
    if (is_persistent) OK(MPI_Allreduce_init(&one, &total, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &sum));
    OK(is_persistent ? MPI_Start(&sum) : MPI_Iallreduce(&one, &total, 1, MPI_INT, MPI_SUM, WORLD, &sum));
    while (!is_over) OK(MPI_Request_get_status(sum, &is_over, MPI_STATUS_IGNORE));
    OK(MPI_Request_free(&sum));
    CHECK(sum == MPI_REQUEST_NULL && total == size);
}

static void overlapping_buffers_are_refused(void) {
#define REFUSED(call) FAILS_WITH(call, MPI_ERR_BUFFER, "overlap")
    int all[16] = {0}, ones[16], places[16], *own = all + rank;
    MPI_Request request;
    for (int i = 0; i < size; i++) ones[i] = 1, places[i] = i;
    REFUSED(MPI_Gather(own, 1, MPI_INT, all, 1, MPI_INT, rank, WORLD));
    REFUSED(MPI_Gatherv(own, 1, MPI_INT, all, ones, places, MPI_INT, rank, WORLD));
    REFUSED(MPI_Scatter(all, 1, MPI_INT, own, 1, MPI_INT, rank, WORLD));
    REFUSED(MPI_Scatterv(all, ones, places, MPI_INT, own, 1, MPI_INT, rank, WORLD));
    REFUSED(MPI_Allgather(own, 1, MPI_INT, all, 1, MPI_INT, WORLD));
    REFUSED(MPI_Iallgatherv(own, 1, MPI_INT, all, ones, places, MPI_INT, WORLD, &request));
    REFUSED(MPI_Alltoallv(all, ones, places, MPI_INT, all, ones, places, MPI_INT, WORLD));
    REFUSED(MPI_Scan_init(all, all + 1, 2, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request));
    OK(MPI_Scan(all, all + 2, 2, MPI_INT, MPI_SUM, WORLD));
}

/* The size of the communicator that a guided split gives, or 0 for none. */
static int split_size(int how, const char *key, const char *value) {
    int members = 0;
    MPI_Info info;
    MPI_Comm part;
    OK(MPI_Info_create(&info));
    OK(MPI_Info_set(info, key, value));
    OK(MPI_Comm_split_type(WORLD, how, 0, info, &part));
    OK(MPI_Info_free(&info));
    if (part == MPI_COMM_NULL) return 0;
    OK(MPI_Comm_size(part, &members));
    OK(MPI_Comm_free(&part));
    return members;
}

static void guided_splits_follow_their_resource(void) {
    const char *hardware = "mpi_hw_resource_type";
    EQUAL(split_size(MPI_COMM_TYPE_HW_GUIDED, hardware, "hwloc://Machine"), size);
    EQUAL(split_size(MPI_COMM_TYPE_RESOURCE_GUIDED, hardware, "mpi_shared_memory"), size);
    EQUAL(split_size(MPI_COMM_TYPE_HW_GUIDED, hardware, "hwloc://Teapot"), 0);
    EQUAL(split_size(MPI_COMM_TYPE_RESOURCE_GUIDED, "mpi_pset_name", "mpi://WORLD"), size);
    EQUAL(split_size(MPI_COMM_TYPE_RESOURCE_GUIDED, "mpi_pset_name", "mpi://SELF"), 1);
    /* Once all are bound to one CPU, they share every resource. */
    int cpu = sched_getcpu();
    cpu_set_t before, one;
    OK(MPI_Bcast(&cpu, 1, MPI_INT, 0, WORLD));
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    CHECK(!sched_getaffinity(0, sizeof before, &before) && !sched_setaffinity(0, sizeof one, &one));
    EQUAL(split_size(MPI_COMM_TYPE_HW_GUIDED, hardware, "hwloc://PU"), size);
    EQUAL(split_size(MPI_COMM_TYPE_HW_GUIDED, hardware, "Core"), size);
    CHECK(!sched_setaffinity(0, sizeof before, &before));
}

static void fresh_tags_leave_nothing_behind(void) {
    MPI_Group all;
    MPI_Comm made;
    long before = 0;
    OK(MPI_Comm_group(WORLD, &all));
    for (int tag = 0; tag < 3000; tag++) {
        if (tag == 500) before = (long)mallinfo2().uordblks;
        OK(MPI_Comm_create_group(WORLD, all, tag * 7, &made));
        if (tag % 50 == 0) OK(MPI_Barrier(made));
        OK(MPI_Comm_free(&made));
    }
    CHECK((long)mallinfo2().uordblks - before < 32 << 10);
    OK(MPI_Group_free(&all));
}

/* The last rank has no neighbours, and enters only once rank 0 has left. `FARSIDE_CHECK` runs this too. */
static void an_exchange_waits_for_neighbours_only(void) {
    int other = 1 - rank, degree = rank < 2, got = -1, last = size - 1;
    MPI_Comm pair;
    OK(MPI_Dist_graph_create_adjacent(WORLD, degree, &other, MPI_UNWEIGHTED, degree, &other,
                                      MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &pair));
    if (rank == last) OK(MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE));
    OK(MPI_Neighbor_allgather(&rank, 1, MPI_INT, &got, 1, MPI_INT, pair));
    if (rank == 0) OK(MPI_Send(NULL, 0, MPI_INT, last, 0, WORLD));
    EQUAL(got, degree ? other : -1);
    OK(MPI_Comm_free(&pair));
}

/* Rank 0 starts them all before the others start any. They must be the job's first collectives. */
static void early_collectives_keep_apart(void) {
    enum { CALLS = 4, COUNT = 4096 };
    static long in[CALLS][COUNT], out[CALLS][COUNT];
    MPI_Request sums[CALLS];
    OK(MPI_Barrier(WORLD));
    if (rank) usleep(100000);
    for (int call = 0; call < CALLS; call++) {
        for (int i = 0; i < COUNT; i++) in[call][i] = 1000 * call + rank;
        OK(MPI_Iallreduce(in[call], out[call], COUNT, MPI_LONG, MPI_SUM, WORLD, &sums[call]));
    }
    OK(MPI_Waitall(CALLS, sums, MPI_STATUSES_IGNORE));
    for (int call = 0; call < CALLS; call++)
        for (int i = 0; i < COUNT; i++) EQUAL(out[call][i], 1000 * call * size + size * (size - 1) / 2);
}

int main(void) {
    start();
    early_collectives_keep_apart();
    if (size > 2) an_exchange_waits_for_neighbours_only();
    for (int how = 0; how < 4; how++) polling_advances_an_own_operation(how % 2, how / 2);
    for (int how = 0; how < 2; how++) a_collective_that_was_seen_complete_may_be_freed(how);
    overlapping_buffers_are_refused();
    guided_splits_follow_their_resource();
    fresh_tags_leave_nothing_behind();
    return finish();
}

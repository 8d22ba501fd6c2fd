/* The calls of farside.h beside the same work through farside's MPI, in the same two processes.
 *
 *     mpicc -O2 c_api.c -o c_api $(pkg-config --cflags --libs farside) && mpiexec -n 2 ./c_api [BYTES...]
 *
 * The two take turns, and each figure is the median of the rounds' nanoseconds for a step. A ratio
 * above 1 means that farside.h is faster. Rank 0 is the origin of the one-sided calls.
 */

#include <farside_mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define WORLD MPI_COMM_WORLD
#define OK(call) check(farside_##call)
enum { ROUNDS = 31 };
static const double ROUND_SECONDS = 1e-3;
static int rank, peer, count;
static double *in, *out;

#define TIMED(steps, ...)                                          \
    ({                                                             \
        MPI_Barrier(WORLD);                                        \
        double start = MPI_Wtime();                                \
        for (int step = 0; step < (steps); step++) __VA_ARGS__;    \
        (MPI_Wtime() - start) / (steps);                           \
    })

#define COMPARE(name, takes_part, ours, mpi)                                      \
    do {                                                                          \
        double times[2][ROUNDS];                                                  \
        int steps = 10;                                                           \
        for (int round = -2; round < ROUNDS; round++) {                           \
            int at = round < 0 ? 0 : round;                                       \
            times[0][at] = TIMED(steps, if (takes_part) ours);                    \
            times[1][at] = TIMED(steps, if (takes_part) mpi);                     \
            if (round < 0) steps = 1 + ROUND_SECONDS / (times[1][at] + 1e-9);     \
            MPI_Bcast(&steps, 1, MPI_INT, 0, WORLD);                              \
        }                                                                         \
        report(name, median(times[0]), median(times[1]));                         \
    } while (0)

static void check(int code) {
    if (code != FARSIDE_OK) farside_check(code);
}

static int ascending(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static double median(double times[ROUNDS]) {
    qsort(times, ROUNDS, sizeof *times, ascending);
    return times[ROUNDS / 2] * 1e9;
}

static void report(const char *name, double ours, double mpi) {
    if (rank == 0) printf("%-18s %9d %11.1f %11.1f %6.2f\n", name, 8 * count, ours, mpi, mpi / ours);
}

static void compare_plans(const char *name, farside_plan plan, MPI_Request request) {
    COMPARE(name, 1, (OK(start(plan)), OK(wait(plan))),
            (MPI_Start(&request), MPI_Wait(&request, MPI_STATUS_IGNORE)));
    OK(plan_free(&plan));
    MPI_Request_free(&request);
}

static void collectives(farside_team team) {
    farside_plan plan;
    MPI_Request request;
    OK(plan_allreduce(team, in, out, count, FARSIDE_DOUBLE, FARSIDE_SUM, &plan));
    MPI_Allreduce_init(in, out, count, MPI_DOUBLE, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
    compare_plans("allreduce", plan, request);

    MPI_Comm pair;
    farside_edge send = {peer, 0, {in, count, FARSIDE_DOUBLE}}, recv = {peer, 0, {out, count, FARSIDE_DOUBLE}};
    OK(plan_exchange(team, 1, &send, 1, &recv, &plan));
    MPI_Dist_graph_create_adjacent(WORLD, 1, &peer, &count, 1, &peer, &count, MPI_INFO_NULL, 0, &pair);
    MPI_Neighbor_alltoall_init(in, count, MPI_DOUBLE, out, count, MPI_DOUBLE, pair, MPI_INFO_NULL, &request);
    compare_plans("exchange", plan, request);
    MPI_Comm_free(&pair);
}

/* Each side completes every operation at its target. */
#define ACCESS(name, ours, mpi) \
    COMPARE(name, rank == 0, (OK(ours), OK(flush(remote))), (MPI_##mpi, MPI_Win_flush(peer, win)))

static void one_sided(farside_team team) {
    void *ours, *theirs;
    farside_region region;
    farside_key own_key, key;
    farside_remote remote;
    MPI_Win win;
    OK(alloc(team, 8 * count, &ours));
    OK(expose(team, ours, 8 * count, FARSIDE_ACCESS_WRITE, &region));
    OK(region_key(region, &own_key));
    MPI_Sendrecv(&own_key, sizeof key, MPI_BYTE, peer, 0, &key, sizeof key, MPI_BYTE, peer, 0, WORLD,
                 MPI_STATUS_IGNORE);
    OK(attach(team, &key, &remote));
    MPI_Win_allocate(8 * count, 8, MPI_INFO_NULL, WORLD, &theirs, &win);
    MPI_Win_lock_all(0, win);

    ACCESS("put", put(remote, 0, FARSIDE_DOUBLE, in, count, FARSIDE_DOUBLE, FARSIDE_BY_FLUSH),
           Put(in, count, MPI_DOUBLE, peer, 0, count, MPI_DOUBLE, win));
    ACCESS("get", get(remote, 0, FARSIDE_DOUBLE, out, count, FARSIDE_DOUBLE, FARSIDE_BY_FLUSH),
           Get(out, count, MPI_DOUBLE, peer, 0, count, MPI_DOUBLE, win));
    ACCESS("accumulate",
           accumulate(remote, 0, FARSIDE_DOUBLE, in, count, FARSIDE_DOUBLE, FARSIDE_SUM, FARSIDE_BY_FLUSH),
           Accumulate(in, count, MPI_DOUBLE, peer, 0, count, MPI_DOUBLE, MPI_SUM, win));
    if (count == 1) {
        ACCESS("fetch_and_op", fetch_and_op(remote, 0, in, out, FARSIDE_INT64, FARSIDE_SUM, FARSIDE_BY_FLUSH),
               Fetch_and_op(in, out, MPI_INT64_T, peer, 0, MPI_SUM, win));
        ACCESS("compare_and_swap", compare_and_swap(remote, 0, in, in, out, FARSIDE_INT64, FARSIDE_BY_FLUSH),
               Compare_and_swap(in, in, out, MPI_INT64_T, peer, 0, win));
    }

    MPI_Win_unlock_all(win);
    OK(detach(&remote));
    MPI_Win_free(&win);
    OK(revoke(&region));
    OK(free(ours));
}

int main(int argc, char **argv) {
    char *usual[] = {"8", "3000", "1048576", NULL};
    farside_team team;
    int size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    if (size != 2) fputs("c_api: run it on 2 ranks\n", stderr), MPI_Abort(WORLD, 2);
    peer = 1 - rank;
    OK(init_mpi(WORLD, &team));
    if (rank == 0) printf("%-18s %9s %11s %11s %6s\n", "call", "bytes", "farside.h", "MPI", "ratio");
    for (char **bytes = argc > 1 ? argv + 1 : usual; *bytes; bytes++) {
        count = atoi(*bytes) / 8;
        if (count < 1) fprintf(stderr, "c_api: `%s` is not 8 bytes or more\n", *bytes), MPI_Abort(WORLD, 2);
        in = calloc(count, 8), out = calloc(count, 8);
        for (int i = 0; i < count; i++) in[i] = i + 1;
        collectives(team);
        one_sided(team);
        free(in), free(out);
    }
    OK(finalize(&team));
    MPI_Finalize();
}

/* Collectives, blocking and persistent. */

#include "check.h"
#include <complex.h>

#define WORLD MPI_COMM_WORLD
enum { LONG = 9000, RANKS_MAX = 8 };
static int out[2 * LONG], in[RANKS_MAX * 2 * LONG], persistent;

/* Runs the blocking call, or plans the persistent one and runs it once. */
#define RUN(call, ...)                                                  \
    do {                                                                \
        MPI_Request plan_;                                              \
        if (!persistent) {                                              \
            OK(call(__VA_ARGS__));                                      \
            break;                                                      \
        }                                                               \
        OK(call##_init(__VA_ARGS__, MPI_INFO_NULL, &plan_));            \
        OK(MPI_Start(&plan_));                                          \
        OK(MPI_Wait(&plan_, MPI_STATUS_IGNORE));                        \
        OK(MPI_Request_free(&plan_));                                   \
    } while (0)

static void fill(int count) {
    for (int i = 0; i < 2 * count; i++) out[i] = 100 * rank + i;
    for (int i = 0; i < 2 * count * size; i++) in[i] = -1;
}

/* `even` is every other int, with an extent of `2 * count`. */
static void moves(int count, MPI_Datatype even) {
    int root = size - 1, sum = 50 * size * (size - 1);
    fill(count);
    if (rank == root) RUN(MPI_Bcast, out, count, MPI_INT, root, WORLD);
    else RUN(MPI_Bcast, in, 1, even, root, WORLD);
    for (int i = 0; rank != root && i < 2 * count; i++) EQUAL(in[i], i % 2 ? -1 : 100 * root + i / 2);

    fill(count);
    RUN(MPI_Allgather, out, count, MPI_INT, in, 1, even, WORLD);
    for (int i = 0; i < 2 * count * size; i++)
        EQUAL(in[i], i % 2 ? -1 : 100 * (i / 2 / count) + i / 2 % count);
    fill(count);
    memcpy(in + rank * count, out, count * sizeof *in);
    RUN(MPI_Allgather, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, count, MPI_INT, WORLD);
    for (int i = 0; i < count * size; i++) EQUAL(in[i], 100 * (i / count) + i % count);

    fill(count);
    RUN(MPI_Allreduce, out, in, 1, even, MPI_SUM, WORLD);
    for (int i = 0; i < 2 * count; i++) EQUAL(in[i], i % 2 ? -1 : sum + size * i);
    RUN(MPI_Allreduce, MPI_IN_PLACE, out, count, MPI_INT, MPI_MAX, WORLD);
    for (int i = 0; i < count; i++) EQUAL(out[i], 100 * root + i);
}

static void kinds_of_number(void) {
    struct { double value; int index, other; } pairs[2] = {{rank % 2, rank, 1}, {-rank, rank, 1}},
                                               best[2] = {{.other = 7}, {.other = 7}};
    RUN(MPI_Allreduce, pairs, best, 2, MPI_DOUBLE_INT, MPI_MINLOC, WORLD);
    CHECK(best[0].value == 0 && best[0].index == 0 && best[1].index == size - 1);
    CHECK(best[1].value == 1 - size && best[0].other == 7 && best[1].other == 7);
    double complex number = 1 + I * rank;
    RUN(MPI_Allreduce, MPI_IN_PLACE, &number, 1, MPI_C_DOUBLE_COMPLEX, MPI_SUM, WORLD);
    CHECK(number == size + I * (size * (size - 1) / 2));
    unsigned long wide = rank ? 1 : ~0UL;
    RUN(MPI_Allreduce, MPI_IN_PLACE, &wide, 1, MPI_UNSIGNED_LONG, MPI_MAX, WORLD);
    CHECK(wide == ~0UL);
}

static void neighbours(int periodic) {
    MPI_Comm line;
    int left, right, got[2] = {-1, -1};
    OK(MPI_Cart_create(WORLD, 1, &size, &periodic, 0, &line));
    OK(MPI_Cart_shift(line, 0, 1, &left, &right));
    RUN(MPI_Neighbor_alltoall, ((int[]){10 * rank + 1, 10 * rank + 2}), 1, MPI_INT, got, 1, MPI_INT, line);
    EQUAL(got[0], left == MPI_PROC_NULL ? -1 : 10 * left + 2);
    EQUAL(got[1], right == MPI_PROC_NULL ? -1 : 10 * right + 1);
    OK(MPI_Comm_free(&line));
}

static void one_plan_many_runs(void) {
    MPI_Request plans[2];
    int value = rank + 1, expected = size * (size + 1) / 2, index, flag;
    OK(MPI_Allreduce_init_c(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, plans));
    OK(MPI_Barrier_init(WORLD, MPI_INFO_NULL, plans + 1));
    OK(MPI_Test(plans + 1, &flag, MPI_STATUS_IGNORE));
    CHECK(flag && plans[1] != MPI_REQUEST_NULL);
    for (int run = 0; run < 3; run++, expected *= size) {
        for (int i = 0; i < 2; i++) OK(MPI_Start(plans + (i + rank) % 2));
        FAILS(MPI_Request_free(plans), MPI_ERR_REQUEST);
        for (int i = 0; i < 3; i++) OK(MPI_Waitany(2, plans, &index, MPI_STATUS_IGNORE));
        EQUAL(index, MPI_UNDEFINED);
        EQUAL(value, expected);
    }
    for (int i = 0; i < 2; i++) OK(MPI_Request_free(plans + i));
}

static void refusals(void) {
    FAILS(MPI_Bcast(out, 1, MPI_INT, size, WORLD), MPI_ERR_ROOT);
    FAILS(MPI_Bcast(MPI_IN_PLACE, 1, MPI_INT, 0, WORLD), MPI_ERR_BUFFER);
    FAILS(MPI_Allreduce(out, in, 1, MPI_C_FLOAT_COMPLEX, MPI_MAX, WORLD), MPI_ERR_OP);
    FAILS(MPI_Allreduce(out, in, 1, MPI_FLOAT, MPI_BAND, WORLD), MPI_ERR_OP);
    FAILS(MPI_Allreduce(out, in, 1, MPI_INT, MPI_REPLACE, WORLD), MPI_ERR_OP);
    FAILS(MPI_Allgather(out, 2, MPI_INT, in, 1, MPI_INT, WORLD), MPI_ERR_TRUNCATE);
    FAILS(MPI_Neighbor_alltoall(out, 1, MPI_INT, in, 1, MPI_INT, WORLD), MPI_ERR_TOPOLOGY);
}

int main(void) {
    start();
    CHECK(size <= RANKS_MAX);
    for (persistent = 0; persistent < 2; persistent++) {
        for (int count = 3; count <= LONG; count *= LONG / 3) {
            MPI_Datatype spaced, even;
            OK(MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced));
            OK(MPI_Type_contiguous(count, spaced, &even));
            OK(MPI_Type_commit(&even));
            moves(count, even);
            OK(MPI_Type_free(&spaced));
            OK(MPI_Type_free(&even));
        }
        RUN(MPI_Barrier, WORLD);
        RUN(MPI_Allreduce, NULL, NULL, 0, MPI_INT, MPI_SUM, WORLD);
        kinds_of_number();
        neighbours(0), neighbours(1);
    }
    one_plan_many_runs();
    refusals();
    return finish();
}

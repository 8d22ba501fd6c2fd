/* Collectives past 2^31 and 2^32, on two ranks of a little over 4 GiB each. */

#include "forms.h"
#include <stdint.h>
#include <sys/resource.h>

static const MPI_Count MOST = (1LL << 32) + 6;

static long long peak_bytes(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss * 1024LL;
}

/* The first `len` bytes all hold `value`. */
static int all_are(const uint8_t *bytes, MPI_Count len, uint8_t value) {
    return bytes[0] == value && !memcmp(bytes, bytes + 1, len - 1);
}

/* Gives the left operand, which is associative and does not commute. */
static void keep_left(void *left, void *right, MPI_Count *count, MPI_Datatype *type) {
    memcpy(right, left, *count);
}

enum { ALLREDUCE, REDUCE, SCATTER, SCATTER_BLOCK, KINDS };

/* Rank 1 gets all of the result, or in blocks the second half. */
static void a_users_operation_in_place(uint8_t *bytes) {
    MPI_Op op;
    MPI_Count counts[2] = {0, MOST};
    OK(MPI_Op_create_c(keep_left, 0, &op));
    for (int turn = 0; turn < FORMS * KINDS; turn++) {
        int kind = turn % KINDS;
        form = turn / KINDS;
        memset(bytes, 10 * turn + rank + 1, MOST);
        bytes[MOST - 1] = 200 + rank;
        if (kind == ALLREDUCE) RUN_C(Allreduce, Iallreduce, MPI_IN_PLACE, bytes, MOST, MPI_UINT8_T, op, WORLD);
        if (kind == REDUCE) RUN_C(Reduce, Ireduce, rank ? MPI_IN_PLACE : bytes, bytes, MOST, MPI_UINT8_T, op, 1, WORLD);
        if (kind == SCATTER) RUN_C(Reduce_scatter, Ireduce_scatter, MPI_IN_PLACE, bytes, counts, MPI_UINT8_T, op, WORLD);
        if (kind == SCATTER_BLOCK)
            RUN_C(Reduce_scatter_block, Ireduce_scatter_block, MPI_IN_PLACE, bytes, MOST / 2, MPI_UINT8_T, op, WORLD);
        MPI_Count len = kind == SCATTER_BLOCK ? MOST / 2 : MOST;
        if (rank == 1) CHECK(all_are(bytes, len - 1, 10 * turn + 1) && bytes[len - 1] == 200);
    }
    OK(MPI_Op_free(&op));
}

/* Half of each 4 KiB is a gap, which stays as it is. */
static void a_derived_type(uint8_t *bytes) {
    MPI_Datatype halves;
    OK(MPI_Type_vector(MOST / 4096, 2048, 4096, MPI_UINT8_T, &halves));
    OK(MPI_Type_commit(&halves));
    for (form = 0; form < FORMS; form++) {
        memset(bytes, rank + 1, MOST);
        RUN(Allreduce, Iallreduce, MPI_IN_PLACE, bytes, 1, halves, MPI_SUM, WORLD);
        for (MPI_Count at = 0; at + 4096 <= MOST; at += 2048) CHECK(all_are(bytes + at, 2048, at % 4096 ? rank + 1 : 3));
    }
    OK(MPI_Type_free(&halves));
}

static void sums(uint8_t *bytes) {
    const MPI_Count count = (1LL << 31) + 2;
    MPI_Request request;
    memset(bytes, rank + 1, count);
    OK(MPI_Allreduce_c(MPI_IN_PLACE, bytes, count, MPI_UINT8_T, MPI_SUM, WORLD));
    CHECK(all_are(bytes, count, 3));
    int halves[2] = {count / 2, count / 2};
    memset(bytes, rank + 1, count);
    OK(MPI_Ireduce_scatter(bytes, bytes + count, halves, MPI_UINT8_T, MPI_SUM, WORLD, &request));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK(all_are(bytes + count, count / 2, 3));
}

/* The count fits an int, and the bytes do not. */
static void a_broadcast(int32_t *values) {
    const int count = (1 << 29) + 1;
    for (int i = 0; i < count; i++) values[i] = rank ? -1 : i;
    OK(MPI_Bcast(values, count, MPI_INT32_T, 0, WORLD));
    for (int i = 0; i < count; i++) EQUAL(values[i], i);
}

int main(void) {
    start();
    long long before = peak_bytes();
    void *memory = malloc(MOST);
    CHECK(size == 2 && memory);
    a_users_operation_in_place(memory), a_derived_type(memory), sums(memory), a_broadcast(memory);
    CHECK(peak_bytes() - before - MOST < 64 << 20);
    free(memory);
    return finish();
}

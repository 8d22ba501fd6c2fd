/* The persistent collectives. */

#include "check.h"

static void allreduce(int count, int in_place) {
    double *source = malloc(count * sizeof *source), *result = source;
    farside_plan sum;
    if (!in_place) OK(farside_alloc(world, count * sizeof *result, (void **)&result));
    OK(farside_plan_allreduce(world, source, result, count, FARSIDE_DOUBLE, FARSIDE_SUM, &sum));
    for (int step = 0, done; step < 3; step++) {
        if (step == rank) OK(farside_start_recv(sum));
        for (int i = 0; i < count; i++) source[i] = i + step * rank;
        OK(farside_start(sum));
        do OK(farside_test_recv(sum, &done));
        while (!done);
        for (int i = 0; i < count; i++) CHECK(result[i] == 4 * i + 6 * step);
        do OK(farside_test(sum, &done));
        while (!done);
    }
    OK(farside_plan_free(&sum));
    CHECK(!sum);
    if (!in_place) OK(farside_free(result));
    free(source);
}

static void reduce(void *values, int count, farside_type type, int op) {
    farside_plan plan;
    OK(farside_plan_allreduce(world, values, values, count, type, op, &plan));
    run(plan);
    OK(farside_plan_free(&plan));
}

#define REDUCES(c_type, type, op, own, expected)             \
    do {                                                     \
        c_type value[2] = {own, 1};                          \
        reduce(value, 1, FARSIDE_##type, FARSIDE_##op);      \
        CHECK(value[0] == (c_type)(expected) && value[1] == 1); \
    } while (0)

/* The constants of the header mean what they say. */
static void types_and_operations(void) {
    REDUCES(int8_t, INT8, MIN, rank - 2, -2);
    REDUCES(int16_t, INT16, MIN, 300 * rank - 600, -600);
    REDUCES(int32_t, INT32, MAX, 70000 * (rank - 2), 70000);
    REDUCES(int64_t, INT64, MIN, (rank - 2) * (1ll << 40), -(2ll << 40));
    REDUCES(uint8_t, UINT8, MAX, rank - 1, -1);
    REDUCES(uint16_t, UINT16, MAX, rank - 1, -1);
    REDUCES(uint32_t, UINT32, MAX, rank - 1, -1);
    REDUCES(uint64_t, UINT64, MAX, rank - 1, -1);
    REDUCES(uint16_t, FLOAT16, SUM, 0x3c00, 0x4400);
    REDUCES(uint16_t, BFLOAT16, SUM, 0x3f80, 0x4080);
    REDUCES(float, FLOAT, PROD, rank + 1, 24);
    REDUCES(_Bool, BOOL, XOR, rank > 0, 1);
    REDUCES(float _Complex, FLOAT_COMPLEX, PROD, __builtin_complex(1.f, 1.f), -4);
    REDUCES(double _Complex, DOUBLE_COMPLEX, PROD, __builtin_complex(1., 1.), -4);
    REDUCES(int32_t, INT32, BIT_AND, 4 + rank, 4);
    REDUCES(int32_t, INT32, BIT_OR, 4 + rank, 7);
    REDUCES(int32_t, INT32, BIT_XOR, 1 + rank, 4);
    REDUCES(int32_t, INT32, AND, 2 << rank, 1);
    REDUCES(int32_t, INT32, OR, 2 * (rank > 1), 1);

    struct {
        double value;
        int32_t index;
    } pairs[3] = {{rank % 3, rank}, {-rank, rank}, {rank % 3, rank}};
    reduce(pairs, 2, FARSIDE_DOUBLE_INT32, FARSIDE_MINLOC);
    reduce(pairs + 2, 1, FARSIDE_DOUBLE_INT32, FARSIDE_MAXLOC);
    CHECK(pairs[0].index == 0 && pairs[1].value == -3 && pairs[1].index == 3 && pairs[2].index == 2);

    int32_t spread[5] = {1, 1, 1, 1, 1};
    farside_type evens;
    OK(farside_type_strided(1, 3, 8, FARSIDE_INT32, &evens));
    reduce(spread, 1, evens, FARSIDE_SUM);
    HOLDS(int32_t, spread, 4, 1, 4, 1, 4);
    OK(farside_type_free(&evens));
}

/* Rank r sends r * s columns to rank s from an array of their own, which land as a subarray. */
static void alltoallv(int rows) {
    enum { COLUMNS = SIZE * 9 };
    int32_t(*matrix)[COLUMNS] = calloc(rows, sizeof *matrix);
    farside_block sends[SIZE] = {0}, recvs[SIZE] = {0};
    for (int peer = 1; peer < SIZE && rank > 0; peer++) {
        int count = rows * rank * peer, *values = malloc(count * sizeof *values);
        for (int i = 0; i < count; i++) values[i] = SIZE * i + rank;
        sends[peer] = (farside_block){values, count, FARSIDE_INT32};
        recvs[peer] = (farside_block){matrix, 1, NULL};
        OK(farside_type_subarray(2, (int64_t[]){rows, COLUMNS}, (int64_t[]){rows, rank * peer},
                                 (int64_t[]){0, 9 * peer}, FARSIDE_ROW_MAJOR, FARSIDE_INT32,
                                 &recvs[peer].datatype));
    }
    farside_plan plan;
    OK(farside_plan_alltoallv(world, sends, recvs, &plan));
    for (int peer = 0; peer < SIZE; peer++) OK(farside_type_free(&recvs[peer].datatype));
    for (int step = 0; step < 2; step++) {
        memset(matrix, 0, rows * sizeof *matrix);
        run(plan);
        for (int row = 0; row < rows; row++)
            for (int column = 0; column < COLUMNS; column++) {
                int peer = column / 9, width = rank * peer, i = row * width + column % 9;
                CHECK(matrix[row][column] == (column % 9 < width ? SIZE * i + peer : 0));
            }
    }
    OK(farside_plan_free(&plan));
    for (int peer = 0; peer < SIZE; peer++) free(sends[peer].data);
    free(matrix);
}

/* Along an open line, blocks pair up by tag and then by order. */
static void exchange(void) {
    int32_t sent[4] = {10 + rank, 20 + rank, 30 + rank, 40 + rank}, got[4] = {0};
    int to = right ? right : MPI_PROC_NULL, from = rank ? left : MPI_PROC_NULL, done;
    farside_edge sends[4], recvs[4];
    for (int i = 0; i < 4; i++) {
        sends[i] = (farside_edge){i < 3 ? to : rank, i == 0 ? INT32_MAX : 0, {sent + i, 1, FARSIDE_INT32}};
        recvs[i] = (farside_edge){i < 3 ? from : rank, i == 2 ? INT32_MAX : 0, {got + i, 1, FARSIDE_INT32}};
    }
    farside_plan plan;
    OK(farside_plan_exchange(world, 4, sends, 4, recvs, &plan));
    FAILS(farside_wait_recv(plan), PHASE, "farside_wait_recv: wait_recv is not allowed before start");
    OK(farside_start_recv(plan));
    FAILS(farside_start_recv(plan), PHASE, "call start");
    FAILS(farside_wait(plan), PHASE, "call start");
    OK(farside_test_recv(plan, &done));
    CHECK(!done);
    OK(farside_test(plan, &done));
    CHECK(!done);
    OK(farside_start(plan));
    FAILS(farside_start(plan), PHASE, "call wait");
    FAILS(farside_plan_free(&plan), PHASE, "farside_wait");
    OK(farside_wait_recv(plan));
    if (rank) HOLDS(int32_t, got, 20 + left, 30 + left, 10 + left, 40 + rank);
    else HOLDS(int32_t, got, 0, 0, 0, 40);
    OK(farside_wait(plan));
    OK(farside_plan_free(&plan));
}

void test_plans(void) {
    for (int in_place = 0; in_place < 2; in_place++) {
        allreduce(1, in_place);
        allreduce(20000, in_place);
    }
    reduce(NULL, 0, FARSIDE_DOUBLE, FARSIDE_SUM);
    types_and_operations();
    alltoallv(3);
    alltoallv(1500);
    exchange();
}

void test_huge(void) {
    const int64_t count = (1ll << 31) + 2;
    farside_team pair;
    farside_plan sum;
    if (rank > 1) return;
    uint8_t *bytes = malloc(count);
    memset(bytes, rank + 1, count);
    OK(farside_team_create(world, 2, (int[]){0, 1}, &pair));
    OK(farside_plan_allreduce(pair, bytes, bytes, count, FARSIDE_UINT8, FARSIDE_SUM, &sum));
    run(sum);
    CHECK(bytes[0] == 3 && !memcmp(bytes, bytes + 1, count - 1));
    OK(farside_plan_free(&sum));
    OK(farside_team_free(&pair));
    free(bytes);
}

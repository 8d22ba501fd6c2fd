/* One-sided access. Each rank works on its right neighbour's memory. */

#include "check.h"
#include <pthread.h>
#include <stddef.h>

#define I32 FARSIDE_INT32
#define I64 FARSIDE_INT64
#define NOW FARSIDE_BLOCKING

static farside_region region;
static farside_remote remote;
/* How the operations under test complete. */
static farside_request how;

static void open_ring(void *base, int64_t size, int flags) {
    OK(farside_expose(world, base, size, flags, &region));
    remote = attach_right(region);
}

static void close_ring(void) {
    OK(farside_detach(&remote));
    barrier();
    OK(farside_revoke(&region));
    CHECK(!remote && !region);
}

static void complete(void) {
    if (how == FARSIDE_BY_FLUSH) OK(farside_flush_local(remote));
    else if (how != NOW && rank % 2) OK(farside_request_wait(how));
    else for (int done = how == NOW; !done;) OK(farside_request_test(how, &done));
}

/* Afterwards this rank's memory has what its neighbour has done. */
static void arrive(void) {
    complete();
    OK(farside_flush(remote));
    barrier();
}

static void copies(int32_t *own) {
    int32_t values[4] = {1, 2, 3, 4}, got[12] = {0};
    farside_type box;
    OK(farside_type_subarray(2, (int64_t[]){4, 3}, (int64_t[]){2, 2}, (int64_t[]){1, 0},
                             FARSIDE_COLUMN_MAJOR, I32, &box));
    memset(own, 0, 64);
    open_ring(own, 64, FARSIDE_ACCESS_WRITE);
    OK(farside_put(remote, 0, box, values, 4, I32, how));
    OK(farside_put_strided(remote, 32, 12, values + 1, 8, 1, 2, I32, how));
    OK(farside_put_scatter(remote, (int64_t[]){60, 48}, values, 2, I32, how));
    OK(farside_put(remote, 0, FARSIDE_BYTE, values + 2, 1, I32, how));
    arrive();
    HOLDS(int32_t, own, 3, 1, 2, 0, 0, 3, 4, 0, 2, 0, 0, 4, 2, 0, 0, 1);
    OK(farside_get(remote, 32, I32, got, 1, box, how));
    OK(farside_get_strided(remote, 4, 16, got + 7, 12, 2, 2, I32, how));
    OK(farside_get_gather(remote, (int64_t[]){60, 0}, got + 3, 2, I32, how));
    OK(farside_type_free(&box));
    complete();
    HOLDS(int32_t, got, 0, 2, 0, 1, 3, 0, 4, 1, 2, 0, 3, 4);
    close_ring();
}

static void atomics(int32_t *own) {
    int32_t values[2] = {1, 2}, ten = 10, nine = 9, got[6];
    farside_type evens;
    OK(farside_type_strided(1, 2, 8, I32, &evens));
    memset(own, 0, 16);
    open_ring(own, 16, FARSIDE_ACCESS_WRITE);
    OK(farside_accumulate(remote, 0, evens, values, 2, I32, FARSIDE_SUM, how));
    OK(farside_add_scaled(remote, 0, I32, values, 2, I32, &ten, how));
    OK(farside_get_accumulate(remote, 4, I32, values, got, 2, I32, FARSIDE_PROD, how));
    OK(farside_fetch_and_op(remote, 12, &ten, got + 2, I32, FARSIDE_REPLACE, how));
    OK(farside_compare_and_swap(remote, 12, values, &nine, got + 3, I32, how));
    OK(farside_compare_and_swap(remote, 12, &nine, &ten, got + 4, I32, how));
    OK(farside_fetch_and_op(remote, 0, NULL, got + 5, I32, FARSIDE_KEEP, how));
    arrive();
    HOLDS(int32_t, own, 11, 20, 4, 9);
    HOLDS(int32_t, got, 20, 2, 0, 10, 10, 11);
    OK(farside_type_free(&evens));
    close_ring();
}

static void words(int64_t *own) {
    int64_t five = 5, seven = 7, nine = 9, got[6];
    double half = 0.5, sum;
    memset(own, 0, 16);
    open_ring(own, 16, FARSIDE_ACCESS_WRITE);
    OK(farside_accumulate(remote, 0, I64, &five, 1, I64, FARSIDE_SUM, how));
    OK(farside_fetch_and_op(remote, 0, &seven, got, I64, FARSIDE_SUM, how));
    OK(farside_fetch_and_op(remote, 0, &seven, got + 1, I64, FARSIDE_REPLACE, how));
    OK(farside_compare_and_swap(remote, 0, &nine, &five, got + 2, I64, how));
    OK(farside_compare_and_swap(remote, 0, &nine, &seven, got + 3, I64, how));
    OK(farside_fetch_and_op(remote, 0, &five, got + 4, I64, FARSIDE_MIN, how));
    OK(farside_fetch_and_op(remote, 0, NULL, got + 5, I64, FARSIDE_KEEP, how));
    for (int i = 0; i < 2; i++)
        OK(farside_accumulate(remote, 8, FARSIDE_DOUBLE, &half, 1, FARSIDE_DOUBLE, FARSIDE_SUM, how));
    FAILS(farside_fetch_and_op(remote, 16, &five, got, I64, FARSIDE_SUM, how), RANGE, "");
    FAILS(farside_fetch_and_op(remote, 0, NULL, got, I64, FARSIDE_SUM, how), ARGUMENT, "`source`");
    FAILS(farside_compare_and_swap(remote, 0, &five, &five, NULL, I64, how), ARGUMENT, "`result`");
    arrive();
    memcpy(&sum, own + 1, sizeof sum);
    CHECK(own[0] == 5 && sum == 1);
    HOLDS(int64_t, got, 5, 12, 7, 7, 9, 5);
    close_ring();
}

static void notified(void) {
    int64_t own[2] = {0}, value = 7 + rank, seen, size;
    open_ring(own, sizeof own, FARSIDE_ACCESS_WRITE);
    OK(farside_remote_query(remote, NULL, &size));
    CHECK(size == sizeof own);
    OK(farside_put_notify(remote, 8, I64, &value, 1, I64, remote, 0, how));
    complete();
    OK(farside_wait_until(region, 0, FARSIDE_CMP_GT, 0, &seen));
    CHECK(seen == 1 && own[1] == 7 + left);
    int tests[][2] = {{FARSIDE_CMP_LT, 2}, {FARSIDE_CMP_LE, 1}, {FARSIDE_CMP_LE, 2}, {FARSIDE_CMP_EQ, 1},
                      {FARSIDE_CMP_NE, 0}, {FARSIDE_CMP_NE, 2}, {FARSIDE_CMP_GE, 1}, {FARSIDE_CMP_GE, -1}};
    for (int i = 0; i < 8; i++) OK(farside_wait_until(region, 0, tests[i][0], tests[i][1], NULL));
    close_ring();
}

/* With remote completion, no flush is needed. */
static void guarantees(void) {
    int32_t own[2] = {0}, values[2] = {5, 6};
    open_ring(own, sizeof own, FARSIDE_ACCESS_WRITE);
    OK(farside_set_guarantees(remote, FARSIDE_COMPLETE_REMOTE | FARSIDE_ATOMIC_WHOLE | FARSIDE_ORDER_NONE));
    OK(farside_accumulate(remote, 0, I32, values, 2, I32, FARSIDE_SUM, how));
    if (how == FARSIDE_BY_FLUSH) OK(farside_flush(remote));
    complete();
    barrier();
    HOLDS(int32_t, own, 5, 6);
    close_ring();
}

static void big_endian_structs(void) {
    struct Item {
        int16_t small;
        int32_t large;
    } items[2] = {{0x0102, 0x03040506}, {7, 8}};
    uint8_t own[16] = {0};
    farside_type item;
    OK(farside_type_struct(2, (int64_t[]){1, 1}, (int64_t[]){0, offsetof(struct Item, large)},
                           (farside_type[]){FARSIDE_INT16, I32}, sizeof *items, &item));
    open_ring(own, sizeof own, FARSIDE_BIG_ENDIAN);
    OK(farside_put(remote, 0, item, items, 2, item, NOW));
    FAILS(farside_accumulate(remote, 0, item, items, 2, item, FARSIDE_SUM, NOW), ARGUMENT, "mixes");
    close_ring();
    HOLDS(uint8_t, own, 1, 2, 0, 0, 3, 4, 5, 6, 0, 7, 0, 0, 0, 0, 0, 8);
    OK(farside_type_free(&item));
}

static void separate(void) {
    int32_t own[4] = {0}, values[2] = {1, 2}, got[2];
    open_ring(own, sizeof own, FARSIDE_SEPARATE);
    own[2] = 3, own[3] = 4;
    OK(farside_publish(region, 8, 4));
    OK(farside_put(remote, 0, I32, values, 2, I32, NOW));
    OK(farside_flush(remote));
    barrier();
    OK(farside_get(remote, 8, I32, got, 2, I32, NOW));
    HOLDS(int32_t, got, 3, 0);
    HOLDS(int32_t, own, 0, 0, 3, 4);
    OK(farside_refresh(region, 4, 12));
    HOLDS(int32_t, own, 0, 2, 3, 4);
    FAILS(farside_refresh(region, 4, 13), RANGE, "region of 16");
    close_ring();
    HOLDS(int32_t, own, 1, 2, 3, 4);
}

enum { THREADS = 3, TURNS = 20 };

/* A get and a put, which only the lock makes atomic. */
static void *count_under_lock(void *unused) {
    for (int turn = 0; turn < TURNS; turn++) {
        int64_t count;
        OK(farside_lock(remote, 0, FARSIDE_EXCLUSIVE));
        OK(farside_get(remote, 8, I64, &count, 1, I64, NOW));
        count++;
        OK(farside_put(remote, 8, I64, &count, 1, I64, FARSIDE_BY_FLUSH));
        OK(farside_unlock(remote, 0, FARSIDE_EXCLUSIVE));
    }
    CHECK(!*farside_last_error()); /* the main thread's errors are its own */
    return unused;
}

static void locks_and_threads(void) {
    int64_t own[2] = {0};
    pthread_t threads[THREADS];
    open_ring(own, sizeof own, FARSIDE_ACCESS_WORDS);
    for (int i = 0; i < 2; i++) OK(farside_lock(remote, 0, FARSIDE_SHARED));
    FAILS(farside_unlock(remote, 0, FARSIDE_EXCLUSIVE), PHASE, "no lock of that kind");
    FAILS(farside_detach(&remote), PHASE, "Unlock it first");
    for (int i = 0; i < 2; i++) OK(farside_unlock(remote, 0, FARSIDE_SHARED));
    for (int i = 0; i < THREADS; i++) CHECK(!pthread_create(threads + i, NULL, count_under_lock, NULL));
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    close_ring();
    HOLDS(int64_t, own, 0, THREADS * TURNS);
}

void test_access(void) {
    int32_t stack[16], *mapped;
    farside_request ways[3] = {FARSIDE_BLOCKING, FARSIDE_BY_FLUSH};
    OK(farside_request_create(world, &ways[2]));
    OK(farside_alloc(world, sizeof stack, (void **)&mapped));
    for (int way = 0; way < 3; way++) {
        how = ways[way];
        copies(stack), copies(mapped);
        atomics(stack), atomics(mapped);
        words((int64_t[2]){0}), words((int64_t *)mapped);
        notified();
        guarantees();
    }
    OK(farside_request_free(&ways[2]));
    OK(farside_free(mapped));
    big_endian_structs();
    separate();
    locks_and_threads();
}

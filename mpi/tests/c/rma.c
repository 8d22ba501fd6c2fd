/* Transfers, atomics and epochs, on windows of every flavour, memory model and byte order. */

#include "window.h"

#include <complex.h>
#include <signal.h>
#include <unistd.h>

enum { INTS = 100000 };

/* The rank that rank 0 accesses, and this rank's neighbours on the ring. */
static int last, next, previous;
/* The first style does things most often. */
static int is_thorough;

static int times(int most) { return is_thorough ? most : 4; }
static void lock(int target) { OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, win)); }
static void unlock(int target) { OK(MPI_Win_unlock(target, win)); }

static void put(int value, int target, int index) {
    static int sources[64];
    sources[index] = value;
    OK(MPI_Put(&sources[index], 1, MPI_INT, target, at(target, 4 * index), 1, MPI_INT, win));
}

static void get(int *value, int target, int index) {
    OK(MPI_Get(value, 1, MPI_INT, target, at(target, 4 * index), 1, MPI_INT, win));
}

static void accumulate(const int *value, MPI_Op op, int target, int index) {
    OK(MPI_Accumulate(value, 1, MPI_INT, target, at(target, 4 * index), 1, MPI_INT, op, win));
}

static void accumulate_follows_the_target_type(int target) {
    double tens[] = {10, 10, 10, 10, 10, 10, 10, 10}, terms[] = {1, 2, 3, 4};
    MPI_Datatype pairs;
    OK(MPI_Type_indexed(2, (int[]){2, 2}, (int[]){2, 6}, MPI_DOUBLE, &pairs));
    OK(MPI_Type_commit(&pairs));
    SET_ALL(tens);
    if (rank == 0) {
        lock(target);
        OK(MPI_Accumulate(terms, 4, MPI_DOUBLE, target, at(target, 0), 1, pairs, MPI_SUM, win));
    }
    OK(MPI_Type_free(&pairs));
    if (rank == 0) unlock(target);
    EXPECT(target, double, 10, 10, 11, 12, 10, 10, 13, 14);
}

static void a_subarray_is_put_and_got(void) {
    int values[] = {1, 2, 3, 4}, spread[8] = {0};
    MPI_Datatype square, alternate;
    OK(MPI_Type_create_subarray(2, (int[]){4, 4}, (int[]){2, 2}, (int[]){1, 1}, MPI_ORDER_C,
                                MPI_INT, &square));
    OK(MPI_Type_vector(4, 1, 2, MPI_INT, &alternate));
    OK(MPI_Type_commit(&square));
    OK(MPI_Type_commit(&alternate));
    ZERO_ALL(64);
    lock(next);
    OK(MPI_Put(values, 4, MPI_INT, next, at(next, 0), 1, square, win));
    OK(MPI_Win_flush(next, win));
    OK(MPI_Get_c(spread, 1, alternate, next, at(next, 0), 1, square, win));
    OK(MPI_Win_flush_local(next, win));
    CHECK(!memcmp(spread, (int[]){1, 0, 2, 0, 3, 0, 4, 0}, sizeof spread));
    unlock(next);
    EXPECT(rank, int, 0, 0, 0, 0, 0, 1, 2, 0, 0, 3, 4, 0, 0, 0, 0, 0);
    OK(MPI_Type_free(&square));
    OK(MPI_Type_free(&alternate));
}

static void a_type_of_many_blocks_is_put(void) {
    static int places[INTS / 2], values[INTS / 2], expected[INTS];
    int blocks = is_thorough ? INTS / 2 : 1500;
    MPI_Datatype alternate;
    for (int i = 0; i < blocks; i++) expected[places[i] = 2 * i] = values[i] = i + 1;
    ZERO_ALL(8 * blocks);
    if (rank == 0) {
        OK(MPI_Type_create_indexed_block(blocks, 1, places, MPI_INT, &alternate));
        OK(MPI_Type_commit(&alternate));
        lock(last);
        OK(MPI_Put(values, blocks, MPI_INT, last, at(last, 0), 1, alternate, win));
        unlock(last);
        OK(MPI_Type_free(&alternate));
    }
    barrier();
    CHECK(rank != last || holds(expected, 8 * blocks, 4));
}

static void each_count_is_fetched_once(void) {
    static int64_t mine[1000], all[RANKS_MAX * 1000], one = 1;
    int each = times(1000), total = each * size;
    char *seen = calloc(total, 1);
    ZERO_ALL(8);
    OK(MPI_Win_lock_all(0, win));
    for (int i = 0; i < each; i++)
        OK(MPI_Fetch_and_op(&one, &mine[i], MPI_INT64_T, 0, at(0, 0), MPI_SUM, win));
    OK(MPI_Win_unlock_all(win));
    OK(MPI_Allgather(mine, each, MPI_INT64_T, all, each, MPI_INT64_T, MPI_COMM_WORLD));
    for (int i = 0; i < total; i++) CHECK(0 <= all[i] && all[i] < total && !seen[all[i]]++);
    EXPECT(0, int64_t, total);
    free(seen);
}

static void swaps_lose_no_value(int by_request) {
    int mine = rank + 1, before, all[RANKS_MAX + 1], seen = 0;
    MPI_Request request;
    ZERO_ALL(4);
    OK(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win));
    if (by_request) {
        OK(MPI_Rget_accumulate(&mine, 1, MPI_INT, &before, 1, MPI_INT, 0, at(0, 0), 1, MPI_INT,
                               MPI_REPLACE, win, &request));
        OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    } else {
        OK(MPI_Get_accumulate(&mine, 1, MPI_INT, &before, 1, MPI_INT, 0, at(0, 0), 1, MPI_INT,
                              MPI_REPLACE, win));
        OK(MPI_Win_flush_local_all(win));
    }
    OK(MPI_Allgather(&before, 1, MPI_INT, all, 1, MPI_INT, MPI_COMM_WORLD));
    OK(MPI_Get_accumulate(NULL, 0, MPI_DATATYPE_NULL, &all[size], 1, MPI_INT, 0, at(0, 0), 1,
                          MPI_INT, MPI_NO_OP, win));
    unlock(0);
    for (int i = 0; i <= size; i++) seen |= 1 << all[i];
    EQUAL(seen, (2 << size) - 1);
}

static void one_compare_and_swap_wins(void) {
    short mine = 0x100 + rank, zero = 0, before;
    int won, winners;
    ZERO_ALL(4);
    OK(MPI_Win_fence(MPI_MODE_NOPRECEDE, win));
    OK(MPI_Compare_and_swap(&mine, &zero, &before, MPI_SHORT, last, at(last, 0), win));
    OK(MPI_Win_fence(MPI_MODE_NOSUCCEED, win));
    won = before == 0;
    OK(MPI_Allreduce(&won, &winners, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
    EQUAL(winners, 1);
    EXPECT(last, short, won ? mine : before, 0);
}

static void accumulates_keep_their_order(void) {
    int values[100], fetched, count = times(100);
    ZERO_ALL(8);
    lock(next);
    for (int i = 0; i < count; i++) values[i] = i + 1;
    for (int i = 0; i < count; i++) accumulate(&values[0], MPI_SUM, next, 0);
    for (int i = 0; i < count; i++) accumulate(&values[i], MPI_REPLACE, next, 1);
    OK(MPI_Fetch_and_op(NULL, &fetched, MPI_INT, next, at(next, 4), MPI_NO_OP, win));
    unlock(next);
    EQUAL(fetched, count);
    EXPECT(rank, int, count, count);
}

static void compound_values_accumulate(void) {
    double complex factor = 3 + 4 * I;
    int pair[] = {7, 2};
    SET_ALL(((double[]){1, 2}));
    lock(next);
    OK(MPI_Accumulate(&factor, 1, MPI_C_DOUBLE_COMPLEX, next, at(next, 0), 1,
                      MPI_C_DOUBLE_COMPLEX, MPI_PROD, win));
    unlock(next);
    EXPECT(rank, double, -5, 10);
    SET_ALL(((int[]){7, 5}));
    lock(next);
    OK(MPI_Accumulate_c(pair, 1, MPI_2INT, next, at(next, 0), 1, MPI_2INT, MPI_MAXLOC, win));
    unlock(next);
    EXPECT(rank, int, 7, 2);
}

/* Both buffers start 4 bytes past a 64-byte boundary. Each count has a row of the target to itself. */
static void sums_of_every_length_stay_in_bounds(void) {
    enum { MOST = 67, ROW = 80 };
    static float part[16 + MOST * ROW];
    _Alignas(64) float terms[ROW];
    int skip = -(uintptr_t)base % 64 / 4, skips[RANKS_MAX];
    OK(MPI_Allgather(&skip, 1, MPI_INT, skips, 1, MPI_INT, MPI_COMM_WORLD));
    for (int i = 0; i < ROW; i++) terms[i] = i - 1 + rank;
    for (int row = 0; row < MOST; row++) memcpy(part + skip + row * ROW, terms, sizeof terms);
    SET_ALL(part);
    lock(next);
    for (int count = 1; count <= MOST; count++) {
        MPI_Aint place = at(next, 4 * (skips[next] + (count - 1) * ROW + 1));
        OK(MPI_Accumulate(terms + 1, count, MPI_FLOAT, next, place, count, MPI_FLOAT, MPI_SUM, win));
    }
    unlock(next);
    for (int count = 1; count <= MOST; count++)
        for (int i = 0; i < count; i++) part[skip + (count - 1) * ROW + 1 + i] = 2 * i + previous + rank;
    barrier();
    CHECK(holds(part, sizeof part, 4));
    for (int i = 0; i < ROW; i++) CHECK(terms[i] == i - 1 + rank);
}

/* The target waits in a barrier, or else sleeps until the origin signals that it has finished. */
static void the_target_need_not_take_part(const sigset_t *wake) {
    int one = 1, count = times(100), sleeper = getpid(), signal;
    OK(MPI_Bcast(&sleeper, 1, MPI_INT, last, MPI_COMM_WORLD));
    ZERO_ALL(4);
    if (wake && rank == last) EQUAL(sigwait(wake, &signal), 0);
    for (int i = 0; i < count && rank == 0; i++) {
        lock(last);
        accumulate(&one, MPI_SUM, last, 0);
        unlock(last);
    }
    if (wake && rank == 0) EQUAL(kill(sleeper, SIGUSR1), 0);
    EXPECT(last, int, count);
}

static void lock_all_waits_for_a_writer(void) {
    int value = 0;
    ZERO_ALL(4);
    if (rank == last) {
        lock(0);
        put(7, 0, 0);
        OK(MPI_Win_flush(0, win));
    }
    barrier();
    if (rank == last) unlock(0);
    OK(MPI_Win_lock_all(0, win));
    if (rank == 0) EQUAL(load(0), 7);
    get(&value, 0, 0);
    OK(MPI_Win_flush_all(win));
    EQUAL(value, 7);
    OK(MPI_Win_unlock_all(win));
}

static void a_rank_locks_itself_unchecked(int kind) {
    ZERO_ALL(4);
    OK(MPI_Win_lock(kind, rank, MPI_MODE_NOCHECK, win));
    put(5, rank, 0);
    unlock(rank);
    EXPECT(rank, int, 5);
}

static void an_exclusive_lock_guards_a_count(void) {
    int count, each = times(30);
    ZERO_ALL(4);
    for (int i = 0; i < each; i++) {
        lock(0);
        get(&count, 0, 0);
        OK(MPI_Win_flush(0, win));
        put(count + 1, 0, 0);
        unlock(0);
    }
    EXPECT(0, int, each * size);
}

static void requests_give_their_buffers_back(void) {
    int seven = 7, five = 5, got = 0, done = 0;
    MPI_Request requests[3];
    SET_ALL(((int[]){0, 10, 42}));
    lock(next);
    OK(MPI_Rput(&seven, 1, MPI_INT, next, at(next, 0), 1, MPI_INT, win, &requests[0]));
    OK(MPI_Raccumulate(&five, 1, MPI_INT, next, at(next, 4), 1, MPI_INT, MPI_SUM, win,
                       &requests[1]));
    OK(MPI_Rget(&got, 1, MPI_INT, next, at(next, 8), 1, MPI_INT, win, &requests[2]));
    while (!done) OK(MPI_Testall(3, requests, &done, MPI_STATUSES_IGNORE));
    for (int i = 0; i < 3; i++) CHECK(requests[i] == MPI_REQUEST_NULL);
    EQUAL(got, 42);
    seven = five = -1;
    /* A request may outlive its epoch. */
    OK(MPI_Rget_c(&got, 1, MPI_INT, next, at(next, 4 * 3), 0, MPI_INT, win, &requests[0]));
    unlock(next);
    OK(MPI_Wait(&requests[0], MPI_STATUS_IGNORE));
    EXPECT(rank, int, 7, 15, 42);
}

/* Each round, every rank puts to all, and gets what its neighbour stored in the round before. */
static void fences_complete_puts_gets_and_stores(void) {
    barrier();
    for (int round = 1; round <= times(20); round++) {
        int got = 0;
        store(size, 100 * round + rank);
        OK(MPI_Win_fence(MPI_MODE_NOPRECEDE, win));
        for (int target = 0; target < size; target++) put(round, target, rank);
        get(&got, next, size);
        OK(MPI_Win_fence(MPI_MODE_NOSTORE, win));
        EQUAL(got, 100 * round + next);
        for (int origin = 0; origin < size; origin++) EQUAL(load(origin), round);
    }
}

static void a_ring_posts_starts_completes_and_waits(void) {
    MPI_Group origin = group_of(1, &previous), target = group_of(1, &next);
    barrier();
    for (int round = 1; round <= times(20); round++) {
        int got = 0, done = 0, unchecked = round % 4 ? 0 : MPI_MODE_NOCHECK;
        store(1, 100 * round + rank);
        OK(MPI_Win_post(origin, unchecked, win));
        if (unchecked) barrier();
        OK(MPI_Win_start(target, unchecked, win));
        if (round % 3) put(round, next, 0), get(&got, next, 1);
        OK(MPI_Win_complete(win));
        if (round % 2) OK(MPI_Win_wait(win));
        else while (!done) OK(MPI_Win_test(win, &done));
        if (round % 3) CHECK(load(0) == round && got == 100 * round + next);
    }
    OK(MPI_Win_post(MPI_GROUP_EMPTY, 0, win));
    OK(MPI_Win_start(MPI_GROUP_EMPTY, 0, win));
    OK(MPI_Win_complete(win));
    OK(MPI_Win_wait(win));
    OK(MPI_Group_free(&origin));
    OK(MPI_Group_free(&target));
}

static void bounds_come_from_the_target(void) {
    int one = 1, before = 0;
    open_window(rank == 0 ? 4 : 0);
    if (rank == 0) store(0, 41);
    OK(MPI_Win_fence(0, win));
    if (rank == last) OK(MPI_Fetch_and_op(&one, &before, MPI_INT, 0, at(0, 0), MPI_SUM, win));
    OK(MPI_Win_fence(0, win));
    if (rank == last) EQUAL(before, 41);
    if (rank == 0) EQUAL(load(0), 42);
    close_window();
}

static sigset_t wake;

static void suite(void) {
    open_window(is_thorough ? 4 * INTS : 32768);
    accumulate_follows_the_target_type(last);
    accumulate_follows_the_target_type(0);
    a_subarray_is_put_and_got();
    a_type_of_many_blocks_is_put();
    each_count_is_fetched_once();
    swaps_lose_no_value(0);
    swaps_lose_no_value(1);
    one_compare_and_swap_wins();
    accumulates_keep_their_order();
    compound_values_accumulate();
    sums_of_every_length_stay_in_bounds();
    the_target_need_not_take_part(NULL);
    if (size > 1) the_target_need_not_take_part(&wake);
    lock_all_waits_for_a_writer();
    a_rank_locks_itself_unchecked(MPI_LOCK_SHARED);
    a_rank_locks_itself_unchecked(MPI_LOCK_EXCLUSIVE);
    an_exclusive_lock_guards_a_count();
    requests_give_their_buffers_back();
    fences_complete_puts_gets_and_stores();
    a_ring_posts_starts_completes_and_waits();
    close_window();
    bounds_come_from_the_target();
    is_thorough = 0;
}

int main(void) {
    sigemptyset(&wake);
    sigaddset(&wake, SIGUSR1);
    sigprocmask(SIG_BLOCK, &wake, NULL);
    start();
    last = size - 1, next = (rank + 1) % size, previous = (rank + last) % size;
    is_thorough = !is_brief();
    in_each_style(suite);
    return finish();
}

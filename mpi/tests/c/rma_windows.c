/* What each flavour and memory model adds, and a window's attributes, hints, name and handler. */

#include "window.h"

#include <mpix.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static int next;

static int fetch(int target, MPI_Aint place) {
    int value;
    OK(MPI_Get(&value, 1, MPI_INT, target, place, 1, MPI_INT, win));
    OK(MPI_Win_flush(target, win));
    return value;
}

static int send(int value, int target, MPI_Aint place) {
    int code = MPI_Put(&value, 1, MPI_INT, target, place, 1, MPI_INT, win);
    OK(MPI_Win_flush(target, win));
    return code;
}

static void expect_hint(const char *key, const char *expected) {
    char value[64] = "";
    int found, room = sizeof value;
    MPI_Info info;
    OK(MPI_Win_get_info(win, &info));
    OK(MPI_Info_get_string(info, key, &room, value, &found));
    if (strcmp(value, expected)) FAIL("%s is \"%s\", not \"%s\"", key, value, expected);
    OK(MPI_Info_free(&info));
}

static void the_copies_are_separate(void) {
    char byte = 9;
    if (!style.separate) return;
    open_window(16);
    OK(MPI_Win_lock_all(0, win));
    barrier();
    store(2, 5), store(3, 6);
    base[1] = 7;
    OK(MPI_Put(&byte, 1, MPI_CHAR, next, at(next, 0), 1, MPI_CHAR, win));
    OK(send(8, next, at(next, 4)));
    barrier();
    CHECK(base[0] == 0 && load(1) == 0);
    EQUAL(fetch(next, at(next, 8)), 0);
    barrier();

    OK(MPIX_Win_publish(win, base + 8, 4));
    OK(MPIX_Win_refresh(win, base + 4, 4));
    FAILS(MPIX_Win_publish(win, base + 8, 9), MPI_ERR_RMA_RANGE);
    FAILS(MPIX_Win_refresh(win, &byte, 1), MPI_ERR_RMA_RANGE);
    barrier();
    CHECK(base[0] == 0 && load(1) == 8);
    CHECK(fetch(next, at(next, 8)) == 5 && fetch(next, at(next, 12)) == 0);
    barrier();

    OK(MPI_Win_sync(win));
    CHECK(base[0] == 9 && base[1] == 7);
    barrier();
    char pair[2];
    OK(MPI_Get(pair, 2, MPI_CHAR, next, at(next, 0), 2, MPI_CHAR, win));
    CHECK(fetch(next, at(next, 12)) == 6 && pair[0] == 9 && pair[1] == 7);
    OK(send(11, next, at(next, 4)));
    OK(MPI_Win_unlock_all(win));
    OK(MPI_Win_free(&win));
    if (style.flavor == MPI_WIN_FLAVOR_ALLOCATE) return;
    EQUAL(load(1), 11);
    free(base);
}

static void many_small_regions_come_and_go(const char *model) {
    enum { REGIONS = 200 };
    static _Alignas(4096) int page[REGIONS][4];
    MPI_Aint start;
    memset(page, 0, sizeof page);
    OK(MPI_Win_create_dynamic(hint("farside_memory_model", model), MPI_COMM_WORLD, &win));
    OK(MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN));
    OK(MPI_Get_address(page, &start));
    OK(MPI_Allgather(&start, 1, MPI_AINT, starts, 1, MPI_AINT, MPI_COMM_WORLD));
    OK(MPI_Win_lock_all(0, win));
    FAILS(send(1, next, starts[next]), MPI_ERR_RMA_RANGE);
    barrier();
    for (int i = 0; i < REGIONS; i++) OK(MPI_Win_attach(win, page[i], 16));
    FAILS(MPI_Win_attach(win, &page[3][2], 4), MPI_ERR_RMA_ATTACH);
    FAILS(MPI_Win_detach(win, &page[3][2]), MPI_ERR_RMA_ATTACH);
    barrier();
    EQUAL(fetch(next, starts[next]), 0);
    barrier();
    for (int i = 0; i < REGIONS; i += 2) OK(MPI_Win_detach(win, page[i]));
    barrier();
    FAILS(send(1, next, starts[next]), MPI_ERR_RMA_RANGE);
    FAILS(send(1, next, starts[next] + 32), MPI_ERR_RMA_RANGE);
    FAILS(send(1, next, starts[next] + 30), MPI_ERR_RMA_RANGE);
    for (int i = 1; i < REGIONS; i += 2) OK(send(i, next, starts[next] + 16 * i));
    barrier();
    for (int i = 1; i < REGIONS; i += 2) OK(MPI_Win_detach(win, page[i]));
    for (int i = 0; i < REGIONS; i++) EQUAL(page[i][0], i % 2 ? i : 0);

    /* The same addresses, as one region that is still attached when the window goes. */
    OK(MPI_Win_attach(win, page, sizeof page));
    barrier();
    OK(send(77, next, starts[next] + 20));
    OK(MPI_Win_unlock_all(win));
    OK(MPI_Win_free(&win));
    EQUAL(page[1][1], 77);
}

/* Rank 0 has no memory, and rank r has r ints. */
static void a_node_shares_memory(int is_contiguous) {
    int near, me, unit, *mine, *theirs, *end = NULL;
    MPI_Aint bytes;
    MPI_Comm node;
    OK(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node));
    OK(MPI_Comm_size(node, &near));
    OK(MPI_Comm_rank(node, &me));
    MPI_Info info = hint(is_contiguous ? NULL : "alloc_shared_noncontig", " True");
    OK(MPI_Win_allocate_shared(4 * me, 4, info, node, &mine, &win));
    EQUAL(attribute(MPI_WIN_MODEL), MPI_WIN_UNIFIED);
    expect_hint("alloc_shared_noncontig", is_contiguous ? "false" : "true");
    OK(MPI_Win_lock_all(0, win));
    for (int i = 0; i < me; i++) mine[i] = 10 * me + i;
    OK(MPI_Win_sync(win));
    OK(MPI_Barrier(node));
    OK(MPI_Win_sync(win));
    for (int owner = 0; owner < near; owner++) {
        OK(MPI_Win_shared_query(win, owner, &bytes, &unit, &theirs));
        CHECK(bytes == 4 * owner && unit == 4 && (owner != me || theirs == mine));
        CHECK(!is_contiguous || owner == 0 || theirs == end);
        for (int i = 0; i < owner; i++) CHECK(theirs[i] == 10 * owner + i && fetch(owner, i) == theirs[i]);
        end = theirs + owner;
    }
    OK(MPI_Win_shared_query_c(win, MPI_PROC_NULL, &bytes, &(MPI_Aint){0}, &theirs));
    CHECK(near == 1 ? bytes == 0 : bytes == 4 && *theirs == 10);
    OK(MPI_Win_unlock_all(win));
    OK(MPI_Win_free(&win));
    OK(MPI_Comm_free(&node));
}

/* Memory that loads cannot reach has the size 0. */
static void other_flavours_can_be_queried(void) {
    int unit, *theirs, is_near = are_on_one_node();
    MPI_Aint bytes;
    if (style.swapped || style.flavor == MPI_WIN_FLAVOR_SHARED) return;
    open_window(8);
    SET_ALL(((int[]){rank, 3}));
    int code = MPI_Win_shared_query(win, next, &bytes, &unit, &theirs);
    if (style.flavor == MPI_WIN_FLAVOR_DYNAMIC) FAILS(code, MPI_ERR_RMA_FLAVOR);
    else if (size > 1 && (style.separate || style.flavor == MPI_WIN_FLAVOR_CREATE)) EQUAL(bytes, 0);
    else if (is_near) CHECK(bytes == 8 && unit == unit_of(next) && theirs[0] == next);
    close_window();
}

static void atomics_can_use_the_nic(void) {
    int64_t one = 1, before, *words, mark = 0x0102030405060708;
    OK(MPI_Win_allocate(16, 8, hint("farside_atomics", "NIC\r"), MPI_COMM_WORLD, &words, &win));
    expect_hint("farside_atomics", "nic");
    OK(MPI_Win_fence(0, win));
    for (int i = 0; i < 10; i++) OK(MPI_Accumulate(&one, 1, MPI_INT64_T, 0, 0, 1, MPI_INT64_T, MPI_SUM, win));
    OK(MPI_Compare_and_swap(&mark, &(int64_t){0}, &before, MPI_INT64_T, next, 1, win));
    OK(MPI_Win_fence(0, win));
    CHECK(before == 0 && words[1] == mark);
    OK(MPI_Fetch_and_op(NULL, &before, MPI_INT64_T, 0, 0, MPI_NO_OP, win));
    OK(MPI_Win_fence(0, win));
    EQUAL(before, 10 * size);
    OK(MPI_Win_free(&win));
}

static int deleted, handled;

static int on_delete(MPI_Win owner, int key, void *value, void *state) {
    CHECK(owner == win && state == &deleted);
    deleted += (intptr_t)value;
    return MPI_SUCCESS;
}

static void on_error(MPI_Win *owner, int *code, ...) {
    CHECK(*owner == win);
    OK(MPI_Error_class(*code, &handled));
}

static void a_window_describes_itself(void) {
    char name[MPI_MAX_OBJECT_NAME], memory[24];
    int found, key, length, likeness;
    void *value;
    MPI_Group own, world;
    MPI_Errhandler handler, current;
    MPI_Info info = hint("accumulate_ordering", " WAW, rar");
    OK(MPI_Info_set(info, "no_locks", "true"));
    OK(MPI_Info_set(info, "unheard_of", "1"));
    OK(MPI_Win_create_c(memory, 24, 8, info, MPI_COMM_WORLD, &win));
    const char *model = getenv("FARSIDE_MEMORY_MODEL");
    EQUAL(attribute(MPI_WIN_MODEL), model ? MPI_WIN_SEPARATE : MPI_WIN_UNIFIED);
    EQUAL(attribute(MPI_WIN_DISP_UNIT), 8);
    OK(MPI_Win_get_attr(win, MPI_WIN_BASE, &value, &found));
    CHECK(found && value == memory);
    OK(MPI_Win_get_attr(win, MPI_WIN_SIZE, &value, &found));
    CHECK(found && *(MPI_Aint *)value == 24);
    CHECK(MPI_Win_fromint(MPI_Win_toint(win)) == win);

    expect_hint("accumulate_ordering", "rar,waw");
    expect_hint("accumulate_ops", "same_op_no_op");
    expect_hint("no_locks", "true");
    expect_hint("unheard_of", "");
    OK(MPI_Win_set_info(win, hint("accumulate_ordering", "none")));
    expect_hint("accumulate_ordering", "none");
    OK(MPI_Win_set_info(win, hint("mpi_assert_memory_alloc_kinds", "system,cuda")));
    expect_hint("mpi_assert_memory_alloc_kinds", "");
    OK(MPI_Win_set_info(win, hint("mpi_assert_memory_alloc_kinds", "system,mpi:alloc_mem")));
    expect_hint("mpi_assert_memory_alloc_kinds", "system,mpi:alloc_mem");
    OK(MPI_Win_set_info(win, hint("farside_byte_order", "big")));
    expect_hint("farside_byte_order", *(char *)&(int){1} ? "little" : "big");

    OK(MPI_Win_get_name(win, name, &length));
    EQUAL(length, 0);
    OK(MPI_Win_set_name(win, "tiles"));
    OK(MPI_Win_get_name(win, name, &length));
    CHECK(length == 5 && !strcmp(name, "tiles"));
    OK(MPI_Win_get_group(win, &own));
    OK(MPI_Comm_group(MPI_COMM_WORLD, &world));
    OK(MPI_Group_compare(own, world, &likeness));
    EQUAL(likeness, MPI_IDENT);

    OK(MPI_Win_get_errhandler(win, &current));
    CHECK(current == MPI_ERRORS_ARE_FATAL);
    OK(MPI_Win_create_errhandler(on_error, &handler));
    FAILS(MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler), MPI_ERR_ERRHANDLER);
    OK(MPI_Win_set_errhandler(win, handler));
    OK(MPI_Errhandler_free(&handler));
    FAILS(MPI_Win_unlock(0, win), MPI_ERR_RMA_SYNC);
    EQUAL(handled, MPI_ERR_RMA_SYNC);
    OK(MPI_Win_call_errhandler(win, MPI_ERR_OTHER));
    EQUAL(handled, MPI_ERR_OTHER);

    OK(MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, on_delete, &key, &deleted));
    FAILS(MPI_Win_set_attr(win, MPI_WIN_BASE, NULL), MPI_ERR_KEYVAL);
    OK(MPI_Win_set_attr(win, key, (void *)1));
    OK(MPI_Win_delete_attr(win, key));
    OK(MPI_Win_get_attr(win, key, &value, &found));
    CHECK(!found && deleted == 1);
    OK(MPI_Win_set_attr(win, key, (void *)2));
    OK(MPI_Win_free_keyval(&key));
    MPI_Win freed = win;
    OK(MPI_Win_free(&win));
    EQUAL(deleted, 3);
    FAILS_WITH(MPI_Win_sync(freed), MPI_ERR_WIN, "freed");
}

static void a_window_survives_a_fork(void) {
    int status, *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    page[1000] = 42;
    OK(MPI_Win_create(page, 2048, 4, MPI_INFO_NULL, MPI_COMM_WORLD, &win));
    pid_t child = fork();
    if (child == 0) _exit(page[1000] != 42);
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, win));
    page[0] = 3;
    OK(MPI_Win_unlock(rank, win));
    barrier();
    OK(MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win));
    EQUAL(fetch(next, 0), 3);
    OK(MPI_Win_unlock(next, win));
    OK(MPI_Win_free(&win));
}

enum { THREADS = 3, EACH = 20 };

static void *count_at_all(void *unused) {
    for (int i = 0, one = 1, before; i < EACH * size; i++) {
        OK(MPI_Fetch_and_op(&one, &before, MPI_INT, i % size, at(i % size, 0), MPI_SUM, win));
        OK(i % 2 ? MPI_Win_flush(i % size, win) : MPI_Win_flush_all(win));
    }
    return NULL;
}

/* They race to touch each target first. A lock that one took twice would keep the writers out. */
static void threads_share_an_epoch(void) {
    pthread_t threads[THREADS];
    if (style.swapped || style.separate) return;
    open_window(4);
    OK(MPI_Win_lock_all(0, win));
    for (int i = 0; i < THREADS; i++) EQUAL(pthread_create(&threads[i], NULL, count_at_all, NULL), 0);
    for (int i = 0; i < THREADS; i++) EQUAL(pthread_join(threads[i], NULL), 0);
    OK(MPI_Win_unlock_all(win));
    EXPECT(rank, int, THREADS * EACH * size);
    ZERO_ALL(4);
    close_window();
}

int main(void) {
    start_at(MPI_THREAD_MULTIPLE);
    next = (rank + 1) % size;
    in_each_style(the_copies_are_separate);
    many_small_regions_come_and_go("unified");
    if (!is_brief()) many_small_regions_come_and_go("separate");
    a_node_shares_memory(1);
    a_node_shares_memory(0);
    in_each_style(other_flavours_can_be_queried);
    atomics_can_use_the_nic();
    a_window_describes_itself();
    a_window_survives_a_fork();
    in_each_style(threads_share_an_epoch);
    return finish();
}

/* Bad use of a window gets the right class of error, and changes no memory. */

#include "window.h"

enum { INTS = 4 };

static int next, values[] = {1, 2, 3, 4, 5};

static int put(int target, int index, int count) {
    MPI_Aint place = at(0 <= target && target < size ? target : 0, 4 * index);
    return MPI_Put(values, count, MPI_INT, target, place, count, MPI_INT, win);
}

static void calls_need_their_epochs(void) {
    int flag, before;
    MPI_Request request;
    MPI_Group self = group_of(1, &rank);
    FAILS_WITH(put(next, 0, 1), MPI_ERR_RMA_SYNC, "no epoch is open");
    FAILS(MPI_Get(&flag, 1, MPI_INT, next, at(next, 0), 1, MPI_INT, win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Fetch_and_op(values, &before, MPI_INT, next, at(next, 0), MPI_SUM, win),
          MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_unlock(next, win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_unlock_all(win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_flush(next, win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_flush_local(next, win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_flush_all(win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_flush_local_all(win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_complete(win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_wait(win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_test(win, &flag), MPI_ERR_RMA_SYNC);

    OK(MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win));
    FAILS_WITH(MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win), MPI_ERR_RMA_SYNC, "already");
    FAILS_WITH(put(next, 0, 1), MPI_ERR_RMA_SYNC, "has not locked it");
    FAILS(MPI_Win_flush(next, win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_unlock(next, win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_unlock_all(win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_lock_all(0, win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_fence(0, win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_start(self, 0, win), MPI_ERR_RMA_SYNC);
    FAILS_WITH(MPI_Win_free(&win), MPI_ERR_RMA_SYNC, "Unlock it first");
    OK(MPI_Win_unlock(rank, win));
    FAILS(put(rank, 0, 1), MPI_ERR_RMA_SYNC);

    OK(MPI_Win_lock_all(0, win));
    OK(MPI_Get(&flag, 1, MPI_INT, next, at(next, 0), 1, MPI_INT, win));
    FAILS(MPI_Win_lock_all(0, win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_unlock(next, win), MPI_ERR_RMA_SYNC);
    OK(MPI_Win_unlock_all(win));
    FAILS(put(next, 0, 1), MPI_ERR_RMA_SYNC);

    OK(MPI_Win_post(self, 0, win));
    FAILS(MPI_Win_post(self, 0, win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_fence(0, win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_free(&win), MPI_ERR_RMA_SYNC);
    OK(MPI_Win_start(self, 0, win));
    FAILS_WITH(put(next, 0, 1), MPI_ERR_RMA_SYNC, "not in the group");
    FAILS(MPI_Win_start(self, 0, win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win), MPI_ERR_RMA_SYNC);
    OK(MPI_Win_test(win, &flag));
    CHECK(!flag);
    OK(MPI_Win_complete(win));
    OK(MPI_Win_wait(win));

    OK(MPI_Win_fence(0, win));
    OK(MPI_Get(&flag, 1, MPI_INT, next, at(next, 0), 1, MPI_INT, win));
    FAILS_WITH(MPI_Win_lock_all(0, win), MPI_ERR_RMA_SYNC, "Call fence first");
    FAILS(MPI_Win_post(self, 0, win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_free(&win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_flush(next, win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Rput(values, 1, MPI_INT, next, at(next, 0), 1, MPI_INT, win, &request),
          MPI_ERR_RMA_SYNC);
    OK(MPI_Win_fence(MPI_MODE_NOSUCCEED, win));
    FAILS(put(next, 0, 1), MPI_ERR_RMA_SYNC);
    OK(MPI_Win_fence(0, win)); /* with no access after it, this opens nothing */
    OK(MPI_Group_free(&self));
}

static void arguments_are_checked(void) {
    int before;
    double real = 1;
    MPI_Aint place = at(next, 0);
    MPI_Request request;
    MPI_Datatype wide, mixed;
    OK(MPI_Type_vector(2, 1, INTS, MPI_INT, &wide));
    OK(MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 4},
                              (MPI_Datatype[]){MPI_INT, MPI_FLOAT}, &mixed));
    OK(MPI_Type_commit(&mixed));

    FAILS(MPI_Win_lock(0, next, 0, win), MPI_ERR_LOCKTYPE);
    FAILS(MPI_Win_lock(MPI_LOCK_SHARED, size, 0, win), MPI_ERR_RANK);
    FAILS(MPI_Win_lock(MPI_LOCK_SHARED, next, MPI_MODE_NOPUT, win), MPI_ERR_ASSERT);
    FAILS(MPI_Win_fence(MPI_MODE_NOCHECK, win), MPI_ERR_ASSERT);
    FAILS(MPI_Win_start(MPI_GROUP_NULL, 0, win), MPI_ERR_GROUP);
    FAILS(MPI_Win_fence(0, MPI_WIN_NULL), MPI_ERR_WIN);

    OK(MPI_Win_lock_all(0, win));
    FAILS(put(size, 0, 1), MPI_ERR_RANK);
    FAILS(put(MPI_ANY_SOURCE, 0, 1), MPI_ERR_RANK);
    FAILS(put(next, 0, -1), MPI_ERR_COUNT);
    FAILS(put(next, 0, INTS + 1), MPI_ERR_RMA_RANGE);
    FAILS(put(next, INTS, 1), MPI_ERR_RMA_RANGE);
    FAILS(MPI_Put(values, 1, MPI_INT, next, -1, 1, MPI_INT, win), MPI_ERR_DISP);
    FAILS(MPI_Put(values, 1, MPI_INT, next, INTPTR_MAX, 1, MPI_INT, win), MPI_ERR_RMA_RANGE);
    FAILS(MPI_Put(NULL, 1, MPI_INT, next, place, 1, MPI_INT, win), MPI_ERR_BUFFER);
    FAILS_WITH(MPI_Put(values, 2, MPI_INT, next, place, 1, wide, win), MPI_ERR_TYPE, "committed");
    OK(MPI_Type_commit(&wide));
    FAILS(MPI_Put(values, 2, MPI_INT, next, place, 1, wide, win), MPI_ERR_RMA_RANGE);
    FAILS(MPI_Accumulate(values, 2, MPI_INT, next, place, 1, wide, MPI_SUM, win),
          MPI_ERR_RMA_RANGE);
    FAILS(MPI_Put(values, 2, MPI_INT, next, place, 1, MPI_INT, win), MPI_ERR_TYPE);
    FAILS(MPI_Get(&before, 1, MPI_INT, next, place, 2, MPI_INT, win), MPI_ERR_TYPE);
    FAILS(MPI_Accumulate(values, 1, MPI_INT, next, place, 1, MPI_FLOAT, MPI_SUM, win),
          MPI_ERR_TYPE);
    FAILS(MPI_Accumulate(values, 1, mixed, next, place, 1, mixed, MPI_SUM, win), MPI_ERR_TYPE);
    FAILS(MPI_Accumulate(&real, 1, MPI_DOUBLE, next, place, 1, MPI_DOUBLE, MPI_BOR, win),
          MPI_ERR_OP);
    FAILS(MPI_Accumulate(values, 1, MPI_INT, next, place, 1, MPI_INT, MPI_OP_NULL, win),
          MPI_ERR_OP);
    FAILS(MPI_Fetch_and_op(values, &before, wide, next, place, MPI_SUM, win), MPI_ERR_TYPE);
    FAILS(MPI_Compare_and_swap(&real, &real, &real, MPI_DOUBLE, next, place, win), MPI_ERR_TYPE);

    /* These name no memory. */
    OK(put(MPI_PROC_NULL, 0, 1));
    OK(put(next, INTS + 9, 0));
    OK(MPI_Fetch_and_op(values, &before, MPI_INT, MPI_PROC_NULL, 0, MPI_SUM, win));
    OK(MPI_Rget(&before, 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, win, &request));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    OK(MPI_Win_flush(MPI_PROC_NULL, win));
    OK(MPI_Win_unlock_all(win));
    OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, MPI_PROC_NULL, 0, win));
    OK(MPI_Win_unlock(MPI_PROC_NULL, win));
    OK(MPI_Type_free(&wide));
    OK(MPI_Type_free(&mixed));
}

static void suite(void) {
    if (style.separate != style.swapped) return;
    open_window(4 * INTS);
    calls_need_their_epochs();
    arguments_are_checked();
    if (style.flavor != MPI_WIN_FLAVOR_DYNAMIC) {
        FAILS(MPI_Win_attach(win, values, 4), MPI_ERR_RMA_FLAVOR);
        FAILS(MPI_Win_detach(win, values), MPI_ERR_RMA_FLAVOR);
    }
    EXPECT(rank, int, 0, 0, 0, 0);
    close_window();
}

static int create(MPI_Aint bytes, int unit, MPI_Info info) {
    return MPI_Win_create(values, bytes, unit, info, MPI_COMM_WORLD, &win);
}

/* One rank's fault is an error on all, so that none waits for it. */
static void making_fails_together(void) {
    MPI_Info none = MPI_INFO_NULL;
    int is_last = rank == size - 1;
    FAILS(create(-1, 1, none), MPI_ERR_SIZE);
    FAILS(create(4, 0, none), MPI_ERR_DISP);
    FAILS(MPI_Win_create(NULL, 4, 1, none, MPI_COMM_WORLD, &win), MPI_ERR_BASE);
    FAILS_WITH(create(4, 1, hint("farside_memory_model", "both")), MPI_ERR_INFO_VALUE, "separate");
    FAILS(create(4, 1, hint("accumulate_ordering", "rar,wow")), MPI_ERR_INFO_VALUE);
    FAILS_WITH(create(4, 1, hint("farside_atomics", is_last ? "nic" : "cpu")), MPI_ERR_NOT_SAME,
               "atomics");
    FAILS_WITH(MPI_Win_allocate(is_last ? 1LL << 50 : 8, 1, none, MPI_COMM_WORLD, &base, &win),
               MPI_ERR_NO_MEM, "1125899906842624 bytes: this node has");
    FAILS_WITH(MPI_Win_allocate(is_last ? 1LL << 50 : 8, 1,
                                hint("mpi_minimum_memory_alignment", "1048576"),
                                MPI_COMM_WORLD, &base, &win),
               MPI_ERR_NO_MEM, "has no window");
    FAILS(MPI_Win_allocate_shared(1LL << 50, 1, none, MPI_COMM_WORLD, &base, &win),
          are_on_one_node() ? MPI_ERR_NO_MEM : MPI_ERR_RMA_SHARED);
}

static void groups_lie_inside_the_window(void) {
    MPI_Group other = group_of(1, &next);
    OK(MPI_Win_create(values, 4, 1, MPI_INFO_NULL, MPI_COMM_SELF, &win));
    OK(MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN));
    FAILS(MPI_Win_post(other, 0, win), MPI_ERR_GROUP);
    FAILS(MPI_Win_start(other, 0, win), MPI_ERR_GROUP);
    OK(MPI_Win_free(&win));
    OK(MPI_Group_free(&other));
}

int main(void) {
    start();
    next = (rank + 1) % size;
    in_each_style(suite);
    making_fails_together();
    groups_lie_inside_the_window();
    return finish();
}

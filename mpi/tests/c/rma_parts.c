/* Accesses that fill only a part of a datatype, or that cover several regions of a dynamic window. */

#include "window.h"

static int next;
static MPI_Datatype every_other;

static void complete(MPI_Request *request) { OK(MPI_Wait(request, MPI_STATUS_IGNORE)); }

/* Each call moves three ints, where one side's datatype has room for four. */
static void sources_may_end_inside_an_instance(void) {
    int values[] = {1, 2, 3}, zeros[8] = {0};
    MPI_Request request;
    open_window(8 * sizeof(int));
    SET_ALL(zeros);
    MPI_Aint place = at(next, 0);
    OK(MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win));
    OK(MPI_Put(values, 3, MPI_INT, next, place, 1, every_other, win));
    OK(MPI_Win_flush(next, win));
    OK(MPI_Rput(values, 3, MPI_INT, next, place, 1, every_other, win, &request));
    complete(&request);
    OK(MPI_Win_flush(next, win));
    OK(MPI_Accumulate(values, 3, MPI_INT, next, place, 1, every_other, MPI_SUM, win));
    OK(MPI_Raccumulate(values, 3, MPI_INT, next, place, 1, every_other, MPI_SUM, win, &request));
    complete(&request);

    /* The result gets all of the target, though the operand changes only a part. */
    int fetched[] = {-1, -1, -1, -1, -1};
    OK(MPI_Rget_accumulate(values, 3, MPI_INT, fetched, 5, MPI_INT, next, place, 1, every_other,
                           MPI_SUM, win, &request));
    complete(&request);
    CHECK(!memcmp(fetched, (int[]){3, 6, 9, 0, -1}, sizeof fetched));
    FAILS(MPI_Get_accumulate(values, 3, MPI_INT, fetched, 2, MPI_INT, next, place, 1, every_other,
                             MPI_SUM, win),
          MPI_ERR_TYPE);
    OK(MPI_Win_flush(next, win));

    for (int way = 0; way < 3; way++) {
        int spread[] = {-1, -1, -1, -1, -1, -1, -1};
        if (way == 0) OK(MPI_Get(spread, 1, every_other, next, place, 3, MPI_INT, win));
        if (way == 1) OK(MPI_Rget(spread, 1, every_other, next, place, 3, MPI_INT, win, &request));
        if (way == 2)
            OK(MPI_Get_accumulate(NULL, 0, MPI_INT, spread, 1, every_other, next, place, 3, MPI_INT,
                                  MPI_NO_OP, win));
        if (way == 1) complete(&request);
        else OK(MPI_Win_flush(next, win));
        CHECK(!memcmp(spread, (int[]){4, -1, 0, -1, 8, -1, -1}, sizeof spread));
    }

    /* Only the bytes that are touched must lie in the window, and they must be whole values. */
    OK(MPI_Put(values, 2, MPI_INT, next, at(next, 20), 1, every_other, win));
    FAILS(MPI_Put(values, 3, MPI_INT, next, at(next, 20), 1, every_other, win), MPI_ERR_RMA_RANGE);
    FAILS_WITH(MPI_Put(values, 6, MPI_BYTE, next, place, 1, every_other, win), MPI_ERR_TYPE,
               "inside a value");
    OK(MPI_Win_unlock(next, win));
    EXPECT(rank, int, 4, 0, 8, 0, 12, 1, 0, 2);
    close_window();
}

/* The regions are ints 0 to 1, 2 to 3, and 6 to 7. */
static void an_access_may_cover_several_regions(void) {
    static int cells[8];
    int values[] = {1, 2, 3, 4}, fetched[4];
    MPI_Aint start;
    MPI_Datatype scattered;
    MPI_Request request;
    memset(cells, 0, sizeof cells);
    OK(MPI_Win_create_dynamic(style_hints(), MPI_COMM_WORLD, &win));
    OK(MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN));
    for (int i = 0; i < 8; i += 2)
        if (i != 4) OK(MPI_Win_attach(win, cells + i, 2 * sizeof(int)));
    OK(MPI_Get_address(cells, &start));
    OK(MPI_Allgather(&start, 1, MPI_AINT, starts, 1, MPI_AINT, MPI_COMM_WORLD));
    MPI_Aint place = starts[next], addresses[] = {place + 28, place, place + 24, place + 12};
    OK(MPI_Type_create_hindexed_block(4, 1, addresses, MPI_INT, &scattered));
    OK(MPI_Type_commit(&scattered));

    OK(MPI_Win_lock_all(0, win));
    OK(MPI_Put(values, 4, MPI_INT, next, 0, 1, scattered, win));
    OK(MPI_Win_flush(next, win));
    OK(MPI_Accumulate(values, 4, MPI_INT, next, place, 4, MPI_INT, MPI_SUM, win));
    OK(MPI_Rget_accumulate(values, 3, MPI_INT, fetched, 4, MPI_INT, next, 0, 1, scattered, MPI_SUM,
                           win, &request));
    complete(&request);
    CHECK(!memcmp(fetched, (int[]){1, 3, 3, 8}, sizeof fetched));

    /* A block that is not attached, or a value in two regions, refuses all of the access. */
    FAILS(MPI_Put(values, 4, MPI_INT, next, place, 1, every_other, win), MPI_ERR_RMA_RANGE);
    FAILS_WITH(MPI_Put(values, 2, MPI_INT, next, place + 2, 2, MPI_INT, win), MPI_ERR_RMA_RANGE,
               "one region");
    OK(MPI_Win_flush(next, win));
    OK(MPI_Get(fetched, 4, MPI_INT, next, 0, 1, scattered, win));
    OK(MPI_Win_unlock_all(win));
    CHECK(!memcmp(fetched, (int[]){2, 5, 6, 8}, sizeof fetched));

    OK(MPI_Type_free(&scattered));
    OK(MPI_Win_free(&win));
    base = (char *)cells;
    for (int i = 0; i < 8; i++) EQUAL(load(i), ((int[]){5, 2, 3, 8, 0, 0, 6, 2})[i]);
}

static void checks(void) {
    sources_may_end_inside_an_instance();
    if (style.flavor == MPI_WIN_FLAVOR_DYNAMIC) an_access_may_cover_several_regions();
}

int main(void) {
    start();
    next = (rank + 1) % size;
    OK(MPI_Type_vector(4, 1, 2, MPI_INT, &every_other));
    OK(MPI_Type_commit(&every_other));
    in_each_style(checks);
    OK(MPI_Type_free(&every_other));
    return finish();
}

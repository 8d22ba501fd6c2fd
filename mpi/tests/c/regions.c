/* One-sided access with no window. Each rank works on the next one's memory. */

#include "check.h"
#include <mpix.h>
#include <stddef.h>

/* What each rank exposes. */
struct shelf {
    int64_t count, lock, guarded, arrived;
    double matrix[4][4];
    int ints[8];
};

#define AT(field) ((MPI_Aint)offsetof(struct shelf, field))

static MPIX_Key keys[8];

/* Exposes memory on every rank, and attaches that of `owner`. */
static MPIX_Remote share(void *base, MPI_Aint len, int flags, MPIX_Region *region, int owner) {
    MPIX_Key key;
    MPIX_Remote remote;
    OK(MPIX_Region_expose(base, len, flags, region));
    OK(MPIX_Region_key(*region, &key));
    OK(MPI_Allgather(&key, sizeof key, MPI_BYTE, keys, sizeof key, MPI_BYTE, MPI_COMM_WORLD));
    OK(MPIX_Remote_attach(&keys[owner], &remote));
    return remote;
}

static void sync_all(void) {
    OK(MPIX_Flush_all());
    OK(MPI_Barrier(MPI_COMM_WORLD));
}

static void withdraw(MPIX_Region *region, MPIX_Remote *remote) {
    OK(MPIX_Remote_detach(remote));
    OK(MPI_Barrier(MPI_COMM_WORLD));
    OK(MPIX_Region_revoke(region));
    CHECK(*region == MPIX_REGION_NULL && *remote == MPIX_REMOTE_NULL);
}

static void transfers(struct shelf *mine, MPIX_Region region, MPIX_Remote next) {
    double tile[2][3] = {{1, 2, -1}, {3, 4, -1}}, back[2][3] = {{0}};
    MPI_Aint row = sizeof mine->matrix[0], offsets[] = {AT(ints[7]), AT(ints[0]), AT(ints[2])};
    int three[] = {7, 8, 9}, found[3];
    int64_t seen;
    MPI_Request request;

    OK(MPIX_Remote_put_strided(tile, sizeof tile[0], 2, 2, MPI_DOUBLE, AT(matrix[1][1]), row, next,
                               MPIX_BY_FLUSH));
    OK(MPIX_Remote_scatter(three, 3, MPI_INT, offsets, next, &request));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    OK(MPIX_Remote_put_notify(&rank, 1, MPI_INT, AT(ints[4]), 1, MPI_INT, next, AT(arrived), next,
                              MPIX_BLOCKING));
    OK(MPIX_Region_wait(region, AT(arrived), MPIX_CMP_GE, 1, &seen));
    EQUAL(seen, 1);
    int ints[] = {8, 0, 9, 0, (rank + size - 1) % size, 0, 0, 7};
    double matrix[4][4] = {{0}, {0, 1, 2}, {0, 3, 4}};
    CHECK(!memcmp(mine->ints, ints, sizeof ints) && !memcmp(mine->matrix, matrix, sizeof matrix));
    sync_all();

    OK(MPIX_Remote_get_strided(back, sizeof back[0], 2, 2, MPI_DOUBLE, AT(matrix[1][1]), row, next,
                               MPIX_BY_FLUSH));
    OK(MPIX_Remote_gather(found, 3, MPI_INT, offsets, next, MPIX_BY_FLUSH));
    OK(MPIX_Remote_flush_local(next));
    CHECK(back[0][1] == 2 && back[0][2] == 0 && back[1][0] == 3 && !memcmp(found, three, 12));
    sync_all();
}

static void accumulates(struct shelf *mine, MPIX_Remote next) {
    double terms[] = {1, 2, 3, 4}, half = 0.5, before[4];
    MPI_Datatype column;
    MPI_Request request;
    OK(MPI_Type_vector(4, 1, 4, MPI_DOUBLE, &column));
    OK(MPI_Type_commit(&column));
    MPI_Aint at = AT(matrix[0][3]);

    OK(MPIX_Remote_accumulate(terms, 4, MPI_DOUBLE, at, 1, column, MPI_SUM, next, MPIX_BY_FLUSH));
    OK(MPIX_Remote_add_scaled(&half, terms, 4, MPI_DOUBLE, at, 1, column, next, MPIX_BY_FLUSH));
    OK(MPIX_Remote_get_accumulate(NULL, 0, MPI_DATATYPE_NULL, before, 4, MPI_DOUBLE, at, 1, column,
                                  MPI_NO_OP, next, &request));
    for (int done = 0; !done;) OK(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
    CHECK(before[0] == 1.5 && before[3] == 6);

    /* With remote completion, the barrier needs no flush. */
    OK(MPIX_Remote_set_guarantees(next, MPIX_ATOMIC_WHOLE | MPIX_ORDER_NONE | MPIX_COMPLETE_REMOTE));
    OK(MPIX_Remote_accumulate(terms, 4, MPI_DOUBLE, at, 1, column, MPI_PROD, next, &request));
    OK(MPI_Type_free(&column));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    OK(MPIX_Remote_set_guarantees(next, 0));
    OK(MPI_Barrier(MPI_COMM_WORLD));
    CHECK(mine->matrix[1][3] == 6 && mine->matrix[3][3] == 24 && mine->matrix[3][2] == 0);
    sync_all();
}

/* All ranks count in rank 0's memory: by atomics, and by gets and puts under a lock. */
static void contend(struct shelf *mine) {
    MPIX_Remote first;
    MPI_Group everyone;
    int64_t one = 1, value, seen;
    OK(MPIX_Remote_attach(&keys[0], &first));
    for (int round = 0; round < 5; round++) {
        OK(MPIX_Remote_fetch_and_op(&one, &seen, MPI_INT64_T, AT(count), MPI_SUM, first,
                                    MPIX_BLOCKING));
        do {
            int64_t expected = value = seen, next = seen + 10;
            OK(MPIX_Remote_compare_and_swap(&next, &expected, &seen, MPI_INT64_T, AT(count), first,
                                            MPIX_BLOCKING));
        } while (seen != value);

        OK(MPIX_Remote_lock(MPI_LOCK_EXCLUSIVE, AT(lock), first));
        OK(MPIX_Remote_get(&value, 1, MPI_INT64_T, AT(guarded), 1, MPI_INT64_T, first,
                           MPIX_BLOCKING));
        value++;
        OK(MPIX_Remote_put(&value, 1, MPI_INT64_T, AT(guarded), 1, MPI_INT64_T, first,
                           MPIX_BY_FLUSH));
        FAILS(MPIX_Remote_unlock(MPI_LOCK_SHARED, AT(lock), first), MPI_ERR_RMA_SYNC);
        FAILS(MPIX_Remote_detach(&first), MPI_ERR_RMA_SYNC);
        OK(MPIX_Remote_unlock(MPI_LOCK_EXCLUSIVE, AT(lock), first));
    }
    FAILS(MPIX_Remote_unlock(MPI_LOCK_EXCLUSIVE, AT(lock), first), MPI_ERR_RMA_SYNC);
    OK(MPIX_Remote_accumulate(&one, 1, MPI_INT64_T, AT(count), 1, MPI_INT64_T, MPI_SUM, first,
                              MPIX_BY_FLUSH));
    OK(MPI_Comm_group(MPI_COMM_WORLD, &everyone));
    OK(MPIX_Flush_group(everyone));
    OK(MPI_Group_free(&everyone));
    OK(MPI_Barrier(MPI_COMM_WORLD));
    if (rank == 0) CHECK(mine->count == 56 * size && mine->guarded == 5 * size && mine->lock == 0);
    OK(MPIX_Remote_detach(&first));
}

static void refusals(struct shelf *mine, MPIX_Region region, MPIX_Remote next) {
    struct shelf before = *mine;
    MPIX_Remote other;
    MPIX_Region none;
    MPIX_Key corrupt = keys[0];
    int two[] = {1, 2};
    MPI_Aint offsets[] = {0, sizeof *mine};
    MPI_Request *now = MPIX_BLOCKING;
    sync_all();

    FAILS(MPIX_Remote_put(two, 2, MPI_INT, AT(ints[7]), 2, MPI_INT, next, now), MPI_ERR_RMA_RANGE);
    FAILS(MPIX_Remote_scatter(two, 2, MPI_INT, offsets, next, now), MPI_ERR_RMA_RANGE);
    FAILS(MPIX_Remote_put(two, 1, MPI_INT, -4, 1, MPI_INT, next, now), MPI_ERR_DISP);
    FAILS(MPIX_Remote_put(two, 2, MPI_INT, 0, 1, MPI_INT, next, now), MPI_ERR_TYPE);
    FAILS(MPIX_Remote_put(two, 1, MPI_INT, 0, 1, MPI_FLOAT, next, now), MPI_ERR_TYPE);
    FAILS(MPIX_Remote_put(NULL, 1, MPI_INT, 0, 1, MPI_INT, next, now), MPI_ERR_BUFFER);
    FAILS(MPIX_Remote_put(two, 1, MPI_INT, 0, 1, MPI_INT, next, NULL), MPI_ERR_ARG);
    FAILS_WITH(MPIX_Remote_flush(MPIX_REMOTE_NULL), MPI_ERR_ARG, "MPIX_REMOTE_NULL");
    FAILS(MPIX_Remote_accumulate(two, 1, MPI_FLOAT, 0, 1, MPI_FLOAT, MPI_BOR, next, now),
          MPI_ERR_OP);
    FAILS(MPIX_Remote_add_scaled(NULL, two, 1, MPI_INT, 0, 1, MPI_INT, next, now), MPI_ERR_ARG);
    FAILS(MPIX_Remote_set_guarantees(next, MPIX_ATOMIC_NONE | MPIX_ATOMIC_WHOLE), MPI_ERR_ARG);
    FAILS(MPIX_Remote_lock(77, AT(lock), next), MPI_ERR_LOCKTYPE);
    FAILS(MPIX_Region_wait(region, 4, MPIX_CMP_EQ, 0, NULL), MPI_ERR_ARG);
    FAILS(MPIX_Region_wait(region, 0, 0, 0, NULL), MPI_ERR_ARG);
    FAILS(MPIX_Region_expose(two, 8, MPIX_ORDER_NONE, &none), MPI_ERR_ARG);
    FAILS(MPIX_Region_expose(NULL, 8, MPIX_ACCESS_WRITE, &none), MPI_ERR_BUFFER);
    corrupt.bytes[31] ^= 1;
    FAILS(MPIX_Remote_attach(&corrupt, &other), MPI_ERR_RMA_ATTACH);
    sync_all();
    CHECK(!memcmp(&before, mine, sizeof before));
}

static void rights_and_revocation(int owner) {
    int value = 5, found, who;
    MPI_Aint len;
    MPIX_Region region;
    MPIX_Remote remote = share(&value, sizeof value, MPIX_ACCESS_READ, &region, owner);
    OK(MPIX_Remote_query(remote, &who, &len));
    CHECK(who == owner && len == sizeof value);
    FAILS(MPIX_Remote_put(&rank, 1, MPI_INT, 0, 1, MPI_INT, remote, MPIX_BLOCKING), MPI_ERR_ACCESS);
    OK(MPIX_Remote_get(&found, 1, MPI_INT, 0, 1, MPI_INT, remote, MPIX_BLOCKING));
    EQUAL(found, 5);
    sync_all();
    OK(MPIX_Region_revoke(&region));
    sync_all();
    FAILS_WITH(MPIX_Remote_get(&found, 1, MPI_INT, 0, 1, MPI_INT, remote, MPIX_BLOCKING),
               MPI_ERR_RMA_ATTACH, "revoked");
    OK(MPIX_Remote_detach(&remote));
}

static void big_endian(int access, int owner) {
    _Alignas(8) unsigned char bytes[16] = {[7] = 0xff};
    unsigned char expected[16] = {[6] = 1, [8] = 1, 2, 3, 4, 5, 6, 'a', 'b'};
    struct { int32_t wide; int16_t narrow; char text[2]; } record = {0x01020304, 0x0506, "ab"};
    int64_t one = 1, before;
    MPI_Datatype fields, types[] = {MPI_INT32_T, MPI_INT16_T, MPI_CHAR};
    OK(MPI_Type_create_struct(3, (int[]){1, 1, 2}, (MPI_Aint[]){0, 4, 6}, types, &fields));
    OK(MPI_Type_commit(&fields));
    MPIX_Region region;
    MPIX_Remote remote = share(bytes, sizeof bytes, access | MPIX_BIG_ENDIAN, &region, owner);
    OK(MPIX_Remote_put(&record, 1, fields, 8, 1, fields, remote, MPIX_BY_FLUSH));
    OK(MPIX_Remote_flush(remote));
    OK(MPIX_Remote_fetch_and_op(&one, &before, MPI_INT64_T, 0, MPI_SUM, remote, MPIX_BLOCKING));
    EQUAL(before, 255);
    OK(MPIX_Region_wait(region, 0, MPIX_CMP_EQ, 256, NULL));
    withdraw(&region, &remote);
    CHECK(!memcmp(bytes, expected, sizeof bytes));
    OK(MPI_Type_free(&fields));
}

static void separate_copies(int owner) {
    char private[] = "----", public[5] = "";
    MPIX_Region region;
    MPIX_Remote next = share(private, 4, MPIX_ACCESS_WRITE | MPIX_SEPARATE, &region, owner);
    memcpy(private, "ab", 2);
    OK(MPIX_Remote_put("yz", 2, MPI_CHAR, 2, 2, MPI_CHAR, next, MPIX_BY_FLUSH));
    sync_all();
    CHECK(!strcmp(private, "ab--"));
    OK(MPIX_Region_publish(region, 1, 3));
    OK(MPIX_Region_refresh(region, 0, 3));
    FAILS(MPIX_Region_refresh(region, 3, 2), MPI_ERR_RMA_RANGE);
    sync_all();
    OK(MPIX_Remote_get(public, 4, MPI_CHAR, 0, 4, MPI_CHAR, next, MPIX_BLOCKING));
    CHECK(!strcmp(private, "aby-") && !strcmp(public, "-byz"));
    withdraw(&region, &next);
    CHECK(!strcmp(private, "abyz"));
}

int main(void) {
    start();
    struct shelf on_stack, *shelves[2] = {&on_stack};
    OK(MPI_Alloc_mem(sizeof on_stack, MPI_INFO_NULL, &shelves[1]));
    int owner = (rank + 1) % size;
    for (int kind = 0; kind < 2; kind++) {
        struct shelf *mine = memset(shelves[kind], 0, sizeof *mine);
        MPIX_Region region;
        MPIX_Remote next = share(mine, sizeof *mine, MPIX_ACCESS_WRITE, &region, owner);
        transfers(mine, region, next);
        accumulates(mine, next);
        contend(mine);
        refusals(mine, region, next);
        withdraw(&region, &next);
    }
    OK(MPI_Free_mem(shelves[1]));
    rights_and_revocation(owner);
    big_endian(MPIX_ACCESS_WRITE, owner);
    big_endian(MPIX_ACCESS_WORDS, owner);
    separate_copies(owner);
    return finish();
}

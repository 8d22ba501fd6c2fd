/* Bad use gets an error that says why, and changes nothing. */

#include "check.h"

#define I32 FARSIDE_INT32
#define NOW FARSIDE_BLOCKING

static void handles_and_types(void) {
    farside_team team, copy;
    farside_type type = I32;
    farside_plan none = NULL;
    FAILS(farside_start(NULL), ARGUMENT, "farside_start: `plan` is null");
    FAILS(farside_start((farside_plan)world), ARGUMENT, "no farside_plan");
    FAILS(farside_plan_free(NULL), ARGUMENT, "`plan` is a null pointer");
    OK(farside_plan_free(&none));
    FAILS(farside_type_free(&type), ARGUMENT, "predefined");

    FAILS(farside_team_create(world, 1, &left, &team), ARGUMENT, "Only members");
    FAILS(farside_team_create(world, 2, (int[]){rank, rank}, &team), ARGUMENT, "twice");
    FAILS(farside_team_create(world, 2, (int[]){rank, SIZE}, &team), ARGUMENT, "4");
    FAILS(farside_team_create(world, 2, (int[]){rank, -1}, &team), ARGUMENT, "negative");
    FAILS(farside_team_create(world, 1, NULL, &team), ARGUMENT, "`ranks`");
    FAILS(farside_team_gather(world, 1, NULL, NULL, &team), ARGUMENT, "`allgather`");
    FAILS(farside_team_free(&world), ARGUMENT, "farside_finalize");
    OK(farside_team_create(world, 1, &rank, &team));
    FAILS(farside_team_mpi(team, MPI_COMM_WORLD, &copy), ARGUMENT, "1 to 1 ranks, not 4");
    FAILS(farside_finalize(&team), ARGUMENT, "farside_team_free");
    copy = team;
    OK(farside_team_free(&team));
    FAILS(farside_team_free(&copy), ARGUMENT, "has been freed");

    int64_t two = 2, three = 3;
    FAILS(farside_type_subarray(1, &three, &two, &two, FARSIDE_ROW_MAJOR, I32, &type), ARGUMENT, "dimension");
    FAILS(farside_type_subarray(1, &three, &two, &two, 0, I32, &type), ARGUMENT, "`order`");
    FAILS(farside_type_strided(INT64_MAX, 2, 4, I32, &type), ARGUMENT, "");
    FAILS(farside_type_struct(INT64_MAX, &two, &two, &type, 8, &type), ARGUMENT, "cannot have");
    CHECK(type == I32);
}

/* Whichever rank is at fault, all return. */
static void plans(void) {
    int32_t data[4] = {0};
    farside_plan plan = NULL;
    FAILS(farside_plan_allreduce(world, MPI_IN_PLACE, data, 1, I32, FARSIDE_SUM, &plan), ARGUMENT, "MPI_IN_PLACE");
    FAILS(farside_plan_allreduce(world, data, data + 1, 2, I32, FARSIDE_SUM, &plan), ARGUMENT, "overlaps");
    FAILS(farside_plan_allreduce(world, data, data, 1, I32, FARSIDE_REPLACE, &plan), ARGUMENT, "atomics");
    FAILS(farside_plan_allreduce(world, data, data, 1, FARSIDE_FLOAT, FARSIDE_XOR, &plan), ARGUMENT, "f32");
    FAILS(farside_plan_allreduce(world, data, data, INT64_MAX, I32, FARSIDE_SUM, &plan), ARGUMENT, "any memory");
    FAILS(farside_plan_allreduce(world, data, data, 1, I32, FARSIDE_SUM, NULL), ARGUMENT, "`plan`");
    FAILS(farside_plan_allreduce(world, data, data, 1 + rank, I32, FARSIDE_SUM, &plan), MISMATCH, "the count");
    FAILS(farside_plan_allreduce(world, data, data, rank > 0, I32, FARSIDE_SUM, &plan), MISMATCH, "the count");

    int code = farside_plan_allreduce(world, data, data, rank == 2 ? -1 : 1, I32, FARSIDE_SUM, &plan);
    if (rank == 2) FAILS(code, ARGUMENT, "`count` has the value -1");
    else FAILS(code, MISMATCH, "1 of the 4 ranks could not plan");
    code = rank ? farside_plan_exchange(world, 0, NULL, 0, NULL, &plan)
                : farside_plan_allreduce(world, data, data, 1, I32, FARSIDE_SUM, &plan);
    FAILS(code, MISMATCH, "different kinds");

    farside_edge send = {right, 0, {data, 1, I32}}, recvs[2] = {{left, 0, {data + 1, 2, I32}}};
    FAILS(farside_plan_exchange(world, rank == 1, &send, 0, NULL, &plan), MISMATCH, "only one end");
    recvs[0].block.count = 1 + (rank == 1);
    FAILS(farside_plan_exchange(world, 1, &send, 1, recvs, &plan), MISMATCH, rank < 2 ? "8" : "could not plan");
    recvs[0].block.count = 2;
    recvs[0].tag = 1;
    FAILS(farside_plan_exchange(world, 1, &send, 1, recvs, &plan), MISMATCH, "only one end");
    recvs[1] = (farside_edge){right, 0, {data + 2, 1, I32}};
    FAILS(farside_plan_exchange(world, 1, &send, 2, recvs, &plan), ARGUMENT, "overlaps");
    recvs[1].block.data = NULL;
    FAILS(farside_plan_exchange(world, 1, &send, 2, recvs, &plan), ARGUMENT, "in `recvs[1]`, `data` is a null");
    send.rank = SIZE;
    FAILS(farside_plan_exchange(world, 1, &send, 0, NULL, &plan), ARGUMENT, "no neighbour 4");
    FAILS(farside_plan_alltoallv(world, NULL, NULL, &plan), ARGUMENT, "`sends`");
    farside_block blocks[SIZE] = {{data, rank == 3, I32}}, empty[SIZE] = {0};
    FAILS(farside_plan_alltoallv(world, blocks, empty, &plan), MISMATCH, "different sizes");
    CHECK(!plan);
}

static void accesses(void) {
    int32_t *own, values[4] = {1, 1, 1, 1};
    farside_region region;
    farside_plan plan;
    farside_key key;
    FAILS(farside_alloc(world, -1, (void **)&own), ARGUMENT, "negative");
    FAILS(farside_alloc(world, INT64_MAX, (void **)&own), RESOURCE, "");
    FAILS(farside_free(values), ARGUMENT, "not from farside_alloc");
    OK(farside_alloc(world, 32, (void **)&own));
    OK(farside_plan_allreduce(world, values, own + 1, 1, I32, FARSIDE_SUM, &plan));
    FAILS(farside_free(own), PHASE, "a region or plan uses");
    OK(farside_plan_free(&plan));

    FAILS(farside_expose(world, NULL, 8, 0, &region), ARGUMENT, "`base`");
    FAILS(farside_expose(world, own, 8, FARSIDE_ORDER_NONE, &region), ARGUMENT, "`flags`");
    OK(farside_expose(world, own + 4, 16, FARSIDE_ACCESS_WRITE, &region));
    FAILS(farside_free(own), PHASE, "a region or plan uses");
    farside_remote remote = attach_right(region);
    FAILS(farside_put(remote, 4, I32, values, 4, I32, NOW), RANGE, "16");
    FAILS(farside_put(remote, INT64_MAX, I32, values, 1, I32, NOW), RANGE, "");
    FAILS(farside_put(remote, -4, I32, values, 1, I32, NOW), ARGUMENT, "`offset`");
    FAILS(farside_put(remote, 0, I32, NULL, 1, I32, NOW), ARGUMENT, "`source`");
    FAILS(farside_put(remote, 0, I32, values, 1, I32, NULL), ARGUMENT, "FARSIDE_BLOCKING");
    FAILS(farside_put(remote, 0, FARSIDE_FLOAT, values, 1, I32, NOW), MISMATCH, "i32");
    FAILS(farside_put(remote, 0, I32, values, 3, FARSIDE_BYTE, NOW), MISMATCH, "no whole number");
    FAILS(farside_put_scatter(remote, (int64_t[]){0, 16}, values, 2, I32, NOW), RANGE, "");
    FAILS(farside_put_strided(remote, 0, -4, values, 4, 1, 2, I32, NOW), RANGE, "");
    FAILS(farside_put_notify(remote, 0, I32, values, 1, I32, remote, 16, NOW), RANGE, "");
    FAILS(farside_accumulate(remote, 0, I32, values, 4, FARSIDE_BYTE, FARSIDE_SUM, NOW), MISMATCH, "one type");
    FAILS(farside_accumulate(remote, 0, I32, values, 1, I32, 0, NOW), ARGUMENT, "`op` is 0");
    FAILS(farside_add_scaled(remote, 0, I32, values, 1, I32, NULL, NOW), ARGUMENT, "`factor`");
    FAILS(farside_compare_and_swap(remote, 0, values, NULL, values, I32, NOW), ARGUMENT, "`expected`");
    FAILS(farside_set_guarantees(remote, FARSIDE_ATOMIC_NONE | FARSIDE_ATOMIC_WHOLE), ARGUMENT, "`flags`");
    FAILS(farside_lock(remote, 0, 0), ARGUMENT, "`kind`");
    FAILS(farside_wait_until(region, 0, 0, 0, NULL), ARGUMENT, "`comparison`");
    OK(farside_put(remote, 0, I32, NULL, 0, I32, NOW));
    OK(farside_flush(remote));
    barrier();
    HOLDS(int32_t, own, 0, 0, 0, 0, 0, 0, 0, 0);

    OK(farside_region_key(region, &key));
    OK(farside_revoke(&region));
    barrier();
    FAILS(farside_put(remote, 0, I32, values, 1, I32, NOW), KEY, "revoked");
    OK(farside_detach(&remote));
    FAILS(farside_attach(world, &key, &remote), KEY, "");
    OK(farside_expose(world, own, 8, FARSIDE_ACCESS_READ, &region));
    remote = attach_right(region);
    FAILS(farside_put(remote, 0, I32, values, 1, I32, NOW), ACCESS, "");
    OK(farside_detach(&remote));
    barrier();
    OK(farside_revoke(&region));
    OK(farside_free(own));
    FAILS(farside_free(own), ARGUMENT, "was freed");
}

void test_refusals(void) {
    handles_and_types();
    plans();
    accesses();
}

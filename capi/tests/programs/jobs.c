/* Further jobs in the same processes, and how they end. */

#include "check.h"

static int broken(const void *mine, void *all, int64_t size, void *context) {
    (void)mine, (void)all, (void)size;
    return *(int *)context;
}

/* Nothing crosses between jobs, and handles that outlive theirs can still be ended. */
static void apart(void) {
    int64_t *word;
    farside_team other, part;
    farside_region region;
    farside_remote remote;
    farside_request request;
    farside_plan plan;
    farside_key key;
    OK(farside_init_mpi(MPI_COMM_SELF, &other));
    OK(farside_team_create(other, 1, (int[]){0}, &part));
    OK(farside_alloc(other, 8, (void **)&word));
    OK(farside_expose(other, word, 8, 0, &region));
    OK(farside_region_key(region, &key));
    FAILS(farside_attach(world, &key, &remote), KEY, "another job");
    OK(farside_attach(other, &key, &remote));
    OK(farside_request_create(world, &request));
    FAILS(farside_get(remote, 0, FARSIDE_BYTE, &key, 8, FARSIDE_BYTE, request), ARGUMENT, "different jobs");
    OK(farside_request_free(&request));
    OK(farside_request_create(other, &request));
    OK(farside_put(remote, 0, FARSIDE_INT64, &(int64_t){9}, 1, FARSIDE_INT64, request));
    OK(farside_plan_allreduce(part, word, word, 1, FARSIDE_INT64, FARSIDE_SUM, &plan));
    OK(farside_lock(remote, 0, FARSIDE_SHARED));

    OK(farside_finalize(&other));
    CHECK(!other && *word == 10);
    FAILS(farside_start(plan), ENDED, "the job has ended");
    FAILS(farside_get(remote, 0, FARSIDE_BYTE, &key, 8, FARSIDE_BYTE, request), ENDED, "");
    FAILS(farside_expose(part, word, 8, 0, &region), ENDED, "");
    OK(farside_plan_free(&plan));
    OK(farside_request_free(&request));
    OK(farside_detach(&remote));
    OK(farside_revoke(&region));
    OK(farside_team_free(&part));
    OK(farside_free(word));
}

/* Rank 0 frees a plan that the others run. They get an error, and can then free theirs. */
static void deserted(void) {
    int32_t value = 1;
    farside_team other;
    farside_plan plan;
    OK(farside_init_mpi(MPI_COMM_WORLD, &other));
    OK(farside_plan_allreduce(other, &value, &value, 1, FARSIDE_INT32, FARSIDE_SUM, &plan));
    barrier();
    if (rank > 0) {
        int code = farside_start(plan);
        code = code ? code : farside_wait(plan);
        CHECK(code == FARSIDE_ERR_PEER_LEFT || code == FARSIDE_ERR_PEER_FAILED);
    }
    OK(farside_plan_free(&plan));
    CHECK(farside_finalize(&other) != FARSIDE_OK && !other);
}

void test_jobs(void) {
    farside_team other = NULL;
    FAILS(farside_init(0, 2, broken, &(int){17}, &other), ALLGATHER, "it returned 17");
    FAILS(farside_init(0, 2, broken, &(int){0}, &other), MISMATCH, "order of ranks");
    FAILS(farside_init(2, 2, broken, NULL, &other), ARGUMENT, "rank 2 of 2");
    CHECK(!other);
    apart();
    deserted();
}

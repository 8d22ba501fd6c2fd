/* Living with the other MPI: its blocking calls, and its communicators. */

#include "check.h"

/* Rank 0 starts, and blocks in MPI until the others have finished. They start only after it has left
 * farside, and the blocks are too long to have gone ahead, so its agent must move them. */
static void completes_while_a_rank_blocks_in_mpi(void) {
    enum { COUNT = 300000 };
    static int32_t sent[COUNT], got[COUNT], total[COUNT];
    for (int i = 0; i < COUNT; i++) sent[i] = i + rank;
    farside_edge send = {right, 0, {sent, COUNT, FARSIDE_INT32}};
    farside_edge recv = {left, 0, {got, COUNT, FARSIDE_INT32}};
    farside_plan plans[2];
    OK(farside_plan_exchange(world, 1, &send, 1, &recv, &plans[0]));
    OK(farside_plan_allreduce(world, sent, total, COUNT, FARSIDE_INT32, FARSIDE_SUM, &plans[1]));
    for (int i = 0; i < 2 && rank == 0; i++) OK(farside_start(plans[i]));
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < 2 && rank > 0; i++) run(plans[i]);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < 2; i++) {
        OK(farside_wait(plans[i]));
        OK(farside_plan_free(&plans[i]));
    }
    for (int i = 0; i < COUNT; i++) CHECK(got[i] == i + left && total[i] == 4 * i + 6);
}

static int sum_over(farside_team team) {
    int32_t sum = 1 << rank;
    farside_plan plan;
    OK(farside_plan_allreduce(team, &sum, &sum, 1, FARSIDE_INT32, FARSIDE_SUM, &plan));
    run(plan);
    OK(farside_plan_free(&plan));
    return sum;
}

static int threads(void) {
    char line[200];
    int count = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status)) sscanf(line, "Threads: %d", &count);
    fclose(status);
    return count;
}

/* The ranks are 2 by 2. A region is exposed in a row, and used from a column that has no such team. */
static void teams_share_one_transport(void) {
    MPI_Comm backwards;
    MPI_Comm_split(MPI_COMM_WORLD, rank / 2, -rank, &backwards);
    farside_team row, column, alone;
    int before = threads(), own, size, owner;
    OK(farside_team_mpi(world, backwards, &row));
    OK(farside_team_create(world, 2, (int[]){rank % 2, rank % 2 + 2}, &column));
    OK(farside_team_create(column, 1, (int[]){rank / 2}, &alone));
    CHECK(threads() == before); /* each transport has an agent */
    OK(farside_team_query(row, &own, &size));
    CHECK(own == 1 - rank % 2 && size == 2);
    CHECK(sum_over(row) == 3 << (rank & 2) && sum_over(column) == 5 << rank % 2);
    CHECK(sum_over(alone) == 1 << rank);

    int64_t word = 0, mine = 100 + rank;
    farside_region region;
    farside_remote below, diagonal;
    farside_key keys[SIZE];
    OK(farside_expose(row, &word, sizeof word, FARSIDE_ACCESS_WRITE, &region));
    OK(farside_team_free(&row));
    OK(farside_region_key(region, &keys[rank]));
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, keys, sizeof *keys, MPI_BYTE, MPI_COMM_WORLD);
    OK(farside_attach(column, &keys[rank ^ 2], &below));
    OK(farside_attach(alone, &keys[rank ^ 3], &diagonal));
    OK(farside_remote_query(diagonal, &owner, NULL));
    CHECK(owner == (rank ^ 3));
    OK(farside_put(below, 0, FARSIDE_INT64, &mine, 1, FARSIDE_INT64, FARSIDE_BY_FLUSH));
    OK(farside_flush_team(column));
    MPI_Barrier(MPI_COMM_WORLD); /* some owners are in here while that is served */
    OK(farside_get(diagonal, 0, FARSIDE_INT64, &mine, 1, FARSIDE_INT64, FARSIDE_BLOCKING));
    CHECK(word == 100 + (rank ^ 2) && mine == 100 + (rank ^ 1));
    OK(farside_detach(&below));
    OK(farside_detach(&diagonal));
    barrier();
    OK(farside_revoke(&region));
    OK(farside_team_free(&column));
    OK(farside_team_free(&alone));

    MPI_Comm across;
    MPI_Intercomm_create(backwards, 0, MPI_COMM_WORLD, rank < 2 ? 3 : 1, 0, &across);
    FAILS(farside_team_mpi(world, across, &row), ALLGATHER, "it returned");
    MPI_Comm_free(&across);
    MPI_Comm_free(&backwards);
}

void test_beside(void) {
    completes_while_a_rank_blocks_in_mpi();
    teams_share_one_transport();
}

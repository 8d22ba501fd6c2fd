/* Every call of farside.h, inside a job of another MPI. With an argument, only counts over 2^31. */

#include "check.h"

int rank, left, right;
farside_team world;
static farside_plan meeting;

void run(farside_plan plan) {
    OK(farside_start(plan));
    OK(farside_wait(plan));
}

void barrier(void) { run(meeting); }

farside_remote attach_right(farside_region region) {
    farside_key mine, theirs;
    farside_edge send = {left, 0, {&mine, sizeof mine, FARSIDE_BYTE}};
    farside_edge recv = {right, 0, {&theirs, sizeof theirs, FARSIDE_BYTE}};
    farside_plan swap;
    farside_remote remote;
    OK(farside_region_key(region, &mine));
    OK(farside_plan_exchange(world, 1, &send, 1, &recv, &swap));
    run(swap);
    OK(farside_plan_free(&swap));
    OK(farside_attach(world, &theirs, &remote));
    return remote;
}

int main(int argc, char **argv) {
    int provided, size, nothing = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    OK(farside_init_mpi(MPI_COMM_WORLD, &world));
    OK(farside_team_query(world, &rank, &size));
    CHECK(size == SIZE);
    left = (rank + SIZE - 1) % SIZE, right = (rank + 1) % SIZE;
    OK(farside_plan_allreduce(world, &nothing, &nothing, 1, FARSIDE_INT32, FARSIDE_SUM, &meeting));
    if (argc > 1) {
        test_huge();
    } else {
        test_plans();
        test_beside();
        test_access();
        test_manual();
        test_refusals();
        test_jobs();
    }
    barrier();
    OK(farside_plan_free(&meeting));
    OK(farside_finalize(&world));
    if (rank == 0) printf("passed on %d ranks\n", size);
    return MPI_Finalize();
}

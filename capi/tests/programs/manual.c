/* The manual's one-sided example, word for word. */

#include "check.h"

void test_manual(void) {
    int64_t counter = 0, one = 1, ticket = -1, sum;
    int owner = 1;
    farside_region region;
    farside_remote remote;
    farside_key key;

    if (rank == owner) {
        farside_expose(world, &counter, sizeof counter, FARSIDE_ACCESS_COUNTER, &region);
        farside_region_key(region, &key);
    }
    MPI_Bcast(&key, sizeof key, MPI_BYTE, owner, MPI_COMM_WORLD);
    farside_attach(world, &key, &remote);
    farside_fetch_and_op(remote, 0, &one, &ticket, FARSIDE_INT64, FARSIDE_SUM, FARSIDE_BLOCKING);

    OK(farside_detach(&remote));
    ticket = 1 << ticket;
    MPI_Allreduce(&ticket, &sum, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    CHECK(sum == (1 << SIZE) - 1);
    if (rank == owner) OK(farside_revoke(&region));
}

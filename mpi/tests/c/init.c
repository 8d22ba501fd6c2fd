/* Starting and ending. */

#include "check.h"

static void expect_state(int initialized, int finalized) {
    int flag;
    OK(MPI_Initialized(&flag));
    EQUAL(flag, initialized);
    OK(MPI_Finalized(&flag));
    EQUAL(flag, finalized);
}

int main(void) {
    int value;
    expect_state(0, 0);
    start_at(MPI_THREAD_FUNNELED);
    expect_state(1, 0);
    EQUAL(rank, atoi(getenv("PMI_RANK")));
    EQUAL(size, atoi(getenv("PMI_SIZE")));
    OK(MPI_Query_thread(&value));
    EQUAL(value, MPI_THREAD_FUNNELED);
    FAILS_WITH(MPI_Comm_rank(MPI_COMM_WORLD, NULL), MPI_ERR_ARG, "MPI_Comm_rank: `rank` is a null");
    FAILS_WITH(MPI_Init(NULL, NULL), MPI_ERR_OTHER, "MPI_Init: MPI starts only once");
    finish();
    expect_state(1, 1);
}

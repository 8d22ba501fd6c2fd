/* Rank 1 is killed while the others reduce. They handle the errors, save their state and exit. */

#include "check.h"
#include <signal.h>

#define LOST(call) FAILS_WITH(call, MPI_ERR_PROC_ABORTED, "rank 1")

int main(void) {
    start();
    MPI_Comm world = MPI_COMM_WORLD;
    int *state, one = 1, sum, step = 0, code, index, flag;
    MPI_Win win;
    MPI_Request requests[3];
    OK(MPI_Win_allocate(sizeof *state, sizeof *state, MPI_INFO_NULL, world, &state, &win));
    OK(MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN));
    if (rank == 1) OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win));
    OK(MPI_Irecv(&flag, 1, MPI_INT, 1, 0, world, &requests[0]));
    OK(MPI_Irecv(&flag, 1, MPI_INT, MPI_ANY_SOURCE, 0, world, &requests[1]));
    OK(MPI_Barrier_init(world, MPI_INFO_NULL, &requests[2]));

    while ((code = MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, world)) == MPI_SUCCESS) {
        EQUAL(sum, size);
        *state = ++step;
        if (rank == 1 && step == 20) raise(SIGKILL);
    }
    LOST(code);
    LOST(MPI_Waitany(1, &requests[0], &index, MPI_STATUS_IGNORE));
    LOST(MPI_Test(&requests[1], &flag, MPI_STATUS_IGNORE));
    LOST(MPI_Start(&requests[2]));
    LOST(MPI_Barrier(world));
    LOST(MPI_Send(&one, 1, MPI_INT, 2 - rank, 0, world));
    LOST(MPI_Iprobe(MPI_ANY_SOURCE, 0, world, &flag, MPI_STATUS_IGNORE));
    LOST(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win));
    LOST(MPI_Win_fence(0, win));
    OK(MPI_Comm_rank(world, &index));
    CHECK(*state == step && step >= 19);
    LOST(MPI_Win_free(&win));
    LOST(MPI_Finalize());
    printf("saved\n");
    return 0;
}

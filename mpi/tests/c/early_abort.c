/* Rank 0 aborts while the others may still be starting. */

#include "check.h"

int main(void) {
    start();
    if (rank == 0) MPI_Abort(MPI_COMM_WORLD, 5);
    MPI_Barrier(MPI_COMM_WORLD);
    return 1;
}

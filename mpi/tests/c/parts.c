/* The first argument is the number of this rank's part of the job. Prints the world's size. */

#include "check.h"

int main(int argc, char **argv) {
    int *part, is_set;
    start();
    OK(MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &part, &is_set));
    CHECK(argc == 2 && is_set);
    EQUAL(*part, atoi(argv[1]));
    OK(MPI_Barrier(MPI_COMM_WORLD));
    if (rank == 0) printf("%d ranks\n", size);
    return finish();
}

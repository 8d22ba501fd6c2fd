/* A tool that replaces calls sees the program's, and none of the library's own. */

#include "check.h"

static int seen;

int MPI_Comm_rank(MPI_Comm comm, int *result) {
    seen++;
    return PMPI_Comm_rank(comm, result);
}

int main(void) {
    start();
    EQUAL(rank, atoi(getenv("PMI_RANK")));
    finish();
    EQUAL(seen, 1);
}

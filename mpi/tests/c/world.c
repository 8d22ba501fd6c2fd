/* Shows that the ranks form one world, whatever started them. */

#include "check.h"

int main(void) {
    MPI_Comm reversed;
    int place;
    start();
    /* To order the ranks, each must hear from all the others. */
    OK(MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed));
    OK(MPI_Comm_rank(reversed, &place));
    EQUAL(place, size - 1 - rank);
    OK(MPI_Comm_free(&reversed));
    if (rank == 0) printf("%d ranks\n", size);
    return finish();
}

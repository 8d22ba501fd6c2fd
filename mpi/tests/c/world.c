/* Shows that the ranks form one world, whatever started them. */

#include "check.h"

enum { COUNT = 40000 };
static double out[COUNT], in[COUNT];

/* A long message around the ring, and then a long reduction of what came. */
static void pass_and_sum(void) {
    int left = (rank + size - 1) % size, right = (rank + 1) % size;
    MPI_Request plan;
    for (int i = 0; i < COUNT; i++) out[i] = rank + i;
    OK(MPI_Sendrecv(out, COUNT, MPI_DOUBLE, right, 0, in, COUNT, MPI_DOUBLE, left, 0,
                    MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    for (int i = 0; i < COUNT; i++) EQUAL(in[i], left + i);
    OK(MPI_Allreduce_init(in, out, COUNT, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &plan));
    OK(MPI_Start(&plan));
    OK(MPI_Wait(&plan, MPI_STATUS_IGNORE));
    OK(MPI_Request_free(&plan));
    for (int i = 0; i < COUNT; i++) EQUAL(out[i], size * (size - 1) / 2 + size * i);
}

int main(void) {
    MPI_Comm reversed;
    int place;
    start();
    /* To order the ranks, each must hear from all the others. */
    OK(MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed));
    OK(MPI_Comm_rank(reversed, &place));
    EQUAL(place, size - 1 - rank);
    OK(MPI_Comm_free(&reversed));
    pass_and_sum();
    if (rank == 0) printf("%d ranks\n", size);
    return finish();
}

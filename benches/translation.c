/* What the layer for MPICH's ABI adds to a call. Build it for both ABIs, and compare:
 *
 *     mpicc -O2 translation.c -o standard && ./standard
 *     mpicc.mpich -O2 translation.c -o mpich && with-farside ./mpich
 *
 * One rank talks to itself, so no cache line crosses. A figure is the best round's nanoseconds for
 * a step, divided by the calls in it.
 */

#include <mpi.h>
#include <stdio.h>

#define SELF MPI_COMM_SELF
enum { ROUNDS = 200, STEPS = 1000 };
static double in = 1, out;

#define TIME(name, calls, ...)                                  \
    do {                                                        \
        double best = 1;                                        \
        for (int round = 0; round < ROUNDS; round++) {          \
            double time = MPI_Wtime();                          \
            for (int step = 0; step < STEPS; step++) __VA_ARGS__; \
            time = MPI_Wtime() - time;                          \
            if (time < best) best = time;                       \
        }                                                       \
        printf("%-28s %6.1f\n", name, best * 1e9 / STEPS / calls); \
    } while (0)

static void swap(MPI_Request requests[2]) {
    MPI_Irecv(&out, 1, MPI_DOUBLE, 0, 0, SELF, requests);
    MPI_Isend(&in, 1, MPI_DOUBLE, 0, 0, SELF, requests + 1);
}

int main(void) {
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Win win;
    void *base;
    MPI_Init(NULL, NULL);
    MPI_Win_allocate(8, 8, MPI_INFO_NULL, SELF, &base, &win);
    MPI_Win_lock_all(0, win);

    TIME("send, recv", 2, MPI_Send(&in, 1, MPI_DOUBLE, 0, 0, SELF), MPI_Recv(&out, 1, MPI_DOUBLE, 0, 0, SELF, statuses));
    TIME("irecv, isend, waitall", 3, swap(requests), MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    TIME("the same with statuses", 3, swap(requests), MPI_Waitall(2, requests, statuses));
    TIME("irecv, isend, wait, wait", 4, swap(requests), MPI_Wait(requests, statuses), MPI_Wait(requests + 1, statuses));
    TIME("allreduce", 1, MPI_Allreduce(&in, &out, 1, MPI_DOUBLE, MPI_SUM, SELF));
    TIME("put, flush", 2, MPI_Put(&in, 1, MPI_DOUBLE, 0, 0, 1, MPI_DOUBLE, win), MPI_Win_flush(0, win));

    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    MPI_Finalize();
    return out != in;
}

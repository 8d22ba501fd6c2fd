/* A thread that waits for any rank is stopped by its own rank, after the others have finished. */

#include "check.h"
#include <pthread.h>

static MPI_Request request, second;

static void *receive(void *status) {
    int value;
    OK(MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    EQUAL(value, 7);
    MPI_Request same = request;
    OK(MPI_Wait(&same, status));
    same = second;
    OK(MPI_Waitall(1, &same, (MPI_Status *)status + 1));
    return NULL;
}

static void pause_in_mpi(void) {
    int flag;
    for (double end = MPI_Wtime() + 0.2; MPI_Wtime() < end;)
        OK(MPI_Iprobe(0, 2, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE));
}

int main(void) {
    pthread_t listener;
    MPI_Status statuses[2];
    int value = 7, never, flag;
    start_at(MPI_THREAD_MULTIPLE);
    if (rank != 0) return finish();
    OK(MPI_Irecv(&never, 1, MPI_INT, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &request));
    OK(MPI_Irecv(&never, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, &second));
    EQUAL(pthread_create(&listener, NULL, receive, statuses), 0);
    for (int other = 1; other < size; other++)
        FAILS_WITH(MPI_Probe(other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), MPI_ERR_OTHER, "finished");
    pause_in_mpi();
    OK(MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD));
    pause_in_mpi();
    OK(MPI_Cancel(&request));
    pause_in_mpi();
    OK(MPI_Cancel(&second));
    EQUAL(pthread_join(listener, NULL), 0);
    for (int i = 0; i < 2; i++) {
        OK(MPI_Test_cancelled(&statuses[i], &flag));
        CHECK(flag);
    }
    /* With no other thread left, nobody can send. */
    if (size > 1)
        FAILS_WITH(MPI_Probe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), MPI_ERR_OTHER,
                   "all other ranks finished");
    return finish();
}

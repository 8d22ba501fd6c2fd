/* A thread that waits for any rank is stopped by its own rank, after the others have finished. */

#include "check.h"
#include <pthread.h>

static MPI_Request request;

static void *receive(void *status) {
    int value;
    OK(MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    EQUAL(value, 7);
    MPI_Request same = request;
    OK(MPI_Wait(&same, status));
    return NULL;
}

static void pause_in_mpi(void) {
    int flag;
    for (double end = MPI_Wtime() + 0.2; MPI_Wtime() < end;)
        OK(MPI_Iprobe(0, 2, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE));
}

int main(void) {
    pthread_t listener;
    MPI_Status status;
    int value = 7, never, flag;
    start_at(MPI_THREAD_MULTIPLE);
    if (rank != 0) return finish();
    OK(MPI_Irecv(&never, 1, MPI_INT, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &request));
    EQUAL(pthread_create(&listener, NULL, receive, &status), 0);
    for (int other = 1; other < size; other++)
        FAILS_WITH(MPI_Probe(other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), MPI_ERR_OTHER, "finished");
    pause_in_mpi();
    OK(MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD));
    pause_in_mpi();
    OK(MPI_Cancel(&request));
    EQUAL(pthread_join(listener, NULL), 0);
    OK(MPI_Test_cancelled(&status, &flag));
    CHECK(flag);
    return finish();
}

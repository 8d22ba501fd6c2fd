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

static void *await(void *request) {
    OK(MPI_Wait(request, MPI_STATUS_IGNORE));
    return NULL;
}

/* One thread waits for what another completes: a partitioned send, and a generalized request. */
static void completed_by_another_thread(void) {
    pthread_t waiter;
    MPI_Request send, receive, general, same;
    int out[2] = {1, 2}, in[2];
    OK(MPI_Psend_init(out, 2, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, &send));
    OK(MPI_Precv_init(in, 1, 2, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, &receive));
    OK(MPI_Start(&send));
    OK(MPI_Start(&receive));
    EQUAL(pthread_create(&waiter, NULL, await, &send), 0);
    pause_in_mpi();
    OK(MPI_Pready_range(0, 1, send));
    await(&receive);
    CHECK(!pthread_join(waiter, NULL) && in[0] == 1 && in[1] == 2);

    OK(MPI_Grequest_start(NULL, NULL, NULL, NULL, &general));
    same = general;
    EQUAL(pthread_create(&waiter, NULL, await, &same), 0);
    pause_in_mpi();
    OK(MPI_Grequest_complete(general));
    CHECK(!pthread_join(waiter, NULL) && same == MPI_REQUEST_NULL);
}

int main(void) {
    pthread_t listener;
    MPI_Status statuses[2];
    int value = 7, never, flag;
    start_at(MPI_THREAD_MULTIPLE);
    if (rank != 0) return finish();
    completed_by_another_thread();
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

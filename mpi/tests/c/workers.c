/* Requests, buffers, probes and windows of communicators that are on different workers. */

#include "check.h"
#include <pthread.h>

enum { COMMS = 4, LONG = 50000, ROUNDS = 20 };

static MPI_Comm comms[COMMS];
static int next, previous, out[COMMS][LONG], in[COMMS][LONG];

/* Starts a long message round the ranks on each communicator. */
static void post(MPI_Request *requests) {
    for (int c = 0; c < COMMS; c++) {
        out[c][LONG - 1] = rank + 10 * c, in[c][LONG - 1] = -1;
        OK(MPI_Irecv(in[c], LONG, MPI_INT, previous, 0, comms[c], &requests[2 * c]));
        OK(MPI_Isend(out[c], LONG, MPI_INT, next, 0, comms[c], &requests[2 * c + 1]));
    }
}

static void check_arrivals(void) {
    for (int c = 0; c < COMMS; c++) EQUAL(in[c][LONG - 1], previous + 10 * c);
}

static void mixed_lists(void) {
    MPI_Request requests[2 * COMMS];
    int index, flag, count, indices[2 * COMMS];
    for (int way = 0; way < 4; way++) {
        post(requests);
        if (way == 0) OK(MPI_Waitall(2 * COMMS, requests, MPI_STATUSES_IGNORE));
        if (way == 1) do OK(MPI_Waitany(2 * COMMS, requests, &index, MPI_STATUS_IGNORE)); while (index >= 0);
        if (way == 2) do OK(MPI_Waitsome(2 * COMMS, requests, &count, indices, MPI_STATUSES_IGNORE)); while (count > 0);
        if (way == 3) do OK(MPI_Testall(2 * COMMS, requests, &flag, MPI_STATUSES_IGNORE)); while (!flag);
        check_arrivals();
    }
}

/* Only one of the receives can complete, whichever worker has it. */
static void any_of_many(void) {
    MPI_Request requests[COMMS];
    int index, values[COMMS];
    for (int c = 0; c < COMMS; c++) OK(MPI_Irecv(&values[c], 1, MPI_INT, previous, 1, comms[c], &requests[c]));
    for (int c = COMMS - 1; c >= 0; c--) {
        OK(MPI_Send(&c, 1, MPI_INT, next, 1, comms[c]));
        OK(MPI_Waitany(COMMS, requests, &index, MPI_STATUS_IGNORE));
        EQUAL(index, c);
        EQUAL(values[c], c);
        OK(MPI_Barrier(MPI_COMM_WORLD));
    }
}

/* The process's one buffer serves all communicators, and a message is received where it was probed. */
static void buffered_and_probed(void) {
    MPI_Request requests[COMMS + 1];
    void *address;
    int room;
    OK(MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0));
    for (int c = 0; c < COMMS; c++) {
        in[c][LONG - 1] = -1;
        OK(MPI_Bsend(out[c], LONG, MPI_INT, next, 2, comms[c]));
    }
    OK(MPI_Buffer_iflush(&requests[COMMS]));
    for (int c = 0; c < COMMS; c++) {
        MPI_Message message;
        OK(MPI_Mprobe(previous, 2, comms[c], &message, MPI_STATUS_IGNORE));
        OK(MPI_Imrecv(in[c], LONG, MPI_INT, &message, &requests[c]));
    }
    OK(MPI_Wait(&requests[COMMS], MPI_STATUS_IGNORE));
    OK(MPI_Waitall(COMMS, requests, MPI_STATUSES_IGNORE));
    OK(MPI_Buffer_detach(&address, &room));
    check_arrivals();
}

static void *own_window(void *argument) {
    MPI_Comm comm = *(MPI_Comm *)argument;
    long counter = 0, one = 1, before;
    MPI_Win win;
    MPI_Request request;
    OK(MPI_Win_create(&counter, sizeof counter, 1, MPI_INFO_NULL, comm, &win));
    OK(MPI_Win_lock_all(0, win));
    for (int round = 0; round < ROUNDS; round++) {
        OK(MPI_Rget_accumulate(&one, 1, MPI_LONG, &before, 1, MPI_LONG, next, 0, 1, MPI_LONG, MPI_SUM, win, &request));
        OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
        EQUAL(before, round);
    }
    OK(MPI_Win_unlock_all(win));
    OK(MPI_Win_free(&win));
    EQUAL(counter, ROUNDS);
    return NULL;
}

int main(void) {
    pthread_t threads[COMMS];
    start_at(MPI_THREAD_MULTIPLE);
    next = (rank + 1) % size, previous = (rank + size - 1) % size;
    for (int c = 0; c < COMMS; c++) OK(MPI_Comm_dup(MPI_COMM_WORLD, &comms[c]));
    mixed_lists();
    any_of_many();
    buffered_and_probed();
    for (int c = 0; c < COMMS; c++) CHECK(!pthread_create(&threads[c], NULL, own_window, &comms[c]));
    for (int c = 0; c < COMMS; c++) CHECK(!pthread_join(threads[c], NULL));
    return finish();
}

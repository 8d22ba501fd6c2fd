/* What threads cost and gain, in messages that one rank sends to itself.
 *
 *   mpicc -O2 -pthread benches/threads.c -o threads && ./threads
 *
 * It needs two idle cores. Each rate is the best of several tries. */

#include <mpi.h>
#include <pthread.h>
#include <stdio.h>

enum { MESSAGES = 200000, TRIES = 9 };

static void *blocking(void *comm) {
    for (long i = 0, value; i < MESSAGES; i++) {
        MPI_Send(&i, 1, MPI_LONG, 0, 0, *(MPI_Comm *)comm);
        MPI_Recv(&value, 1, MPI_LONG, 0, 0, *(MPI_Comm *)comm, MPI_STATUS_IGNORE);
    }
    return NULL;
}

static void *nonblocking(void *comm) {
    for (long i = 0, value; i < MESSAGES; i++) {
        MPI_Request requests[2];
        MPI_Irecv(&value, 1, MPI_LONG, 0, 0, *(MPI_Comm *)comm, &requests[0]);
        MPI_Isend(&i, 1, MPI_LONG, 0, 0, *(MPI_Comm *)comm, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    return NULL;
}

/* Messages a second, with a new thread on each of the communicators. With none, this thread uses the first. */
static double rate(void *(*work)(void *), int threads, MPI_Comm *comms) {
    double best = 0;
    for (int try = 0; try < TRIES; try++) {
        pthread_t ids[2];
        double began = MPI_Wtime();
        if (!threads) work(comms);
        for (int i = 0; i < threads; i++) pthread_create(&ids[i], NULL, work, &comms[i]);
        for (int i = 0; i < threads; i++) pthread_join(ids[i], NULL);
        double found = (threads ? threads : 1) * MESSAGES / (MPI_Wtime() - began);
        best = found > best ? found : best;
    }
    return best;
}

int main(void) {
    void *(*works[])(void *) = {blocking, nonblocking};
    const char *names[] = {"blocking", "nonblocking"};
    MPI_Comm own[2];
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    for (int i = 0; i < 2; i++) MPI_Comm_dup(MPI_COMM_SELF, &own[i]);
    double alone[] = {rate(blocking, 0, own), rate(nonblocking, 0, own)};

    printf("%-12s %8s   times that rate: %s\n", "", "ns alone", "two threads, first thread after sharing, new thread after sharing");
    for (int i = 0; i < 2; i++) {
        double two = rate(works[i], 2, own);
        rate(works[i], 2, (MPI_Comm[]){own[0], own[0]});
        double first = rate(works[i], 0, own), other = rate(works[i], 1, own);
        printf("%-12s %8.1f   %.2f, %.2f, %.2f\n", names[i], 1e9 / alone[i], two / alone[i], first / alone[i], other / alone[i]);
    }
    MPI_Finalize();
}

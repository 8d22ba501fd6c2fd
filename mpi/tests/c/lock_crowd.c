/* Many more threads than cores take one lock, and none of their counts is lost. Rank 0 prints the
 * time of a turn, which a lock that formed convoys would make that of several context switches. */

#include "check.h"

#include <mpix.h>
#include <pthread.h>
#include <stdint.h>

enum { THREADS = 8, TURNS = 2000 };

static MPIX_Remote words;

static void *take_turns(void *unused) {
    for (int turn = 0; turn < TURNS; turn++) {
        int64_t count;
        OK(MPIX_Remote_lock(MPI_LOCK_EXCLUSIVE, 0, words));
        OK(MPIX_Remote_get(&count, 1, MPI_INT64_T, 8, 1, MPI_INT64_T, words, MPIX_BLOCKING));
        count++;
        OK(MPIX_Remote_put(&count, 1, MPI_INT64_T, 8, 1, MPI_INT64_T, words, MPIX_BLOCKING));
        OK(MPIX_Remote_unlock(MPI_LOCK_EXCLUSIVE, 0, words));
    }
    return unused;
}

int main(void) {
    int64_t *memory;
    MPIX_Region region;
    MPIX_Key key;
    pthread_t threads[THREADS];
    start_at(MPI_THREAD_MULTIPLE);
    OK(MPI_Alloc_mem(16, MPI_INFO_NULL, &memory));
    memset(memory, 0, 16);
    OK(MPIX_Region_expose(memory, 16, 0, &region));
    OK(MPIX_Region_key(region, &key));
    OK(MPI_Bcast(&key, sizeof key, MPI_BYTE, 0, MPI_COMM_WORLD));
    OK(MPIX_Remote_attach(&key, &words));

    double began = MPI_Wtime();
    for (int i = 0; i < THREADS; i++) EQUAL(pthread_create(threads + i, NULL, take_turns, NULL), 0);
    for (int i = 0; i < THREADS; i++) EQUAL(pthread_join(threads[i], NULL), 0);
    OK(MPIX_Remote_detach(&words));
    OK(MPI_Barrier(MPI_COMM_WORLD));
    int turns = size * THREADS * TURNS;
    if (rank == 0) printf("%.0f ns a turn\n", (MPI_Wtime() - began) * 1e9 / turns);

    OK(MPIX_Region_revoke(&region));
    EQUAL(memory[0], 0);
    EQUAL(memory[1], rank == 0 ? turns : 0);
    OK(MPI_Free_mem(memory));
    return finish();
}

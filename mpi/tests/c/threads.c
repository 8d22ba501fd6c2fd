/* Threads use the library at once. The program asks only for MPI_THREAD_SINGLE, and so breaks the
 * rules, but must still get right results and no data race. */

#include "check.h"
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum { THREADS = 3, ROUNDS = 10, HANDLES = 200 };

static void churn_handles(const char *mark) {
    MPI_Info infos[HANDLES];
    char value[32];
    int found;
    for (int i = 0; i < HANDLES; i++) {
        OK(MPI_Info_create(&infos[i]));
        OK(MPI_Info_set(infos[i], "mark", mark));
    }
    for (int i = 0; i < HANDLES; i++) {
        OK(MPI_Info_get(infos[i], "mark", sizeof value - 1, value, &found));
        CHECK(found && !strcmp(value, mark));
        OK(MPI_Info_free(&infos[i]));
    }
}

static int key;
static atomic_int deletions[THREADS * ROUNDS], values;

static int count_deletion(MPI_Comm comm, int key, void *value, void *state) {
    ++*(atomic_int *)value;
    sched_yield();
    return MPI_SUCCESS;
}

/* All threads set and delete one attribute. */
static void *contend(void *unused) {
    for (int round = 0; round < ROUNDS; round++) {
        OK(MPI_Comm_set_attr(MPI_COMM_SELF, key, &deletions[values++]));
        if (round % 2) OK(MPI_Comm_delete_attr(MPI_COMM_SELF, key));
    }
    return NULL;
}

static void each_value_is_deleted_once(void) {
    pthread_t threads[THREADS];
    OK(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, count_deletion, &key, NULL));
    for (int i = 0; i < THREADS; i++) CHECK(!pthread_create(&threads[i], NULL, contend, NULL));
    for (int i = 0; i < THREADS; i++) CHECK(!pthread_join(threads[i], NULL));
    for (int i = 0; i < THREADS * ROUNDS; i++) EQUAL(deletions[i], 1);
}

static void *work(void *comm) {
    char mark[32];
    int number;
    snprintf(mark, sizeof mark, "%p", comm);
    OK(MPI_Is_thread_main(&number));
    CHECK(!number);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Comm turned;
        churn_handles(mark);
        OK(MPI_Comm_split(comm, 0, (rank + round) % size, &turned));
        OK(MPI_Comm_rank(turned, &number));
        EQUAL(number, (rank + round) % size);
        OK(MPI_Comm_free(&turned));
    }
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    MPI_Comm comms[THREADS] = {MPI_COMM_WORLD};
    int is_main;
    start_at(MPI_THREAD_SINGLE);
    for (int i = 1; i < THREADS; i++) OK(MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]));
    for (int i = 0; i < THREADS; i++) CHECK(!pthread_create(&threads[i], NULL, work, comms[i]));
    churn_handles("main");
    for (int i = 0; i < THREADS; i++) CHECK(!pthread_join(threads[i], NULL));
    OK(MPI_Is_thread_main(&is_main));
    CHECK(is_main);
    each_value_is_deleted_once();
    return finish();
}

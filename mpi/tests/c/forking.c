/* The child of a fork can read the library's memory, and nothing that it does reaches the parent. */

#include "check.h"
#include <sys/wait.h>
#include <unistd.h>

enum { PLACES = 6, MARK = 42 };
static long *places[PLACES];
static MPI_Win allocated, shared;

static void free_memory(void) { OK(MPI_Free_mem(places[0])); OK(MPI_Free_mem(places[1])); }
static void finalize(void) { free_memory(); OK(MPI_Finalize()); }
static void free_a_window(void) { MPI_Win_free(&allocated); }
static void abort_the_job(void) { MPI_Abort(MPI_COMM_WORLD, 3); }

static void allocate(void) {
    void *more;
    FAILS_WITH(MPI_Alloc_mem(2 << 20, MPI_INFO_NULL, &more), MPI_ERR_NO_MEM, "child of a fork");
}

static void await_status(pid_t child, int expected) {
    int status;
    EQUAL(waitpid(child, &status, 0), child);
    CHECK(WIFEXITED(status));
    EQUAL(WEXITSTATUS(status), expected);
}

static void all_hold(long value) {
    for (int at = 0; at < PLACES; at++) EQUAL(*places[at], value);
}

static void in_a_child(void (*at_exit)(void), int status) {
    pid_t child = fork();
    if (!child) {
        all_hold(MARK);
        for (int at = 0; at < PLACES; at++) *places[at] = 7;
        pid_t grandchild = fork();
        all_hold(7);
        if (!grandchild) _exit(0);
        await_status(grandchild, 0);
        atexit(at_exit);
        exit(0);
    }
    await_status(child, status);
    OK(MPI_Barrier(MPI_COMM_WORLD));
    all_hold(MARK);
}

int main(void) {
    MPI_Win large;
    MPI_Comm node;
    MPI_Aint bytes;
    int unit, near, neighbours;
    start();
    OK(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node));
    OK(MPI_Comm_rank(node, &near));
    OK(MPI_Comm_size(node, &neighbours));
    OK(MPI_Alloc_mem(64, MPI_INFO_NULL, &places[0]));
    OK(MPI_Alloc_mem(2 << 20, MPI_INFO_NULL, &places[1]));
    OK(MPI_Win_allocate(64, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &places[2], &allocated));
    OK(MPI_Win_allocate(2 << 20, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &places[3], &large));
    OK(MPI_Win_allocate_shared(64, 1, MPI_INFO_NULL, node, &places[4], &shared));
    OK(MPI_Win_shared_query(shared, (near + 1) % neighbours, &bytes, &unit, &places[5]));
    for (int at = 0; at < PLACES - 1; at++) *places[at] = MARK;
    OK(MPI_Barrier(MPI_COMM_WORLD));

    in_a_child(free_memory, 0);
    in_a_child(finalize, 0);
    in_a_child(allocate, 0);
    in_a_child(free_a_window, 1);
    in_a_child(abort_the_job, 3);

    OK(MPI_Win_free(&shared));
    OK(MPI_Win_free(&large));
    OK(MPI_Win_free(&allocated));
    OK(MPI_Comm_free(&node));
    free_memory();
    return finish();
}

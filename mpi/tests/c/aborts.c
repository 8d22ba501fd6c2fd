/* The job ends from inside the callback or the signal handler that the argument names. */

#include "check.h"

#include <signal.h>
#include <unistd.h>

#define WAY(name) (!strcmp(argv[1], name))

static int stop(void) { return MPI_Abort(MPI_COMM_WORLD, 77); }

static void in_reduction(void *in, void *inout, int *count, MPI_Datatype *type) { stop(); }
static void in_errhandler(MPI_Comm *comm, int *code, ...) { stop(); }
static int in_deletion(MPI_Comm comm, int key, void *value, void *state) { return stop(); }
static int in_query(void *state, MPI_Status *status) { return stop(); }
static void in_signal(int signal) { stop(); }

/* The standard allows a reduction no call that communicates. */
static void nested_call(void *in, void *inout, int *count, MPI_Datatype *type) {
    MPI_Iprobe(0, 0, MPI_COMM_WORLD, &(int){0}, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
    MPI_Op op = MPI_SUM;
    MPI_Errhandler handler;
    MPI_Request request;
    int key, sum;
    MPI_Init(&argc, &argv);
    if (WAY("reduction")) MPI_Op_create(in_reduction, 1, &op);
    if (WAY("nested")) MPI_Op_create(nested_call, 1, &op);
    if (WAY("errhandler")) {
        MPI_Comm_create_errhandler(in_errhandler, &handler);
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
        MPI_Comm_size(MPI_COMM_WORLD, NULL);
    }
    if (WAY("deletion")) {
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, in_deletion, &key, NULL);
        MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
        MPI_Finalize();
    }
    if (WAY("query")) {
        MPI_Grequest_start(in_query, NULL, NULL, NULL, &request);
        MPI_Grequest_complete(request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    if (WAY("signal") || WAY("signal-in-malloc")) signal(SIGALRM, in_signal), ualarm(20000, 0);
    while (WAY("signal-in-malloc")) {
        void *volatile block = malloc(5000);
        free(block);
    }
    for (;;) MPI_Allreduce(&argc, &sum, 1, MPI_INT, op, MPI_COMM_WORLD);
}

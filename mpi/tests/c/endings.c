/* The last rank ends the job badly, in the way that the argument names. */

#include "check.h"

#define WAY(name) (!strcmp(argv[1], name))

int main(int argc, char **argv) {
    if (WAY("early")) MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank == size - 1) {
        printf("last words");
        if (WAY("abort")) MPI_Abort(MPI_COMM_WORLD, atoi(argv[2]));
        if (WAY("exit")) return 0;
        if (WAY("errors-abort")) MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ABORT);
        if (WAY("fatal") || WAY("errors-abort")) MPI_Comm_size(MPI_COMM_WORLD, NULL);
    }
    MPI_Finalize();
    if (WAY("late")) MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (WAY("late-session")) MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &(MPI_Session){0});
}

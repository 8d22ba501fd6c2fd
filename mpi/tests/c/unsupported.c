/* Each call named in the arguments is refused, and the errors reach the right handlers. */

#define _GNU_SOURCE
#include "check.h"

#include <dlfcn.h>

static int raised;

static void on_comm(MPI_Comm *comm, int *code, ...) { raised += *comm == MPI_COMM_WORLD; }

static void refused(const char *name) {
    char shifted[64];
    sprintf(shifted, "P%s", name);
    for (int i = 0; i < 2; i++) {
        int (*call)(long, long, long, long, long, long, long) = dlsym(RTLD_DEFAULT, i ? shifted : name);
        CHECK(call);
        if (strncmp(name, "MPI_T_", 6))
            FAILS_WITH(call(0, 0, 0, 0, 0, 0, 0), MPI_ERR_UNSUPPORTED_OPERATION, name);
        else
            FAILS_WITH(call(0, 0, 0, 0, 0, 0, 0), MPI_T_ERR_NOT_SUPPORTED, "tools interface");
    }
}

int main(int argc, char **argv) {
    EQUAL(MPI_T_init_thread(MPI_THREAD_SINGLE, &raised), MPI_T_ERR_NOT_SUPPORTED);
    start();
    CHECK(argc > 50);
    for (int i = 1; i < argc; i++) refused(argv[i]);

    MPI_Errhandler handler;
    MPI_Comm comm;
    raised = 0;
    OK(MPI_Comm_create_errhandler(on_comm, &handler));
    OK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler));
    MPI_Comm_spawn("x", NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &comm, NULL);
    MPI_Comm_spawn_multiple(0, NULL, NULL, NULL, NULL, 0, MPI_COMM_WORLD, &comm, NULL);
    MPI_Comm_connect("x", MPI_INFO_NULL, 0, MPI_COMM_WORLD, &comm);
    EQUAL(raised, 3);
    OK(MPI_Comm_get_parent(&comm));
    CHECK(comm == MPI_COMM_NULL);
    FAILS(MPI_Abi_set_fortran_booleans(4, &(int){-1}, &(int){0}), MPI_ERR_ABI);
    return finish();
}

/* Starts farside from the communicators of any MPI. This is all source, because each MPI has its own
 * MPI_Comm: libfarside.so itself links to none. */

#ifndef FARSIDE_MPI_HELPERS_H
#define FARSIDE_MPI_HELPERS_H

#include <farside.h>
#include <mpi.h>

/* A farside_allgather over the MPI_Comm at `context`. An intercommunicator gives MPI_ERR_COMM. */
static inline int farside_mpi_allgather(const void *mine, void *all, int64_t size, void *context) {
    MPI_Comm comm = *(MPI_Comm *)context;
    int is_inter = 0, code = MPI_Comm_test_inter(comm, &is_inter);
    if (code != MPI_SUCCESS || is_inter) return is_inter ? MPI_ERR_COMM : code;
    return MPI_Allgather(mine, (int)size, MPI_BYTE, all, (int)size, MPI_BYTE, comm);
}

/* Forms a job whose ranks are those of `comm`. Collective. */
static inline int farside_init_mpi(MPI_Comm comm, farside_team *world) {
    int rank = 0, size = 0; /* if MPI fails, farside refuses these */
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    return farside_init(rank, size, farside_mpi_allgather, &comm, world);
}

/* The team whose ranks are those of `comm`, all of which must be in `parent`. Collective over `comm`. */
static inline int farside_team_mpi(farside_team parent, MPI_Comm comm, farside_team *team) {
    int size = 0;
    MPI_Comm_size(comm, &size);
    return farside_team_gather(parent, size, farside_mpi_allgather, &comm, team);
}

#endif

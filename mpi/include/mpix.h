/* What farside adds to MPI. */

#ifndef FARSIDE_MPIX_H
#define FARSIDE_MPIX_H

#include "mpi.h"

/* Tells a program that it is being compiled against farside's headers. */
#define MPIX_FARSIDE 1

#ifdef __cplusplus
extern "C" {
#endif

/* Declares MPIX_name, and PMPIX_name for profiling tools. */
#define FARSIDE_CALL(name, ...) int MPIX_##name(__VA_ARGS__), PMPIX_##name(__VA_ARGS__)

/* ---- Datatypes and groups as portable bytes --------------------------------------------------- */

/* Each stores the bytes and their number. With a `capacity` of 0, it stores only the number. */
FARSIDE_CALL(Type_serialize, MPI_Datatype datatype, void *buffer, MPI_Count capacity,
             MPI_Count *size);
FARSIDE_CALL(Group_serialize, MPI_Group group, void *buffer, MPI_Count capacity, MPI_Count *size);

/* Each checks the bytes. A datatype comes back committed, with its envelope and contents. */
FARSIDE_CALL(Type_deserialize, const void *buffer, MPI_Count size, MPI_Datatype *newtype);
FARSIDE_CALL(Group_deserialize, const void *buffer, MPI_Count size, MPI_Group *newgroup);

/* ---- The separate memory model ----------------------------------------------------------------- */

/* The halves of MPI_Win_sync, for `size` bytes of this rank's own memory. Each costs by those. */
FARSIDE_CALL(Win_publish, MPI_Win win, const void *base, MPI_Aint size);
FARSIDE_CALL(Win_refresh, MPI_Win win, void *base, MPI_Aint size);

#undef FARSIDE_CALL

#ifdef __cplusplus
}
#endif

#endif

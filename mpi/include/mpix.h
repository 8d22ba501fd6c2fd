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

/* ---- The receive phase of persistent collectives ---------------------------------------------- */

/* Hands over the receive buffer before MPI_Start, so that peers can write straight into it. */
FARSIDE_CALL(Start_recv, MPI_Request *request);
FARSIDE_CALL(Startall_recv, int count, MPI_Request requests[]);

/* After MPI_Start, gives back the filled receive buffer. The request stays active until MPI_Wait. */
FARSIDE_CALL(Wait_recv, MPI_Request *request, MPI_Status *status);
FARSIDE_CALL(Waitall_recv, int count, MPI_Request requests[], MPI_Status *statuses);
FARSIDE_CALL(Waitany_recv, int count, MPI_Request requests[], int *index, MPI_Status *status);
FARSIDE_CALL(Test_recv, MPI_Request *request, int *flag, MPI_Status *status);
FARSIDE_CALL(Testall_recv, int count, MPI_Request requests[], int *flag, MPI_Status *statuses);

/* ---- Reductions between two layouts ----------------------------------------------------------- */

/* Sets inout = in op inout, for `len` elements. Each type is the call's datatype or its packed form:
 * a contiguous row of its one basic type, or else of MPI_BYTE. `in` is always packed. */
typedef void MPIX_User_function_typed(void *in, MPI_Datatype *in_type, void *inout,
                                      MPI_Datatype *inout_type, MPI_Count *len);
FARSIDE_CALL(Op_create_typed, MPIX_User_function_typed *user_fn, int commute, MPI_Op *op);

#undef FARSIDE_CALL

#ifdef __cplusplus
}
#endif

#endif

/* Calls that MPI 3.0 removed, and that many Fortran programs still make. Their displacements are
 * default integers, so unlike C's they cannot be renamed to their successors. No module declares them. */

#include "binding.h"

/* Begins the definition of a procedure, which has its profiling name too. */
#define PROCEDURE(name, ...)                                                                       \
    EXPORT void pmpi_##name##_(__VA_ARGS__, MPI_Fint *ierror);                                     \
    EXPORT __typeof__(pmpi_##name##_) mpi_##name##_ __attribute__((alias("pmpi_" #name "_")));     \
    void pmpi_##name##_(__VA_ARGS__, MPI_Fint *ierror)

/* Stores `lb * lb_factor + extent * extent_factor` of a type, or MPI_UNDEFINED if that does not fit. */
static int give_bound(MPI_Fint type, int lb_factor, int extent_factor, MPI_Fint *bound) {
    MPI_Aint lb = 0, extent = 0;
    int code = PMPI_Type_get_extent(to_Datatype(type), &lb, &extent);
    MPI_Aint sum = lb * lb_factor + extent * extent_factor;
    *bound = sum == (MPI_Fint)sum ? sum : MPI_UNDEFINED;
    return code;
}

PROCEDURE(type_extent, MPI_Fint *type, MPI_Fint *extent) { *ierror = give_bound(*type, 0, 1, extent); }

PROCEDURE(type_lb, MPI_Fint *type, MPI_Fint *lb) { *ierror = give_bound(*type, 1, 0, lb); }

PROCEDURE(type_ub, MPI_Fint *type, MPI_Fint *ub) { *ierror = give_bound(*type, 1, 1, ub); }

/* Only the low half fits. That is enough for the differences of which displacements are made. */
PROCEDURE(address, void *location, MPI_Fint *address) {
    *address = (MPI_Fint)(intptr_t)location, *ierror = MPI_SUCCESS;
}

/* The successors, as Fortran calls them. Every argument is an address. */
EXPORT void pmpi_type_create_hvector_(void *, void *, MPI_Aint *, void *, void *, void *);
EXPORT void pmpi_type_create_hindexed_(void *, void *, MPI_Aint *, void *, void *, void *);
EXPORT void pmpi_type_create_struct_(void *, void *, MPI_Aint *, void *, void *, void *);
EXPORT void pmpi_comm_create_errhandler_(Procedure *, void *, void *);
EXPORT void pmpi_comm_set_errhandler_(void *, void *, void *);
EXPORT void pmpi_comm_get_errhandler_(void *, void *, void *);

/* Defines a constructor whose third argument is `len` displacements. */
#define CONSTRUCTOR(name, len)                                                                     \
    PROCEDURE(type_##name, MPI_Fint *count, void *blocks, MPI_Fint *narrow, void *old, void *new) { \
        Scratch scratch;                                                                           \
        open_scratch(&scratch);                                                                    \
        MPI_Aint *wide = take_scratch(&scratch, len, sizeof *wide);                                \
        for (int i = 0; i < len; i++) wide[i] = narrow[i];                                         \
        pmpi_type_create_##name##_(count, blocks, wide, old, new, ierror);                         \
        close_scratch(&scratch);                                                                   \
    }

CONSTRUCTOR(hvector, 1)
CONSTRUCTOR(hindexed, *count)
CONSTRUCTOR(struct, *count)

PROCEDURE(errhandler_create, Procedure *function, void *handler) {
    pmpi_comm_create_errhandler_(function, handler, ierror);
}

PROCEDURE(errhandler_set, void *comm, void *handler) { pmpi_comm_set_errhandler_(comm, handler, ierror); }

PROCEDURE(errhandler_get, void *comm, void *handler) { pmpi_comm_get_errhandler_(comm, handler, ierror); }

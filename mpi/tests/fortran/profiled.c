/* The C half of profiled.f90. */

#include <mpi.h>

static int barriers;

int MPI_Barrier(MPI_Comm comm) { return barriers++, PMPI_Barrier(comm); }

/* The barriers that this tool has seen, or -1 if C and Fortran disagree on the arguments. */
int barriers_in_c(const MPI_Fint *comm, const MPI_F08_status *ignored) {
    int likeness;
    MPI_Comm_compare(MPI_Comm_f2c(*comm), MPI_COMM_WORLD, &likeness);
    return likeness == MPI_CONGRUENT && ignored == MPI_F08_STATUS_IGNORE ? barriers : -1;
}

/* Reads Fortran's attribute through its pointer, and replaces it with the address of `place`. */
MPI_Aint swap_attribute(const MPI_Fint *comm, const MPI_Fint *key, void *place) {
    MPI_Aint *value, integer;
    MPI_Comm_get_attr(MPI_Comm_f2c(*comm), *key, &value, &(int){0});
    integer = *value;
    MPI_Comm_set_attr(MPI_Comm_f2c(*comm), *key, place);
    return integer;
}

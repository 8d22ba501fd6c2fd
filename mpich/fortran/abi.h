/* The part of mpi/fortran/binding.h that is MPICH's. */

/* But for a file, a handle is the same in both languages. */
#define HANDLE(Type) static inline MPI_##Type to_##Type(MPI_Fint handle) { return handle; }
HANDLE(Comm) HANDLE(Datatype) HANDLE(Errhandler) HANDLE(Group) HANDLE(Info) HANDLE(Message)
HANDLE(Op) HANDLE(Request) HANDLE(Session) HANDLE(Win)
#define to_File PMPI_File_fromint

/* The common blocks of `mpif.h` and `use mpi`. */
EXPORT extern struct Buffers { MPI_Fint bottom, in_place; MPI_Status status_ignore; } mpipriv1_;
EXPORT extern struct Arrays { MPI_Status statuses_ignore; MPI_Fint errcodes_ignore; } mpipriv2_;
EXPORT extern MPI_Fint mpifcmb5_, mpifcmb9_, mpifcmba_;

/* The variables of `mpi_f08`. The statuses are the layer's. */
#define LINKED(name) __mpi_f08_link_constants_MOD_mpi_##name
EXPORT extern MPI_Fint MPIR_F08_MPI_BOTTOM, MPIR_F08_MPI_IN_PLACE;
EXPORT extern MPI_Fint LINKED(buffer_automatic), LINKED(unweighted), LINKED(weights_empty);
EXPORT extern MPI_Status MPIR_F08_MPI_STATUS_IGNORE_OBJ, MPIR_F08_MPI_STATUSES_IGNORE_OBJ;

static inline void *buffer_of(void *address) {
    if (address == &mpipriv1_.in_place || address == &MPIR_F08_MPI_IN_PLACE) return MPI_IN_PLACE;
    if (address == &mpipriv1_.bottom || address == &MPIR_F08_MPI_BOTTOM) return MPI_BOTTOM;
    return address == &mpifcmba_ || address == &LINKED(buffer_automatic) ? MPI_BUFFER_AUTOMATIC : address;
}

static inline void *detached(void *address) {
    return address == MPI_BUFFER_AUTOMATIC ? &LINKED(buffer_automatic) : address;
}

static inline MPI_Status *status_of(MPI_Status *status) {
    bool is_ignored = status == &mpipriv1_.status_ignore || status == &mpipriv2_.statuses_ignore ||
                      status == &MPIR_F08_MPI_STATUS_IGNORE_OBJ || status == &MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
    return is_ignored ? MPI_STATUS_IGNORE : status;
}

static inline int *weights_of(int *weights) {
    if (weights == &mpifcmb5_ || weights == &LINKED(unweighted)) return MPI_UNWEIGHTED;
    return weights == &mpifcmb9_ || weights == &LINKED(weights_empty) ? MPI_WEIGHTS_EMPTY : weights;
}

/* Fortran has predefined keys of its own, for which the layer already gives integers. */
static inline bool read_predefined(int key, void *value, MPI_Aint *integer) { return false; }

/* The part of binding.h that is the standard ABI's. */

/* The ABI gives a predefined handle the same value in both languages. */
#define HANDLE(Type, fromint)                                                                 \
    static inline MPI_##Type to_##Type(MPI_Fint handle) {                                     \
        return (unsigned)handle < 4096 ? (MPI_##Type)(intptr_t)handle : fromint(handle);      \
    }
HANDLE(Comm, PMPI_Comm_fromint)
HANDLE(Datatype, PMPI_Type_fromint)
HANDLE(Errhandler, PMPI_Errhandler_fromint)
HANDLE(File, PMPI_File_fromint)
HANDLE(Group, PMPI_Group_fromint)
HANDLE(Info, PMPI_Info_fromint)
HANDLE(Message, PMPI_Message_fromint)
HANDLE(Op, PMPI_Op_fromint)
HANDLE(Request, PMPI_Request_fromint)
HANDLE(Session, PMPI_Session_fromint)
HANDLE(Win, PMPI_Win_fromint)

/* The common block that `mpif.h` and both modules declare. */
typedef struct {
    MPI_Fint bottom, in_place, buffer_automatic, errcodes_ignore, unweighted, weights_empty;
    MPI_Status status_ignore, statuses_ignore;
} Sentinels;
EXPORT extern Sentinels farside_mpi_sentinels_;
#define SENTINEL(name) ((void *)&farside_mpi_sentinels_.name)

static inline void *buffer_of(void *address) {
    if ((uintptr_t)address - (uintptr_t)SENTINEL(bottom) >= sizeof(Sentinels)) return address;
    if (address == SENTINEL(in_place)) return MPI_IN_PLACE;
    return address == SENTINEL(buffer_automatic) ? MPI_BUFFER_AUTOMATIC : MPI_BOTTOM;
}

static inline void *detached(void *address) {
    return address == MPI_BUFFER_AUTOMATIC ? SENTINEL(buffer_automatic) : address;
}

static inline MPI_Status *status_of(MPI_Status *status) {
    bool is_ignored = status == SENTINEL(status_ignore) || status == SENTINEL(statuses_ignore);
    return is_ignored ? MPI_STATUS_IGNORE : status;
}

static inline int *weights_of(int *weights) {
    if (weights == SENTINEL(unweighted)) return MPI_UNWEIGHTED;
    return weights == SENTINEL(weights_empty) ? MPI_WEIGHTS_EMPTY : weights;
}

/* Gives Fortran's value of an attribute that is predefined, and a pointer only in C. */
bool read_predefined(int key, void *value, MPI_Aint *integer);

/* What MPICH's modules define, under the names that gfortran gives it. aliases.ld has more. */

#include "binding.h"

/* They are aligned as strictly as any compiler aligns a common block. */
_Alignas(64) struct Buffers mpipriv1_;
_Alignas(64) struct Arrays mpipriv2_;
_Alignas(64) MPI_Fint mpifcmb5_, mpifcmb9_, mpifcmba_;
EXPORT _Alignas(64) char mpiprivc_[2];

MPI_Fint MPIR_F08_MPI_BOTTOM, MPIR_F08_MPI_IN_PLACE;
MPI_Fint LINKED(buffer_automatic), LINKED(unweighted), LINKED(weights_empty);
EXPORT MPI_Fint LINKED(errcodes_ignore);
EXPORT char LINKED(argv_null), LINKED(argvs_null);

/* A program whose main part is in C may call it too. */
EXPORT __attribute__((constructor)) void mpirinitf_(void) {
    MPI_F_STATUS_IGNORE = (MPI_Fint *)&mpipriv1_.status_ignore;
    MPI_F_STATUSES_IGNORE = (MPI_Fint *)&mpipriv2_.statuses_ignore;
}

/* An array's descriptor, as gfortran has had it since version 8. */
typedef struct {
    void *base;
    ptrdiff_t offset;
    size_t element;
    int version;
    signed char rank, type;
    short attribute;
    /* The bytes of a stride of 1. */
    ptrdiff_t span;
    struct {
        ptrdiff_t stride, lower, upper;
    } dimensions[];
} Descriptor;

void read_native(const void *descriptor, Section *section) {
    const Descriptor *array = descriptor;
    start_section(section, array->base, array->element);
    for (int i = 0; i < array->rank; i++)
        add_dimension(section, array->dimensions[i].upper - array->dimensions[i].lower + 1,
                      array->dimensions[i].stride * array->span);
}

/* ---- Comparing handles ------------------------------------------------------------------------ */

static int is_same(const MPI_Fint *a, const MPI_Fint *b) { return *a == *b; }
static int is_other(const MPI_Fint *a, const MPI_Fint *b) { return *a != *b; }

#define OPERATOR(handle, word, function)                                                           \
    ALIAS(__mpi_constants_MOD_##handle##word, function);                                           \
    ALIAS(__mpi_f08_types_MOD_mpi_##handle##_##word, function);                                    \
    ALIAS(__mpi_f08_types_MOD_mpi_##handle##_f08_##word##_f, function);                            \
    ALIAS(__mpi_f08_types_MOD_mpi_##handle##_f_##word##_f08, function);
#define COMPARE(handle) OPERATOR(handle, eq, is_same) OPERATOR(handle, neq, is_other)

COMPARE(comm) COMPARE(datatype) COMPARE(errhandler) COMPARE(file) COMPARE(group) COMPARE(info)
COMPARE(message) COMPARE(op) COMPARE(request) COMPARE(session) COMPARE(win)

/* ---- MPI_Sizeof of `use mpi`, for a scalar and for an array ----------------------------------- */

#define SIZEOF(kind, bytes)                                                                        \
    EXPORT void __mpi_sizeofs_MOD_mpi_sizeof_##kind(void *x, MPI_Fint *size, MPI_Fint *ierror) {   \
        *size = bytes, *ierror = MPI_SUCCESS;                                                      \
    }                                                                                              \
    ALIAS(__mpi_sizeofs_MOD_mpi_sizeof_##kind##v, __mpi_sizeofs_MOD_mpi_sizeof_##kind);

SIZEOF(ch1, 1) SIZEOF(l4, 4) SIZEOF(i1, 1) SIZEOF(i2, 2) SIZEOF(i4, 4) SIZEOF(i8, 8)
SIZEOF(r4, 4) SIZEOF(r8, 8) SIZEOF(cx8, 8) SIZEOF(cx16, 16)
/* MPICH 4.0's names. */
SIZEOF(ch, 1) SIZEOF(l, 4) SIZEOF(i, 4) SIZEOF(r, 4) SIZEOF(d, 8) SIZEOF(cx, 8)

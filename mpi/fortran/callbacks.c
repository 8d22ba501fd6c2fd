/* C callbacks that call Fortran ones, and the callbacks that MPI predefines for Fortran. */

#include "binding.h"

#include <pthread.h>
#include <search.h>

Relay *new_relay(Relay relay) {
    Relay *kept = allocate(sizeof relay);
    *kept = relay;
    return kept;
}

/* ---- Attributes ------------------------------------------------------------------------------- */

typedef struct {
    int key;
    Relay *relay;
} Kept;

static int by_key(const void *a, const void *b) { return ((Kept *)a)->key - ((Kept *)b)->key; }

void keep_relay(Relay *relay, int key) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static void *tree;
    Kept *new = allocate(sizeof *new);
    *new = (Kept){key, relay};
    pthread_mutex_lock(&lock);
    Kept **found = tsearch(new, &tree, by_key);
    if (found && *found != new) {
        free((*found)->relay);
        (*found)->relay = relay;
        free(new);
    }
    pthread_mutex_unlock(&lock);
}

MPI_Aint attribute_of(int key, void *value) {
    MPI_Aint integer;
    if (read_predefined(key, value, &integer)) return integer;
    PMPIX_Attr_to_integer(value, &integer);
    return integer;
}

void *attribute_for(MPI_Aint integer) {
    void *value;
    PMPIX_Attr_from_integer(integer, &value);
    return value;
}

/* Defines the relays and the predefined callbacks for attributes whose values are of one type. */
#define ATTRIBUTES(Value, copy_name, delete_name, duplicate_name)                                  \
    typedef void Copy_##Value(MPI_Fint *owner, MPI_Fint *key, Value *state, Value *value,          \
                              Value *copy, MPI_Fint *flag, MPI_Fint *ierror);                      \
    typedef void Delete_##Value(MPI_Fint *owner, MPI_Fint *key, Value *value, Value *state,        \
                                MPI_Fint *ierror);                                                 \
                                                                                                   \
    int copy_name(void *owner, int key, Relay *relay, void *value, void **copy, int *flag) {       \
        MPI_Fint handle = TO_FORTRAN(owner), code = MPI_SUCCESS;                                   \
        Value state = relay->state, old = attribute_of(key, value), new = 0;                       \
        ((Copy_##Value *)relay->procedures[0])(&handle, &key, &state, &old, &new, flag, &code);    \
        *copy = new == old ? value : attribute_for(new); /* a pointer of C's stays one */          \
        return code;                                                                               \
    }                                                                                              \
                                                                                                   \
    int delete_name(void *owner, int key, void *value, Relay *relay) {                             \
        MPI_Fint handle = TO_FORTRAN(owner), code = MPI_SUCCESS;                                   \
        Value state = relay->state, old = attribute_of(key, value);                                \
        ((Delete_##Value *)relay->procedures[1])(&handle, &key, &old, &state, &code);              \
        return code;                                                                               \
    }                                                                                              \
                                                                                                   \
    EXPORT void duplicate_name(MPI_Fint *owner, MPI_Fint *key, Value *state, Value *value,         \
                               Value *copy, MPI_Fint *flag, MPI_Fint *ierror) {                    \
        *copy = *value, *flag = true, *ierror = MPI_SUCCESS;                                       \
    }

ATTRIBUTES(MPI_Aint, relay_copy_attr, relay_delete_attr, mpi_comm_dup_fn_)
ATTRIBUTES(MPI_Fint, relay_copy_fn, relay_delete_fn, mpi_dup_fn_)

EXPORT void mpi_null_copy_fn_(void *owner, void *key, void *state, void *value, void *copy,
                              MPI_Fint *flag, MPI_Fint *ierror) {
    *flag = false, *ierror = MPI_SUCCESS;
}

EXPORT void mpi_null_delete_fn_(void *owner, void *key, void *value, void *state, MPI_Fint *ierror) {
    *ierror = MPI_SUCCESS;
}

ALIAS(mpi_type_dup_fn_, mpi_comm_dup_fn_);
ALIAS(mpi_win_dup_fn_, mpi_comm_dup_fn_);
ALIAS(mpi_comm_null_copy_fn_, mpi_null_copy_fn_);
ALIAS(mpi_type_null_copy_fn_, mpi_null_copy_fn_);
ALIAS(mpi_win_null_copy_fn_, mpi_null_copy_fn_);
ALIAS(mpi_comm_null_delete_fn_, mpi_null_delete_fn_);
ALIAS(mpi_type_null_delete_fn_, mpi_null_delete_fn_);
ALIAS(mpi_win_null_delete_fn_, mpi_null_delete_fn_);

/* ---- Generalized requests --------------------------------------------------------------------- */

int relay_query_fn(void *state, MPI_Status *status) {
    typedef void Query(MPI_Aint *state, MPI_Status *status, MPI_Fint *ierror);
    Relay *relay = state;
    MPI_Fint code = MPI_SUCCESS;
    ((Query *)relay->procedures[0])(&relay->state, status, &code);
    return code;
}

/* It is a request's last callback. */
int relay_free_fn(void *state) {
    typedef void Free(MPI_Aint *state, MPI_Fint *ierror);
    Relay *relay = state;
    MPI_Fint code = MPI_SUCCESS;
    ((Free *)relay->procedures[1])(&relay->state, &code);
    free(relay);
    return code;
}

int relay_cancel_fn(void *state, int is_complete) {
    typedef void Cancel(MPI_Aint *state, MPI_Fint *is_complete, MPI_Fint *ierror);
    Relay *relay = state;
    MPI_Fint code = MPI_SUCCESS;
    ((Cancel *)relay->procedures[2])(&relay->state, &is_complete, &code);
    return code;
}

/* ---- Data representations, which are never unregistered --------------------------------------- */

#define CONVERSION(name, index, Count)                                                             \
    int name(void *memory, MPI_Datatype type, Count count, void *file, MPI_Offset position,        \
             void *state) {                                                                        \
        typedef void Convert(void *memory, MPI_Fint *type, Count *count, void *file,               \
                             MPI_Offset *position, MPI_Aint *state, MPI_Fint *ierror);             \
        Relay *relay = state;                                                                      \
        MPI_Fint handle = TO_FORTRAN(type), code = MPI_SUCCESS;                                    \
        ((Convert *)relay->procedures[index])(memory, &handle, &count, file, &position,            \
                                              &relay->state, &code);                               \
        return code;                                                                               \
    }

CONVERSION(relay_read_conversion_fn, 0, int)
CONVERSION(relay_write_conversion_fn, 1, int)
CONVERSION(relay_read_conversion_fn_c, 0, MPI_Count)
CONVERSION(relay_write_conversion_fn_c, 1, MPI_Count)

int relay_dtype_file_extent_fn(MPI_Datatype type, MPI_Aint *extent, void *state) {
    typedef void Extent(MPI_Fint *type, MPI_Aint *extent, MPI_Aint *state, MPI_Fint *ierror);
    Relay *relay = state;
    MPI_Fint handle = TO_FORTRAN(type), code = MPI_SUCCESS;
    ((Extent *)relay->procedures[2])(&handle, extent, &relay->state, &code);
    return code;
}

/* Only their addresses are used. */
EXPORT void mpi_conversion_fn_null_(void) {}
EXPORT void mpi_conversion_fn_null_c_(void) {}

bool is_null_conversion(Procedure *procedure) {
    return procedure == mpi_conversion_fn_null_ || procedure == mpi_conversion_fn_null_c_;
}

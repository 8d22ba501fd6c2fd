/* What the generated functions use to turn Fortran's arguments into C's, and back. */

#ifndef FARSIDE_BINDING_H
#define FARSIDE_BINDING_H

#include <limits.h>
#include <mpix.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

/* The library is built with hidden symbols, but for those that have this. */
#define EXPORT __attribute__((visibility("default")))

/* ---- Handles ---------------------------------------------------------------------------------- */

/* A handle's integer is its low half. So the address of a C handle also serves as that of a Fortran
 * one, and reductions and error handlers are called with no relay. */
#define TO_FORTRAN(handle) ((MPI_Fint)(intptr_t)(handle))
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a handle must start with its low half");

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

/* ---- Constants that are known by their addresses ---------------------------------------------- */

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

/* ---- Strings and arrays: arguments.c ---------------------------------------------------------- */

/* Never null: without memory, it ends the job. */
void *allocate(size_t bytes);

/* Memory that lasts for one call. What does not fit in `room` is a chain of allocations. */
typedef struct {
    size_t used;
    void **chain;
    void *room[128];
} Scratch;

static inline void open_scratch(Scratch *scratch) { scratch->used = 0, scratch->chain = NULL; }
/* A negative count is left for the call to refuse. */
void *take_scratch(Scratch *scratch, MPI_Count count, size_t each);
void close_scratch(Scratch *scratch);

/* No call gives a longer string, with its NUL. */
enum { LONGEST_STRING = MPI_MAX_LIBRARY_VERSION_STRING };

/* The text without its trailing blanks, and without the leading ones unless it `keeps_indent`. */
char *string_of(Scratch *scratch, const char *text, size_t length, bool keeps_indent);
/* Stores as much as fits, and pads it with blanks. */
void give_string(char *into, size_t length, const char *text);

/* Adds 1 to each index that is not MPI_UNDEFINED. */
void count_from_one(int indices[], int count);

/* The lengths of a collective's arrays of datatypes. */
int count_peers(MPI_Comm comm);
int count_indegree(MPI_Comm comm);
int count_outdegree(MPI_Comm comm);

/* ---- Array sections: sections.c --------------------------------------------------------------- */

/* What may be done if a section has gaps that no datatype skips. */
typedef enum { COPY_IN, COPY_IN_AND_OUT, NO_COPY, FIRST_ELEMENT } Way;

/* What one call has made for its sections. It starts as zeroes. */
typedef struct {
    /* If it is not 0, a handler has seen it, and the call must not be made. */
    int error;
    int type_count;
    MPI_Datatype types[2];
    struct Copy *copies;
} Sections;

/* The address to pass for the array that the compiler's `descriptor` describes. If `type` is not
 * null, that and `count` may be changed to describe the section where it is. */
void *section_of(Sections *sections, const void *descriptor, Way way, MPI_Count *count,
                 MPI_Datatype *type);

void end_sections(Sections *sections, int code, MPI_Request request);

/* After a call that gave `code`. Its request, if it made one, takes over the copies. */
static inline void close_sections(Sections *sections, int code, MPI_Request request) {
    if (sections->type_count || sections->copies) end_sections(sections, code, request);
}

/* ---- Callbacks and attributes: callbacks.c ---------------------------------------------------- */

typedef void Procedure(void);

/* The state of C callbacks that call Fortran ones. Those are in the order of the call's arguments. */
typedef struct {
    Procedure *procedures[3];
    MPI_Aint state;
} Relay;

Relay *new_relay(Relay relay);
/* A key may be used after it is freed, so its relay is kept until another key has its number. */
void keep_relay(Relay *relay, int key);

int relay_copy_attr(void *owner, int key, Relay *relay, void *value, void **copy, int *flag);
int relay_delete_attr(void *owner, int key, void *value, Relay *relay);
int relay_copy_fn(void *owner, int key, Relay *relay, void *value, void **copy, int *flag);
int relay_delete_fn(void *owner, int key, void *value, Relay *relay);
MPI_Grequest_query_function relay_query_fn;
MPI_Grequest_free_function relay_free_fn;
MPI_Grequest_cancel_function relay_cancel_fn;
MPI_Datarep_conversion_function relay_read_conversion_fn, relay_write_conversion_fn;
MPI_Datarep_conversion_function_c relay_read_conversion_fn_c, relay_write_conversion_fn_c;
MPI_Datarep_extent_function relay_dtype_file_extent_fn;
bool is_null_conversion(Procedure *procedure);

/* What Fortran gets for an attribute's value. Most predefined ones are pointers only in C. */
MPI_Aint attribute_of(int key, void *value);
/* The value for an attribute that Fortran sets. */
void *attribute_for(MPI_Aint integer);

#endif

/* What the generated functions use to turn Fortran's arguments into C's, and back.
 *
 * All here serves MPICH's ABI too. For that, mpich/fortran has another abi.h and abi.c. */

#ifndef FARSIDE_BINDING_H
#define FARSIDE_BINDING_H

#include <limits.h>
#include <mpix.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

/* The library is built with hidden symbols, but for those that have this. */
#define EXPORT __attribute__((visibility("default")))
#define ALIAS(name, same) EXPORT __typeof__(same) name __attribute__((alias(#same)))

typedef void Procedure(void);

/* A handle's integer is its low half. So the address of a C handle also serves as that of a Fortran
 * one, and reductions and error handlers are called with no relay. */
#define TO_FORTRAN(handle) ((MPI_Fint)(intptr_t)(handle))
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a handle must start with its low half");

/* Handles, and the constants that are known by their addresses. */
#include "abi.h"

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

enum { MAX_RANK = 15 };

/* Runs of adjacent bytes, repeated along `rank` dimensions. With none it has no gaps. */
typedef struct {
    char *base;
    size_t element, run;
    int rank;
    struct {
        ptrdiff_t extent, stride;
    } dimensions[MAX_RANK];
} Section;

/* Fills in a section from an array's descriptor, by the next two functions. */
typedef void Reader(const void *descriptor, Section *section);

static inline void start_section(Section *section, void *base, size_t element) {
    section->base = base, section->run = section->element = element, section->rank = 0;
}

/* The stride is in bytes. An array that is empty, or of assumed size, gets a run of 0. */
static inline void add_dimension(Section *section, ptrdiff_t extent, ptrdiff_t stride) {
    if (extent <= 0) {
        section->run = 0;
    } else if (!section->rank && stride == (ptrdiff_t)section->run) {
        section->run *= extent;
    } else if (extent > 1) {
        section->dimensions[section->rank].extent = extent;
        section->dimensions[section->rank++].stride = stride;
    }
}

/* In abi.c. For the descriptor that the compiler gives a procedure without BIND(C). */
Reader read_native;
/* For the one that a procedure with BIND(C) gets. MPICH's ABI has none, nor the next function. */
Reader read_standard;

/* Hands the call of such a procedure to a profiling tool, which has no BIND(C), and says whether it
 * could. `arrays` has a bit for each argument that is a descriptor. */
enum { MAX_ARGUMENTS = 16 };
bool call_tool(Procedure *tool, void *arguments[MAX_ARGUMENTS], unsigned arrays);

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

/* The address to pass for the array that `descriptor` describes. If `type` is not null, that and
 * `count` may be changed to describe the section where it is. */
void *section_of(Sections *sections, Reader *read, const void *descriptor, Way way, MPI_Count *count,
                 MPI_Datatype *type);

void end_sections(Sections *sections, int code, MPI_Request request);

/* After a call that gave `code`. Its request, if it made one, takes over the copies. */
static inline void close_sections(Sections *sections, int code, MPI_Request request) {
    if (sections->type_count || sections->copies) end_sections(sections, code, request);
}

/* ---- Callbacks and attributes: callbacks.c ---------------------------------------------------- */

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

/* What Fortran gets for an attribute's value. */
MPI_Aint attribute_of(int key, void *value);
/* The value for an attribute that Fortran sets. */
void *attribute_for(MPI_Aint integer);

#endif

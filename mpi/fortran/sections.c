/* Array sections with gaps. A call treats one as if its elements lay in a row (MPI 5.0, section
 * 19.1.12), either through a datatype that skips the gaps or by working on a copy. */

#include "binding.h"

#include <pthread.h>
#include <string.h>

/* The bytes of its first `rank` dimensions, without the gaps. */
static size_t packed_size(const Section *section, int rank) {
    size_t size = section->run;
    for (int i = 0; i < rank; i++) size *= section->dimensions[i].extent;
    return size;
}

/* ---- Refusals --------------------------------------------------------------------------------- */

static int has_gaps, is_too_short;

static int add_error(int class, const char *text) {
    int code;
    PMPI_Add_error_code(class, &code);
    PMPI_Add_error_string(code, text);
    return code;
}

static void add_errors(void) {
    has_gaps = add_error(MPI_ERR_BUFFER, "this call cannot use an array section with such gaps. "
                                         "Pass a contiguous array");
    is_too_short = add_error(MPI_ERR_COUNT, "the count and datatype reach beyond the array section. "
                                            "Pass a smaller count, or the whole array");
}

static void *refuse(Sections *sections, const int *code) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, add_errors);
    if (!sections->error) PMPI_Comm_call_errhandler(MPI_COMM_SELF, sections->error = *code);
    return NULL;
}

/* ---- In place, by a datatype ------------------------------------------------------------------ */

/* A committed type for the first `count` instances of `unit`, of which each run holds `each`. They
 * are some whole slices of the last dimension, then some of the one before, and so on. Every call with
 * a section pays for this, so it makes only the types that it needs: one for a whole row. */
static MPI_Datatype first_instances(const Section *section, MPI_Count count, MPI_Datatype unit,
                                    MPI_Count each) {
    MPI_Datatype slices[MAX_RANK], parts[MAX_RANK + 1], all;
    MPI_Count lengths[MAX_RANK + 1], starts[MAX_RANK + 1], start = 0, runs = count / each;
    int rank = section->rank, made = 0;
    slices[0] = unit;
    for (int i = 0; i + 1 < rank; i++)
        PMPI_Type_create_hvector_c(section->dimensions[i].extent, i ? 1 : each,
                                   section->dimensions[i].stride, slices[i], slices + i + 1);
    for (int i = rank - 1; i >= 0; i--) {
        MPI_Count runs_in_slice = packed_size(section, i) / section->run, whole = runs / runs_in_slice;
        if (!whole) continue;
        PMPI_Type_create_hvector_c(whole, i ? 1 : each, section->dimensions[i].stride, slices[i],
                                   parts + made);
        lengths[made] = 1, starts[made++] = start;
        start += whole * section->dimensions[i].stride, runs %= runs_in_slice;
    }
    if (made == 1 && count % each == 0) {
        all = parts[--made];
    } else {
        parts[made] = unit, lengths[made] = count % each, starts[made] = start;
        PMPI_Type_create_struct_c(made + 1, lengths, starts, parts, &all);
    }
    PMPI_Type_commit(&all);
    while (made) PMPI_Type_free(parts + --made);
    for (int i = 1; i < rank; i++) PMPI_Type_free(slices + i);
    return all;
}

/* Whether `count` instances of `type` lie within the section's packed form. If so, `each` is how
 * many of them fill a run, or 0 if one would straddle a gap. */
static bool fits(const Section *section, MPI_Count count, MPI_Datatype type, MPI_Count *each) {
    MPI_Aint low = 0, extent = 0, first = 0, span = 0, last, size = packed_size(section, section->rank);
    PMPI_Type_get_extent(type, &low, &extent);
    PMPI_Type_get_true_extent(type, &first, &span);
    bool is_tidy = extent > 0 && first >= 0 && first + span <= extent;
    *each = is_tidy && section->run % extent == 0 ? section->run / extent : 0;
    if (__builtin_mul_overflow(count - 1, extent, &last)) return false;
    return !span || (first >= 0 && last >= -first && first + span <= size && last <= size - first - span);
}

/* ---- On a copy -------------------------------------------------------------------------------- */

typedef struct Copy {
    struct Copy *next;
    Section section;
    bool is_written;
    _Alignas(16) char bytes[];
} Copy;

/* Copies `count` runs, which lie so many bytes apart on each side. */
__attribute__((always_inline)) static inline void copy_runs(char *into, ptrdiff_t into_stride, const char *from,
                                                            ptrdiff_t from_stride, ptrdiff_t count, size_t run) {
    for (ptrdiff_t i = 0; i < count; i++) memcpy(into + i * into_stride, from + i * from_stride, run);
}

/* Copies the first `rank` dimensions from `place` on, and returns the end of what it took in `packed`.
 * There is at least one. */
static char *move(const Section *section, int rank, char *place, char *packed, bool unpacks) {
    ptrdiff_t extent = section->dimensions[rank - 1].extent, stride = section->dimensions[rank - 1].stride;
    if (rank > 1) {
        for (ptrdiff_t i = 0; i < extent; i++) packed = move(section, rank - 1, place + i * stride, packed, unpacks);
        return packed;
    }
    char *into = unpacks ? place : packed, *from = unpacks ? packed : place;
    ptrdiff_t run = section->run, into_stride = unpacks ? stride : run, from_stride = unpacks ? run : stride;
    /* With a constant size, a copy is one load and one store. */
    switch (run) {
    case 4: copy_runs(into, into_stride, from, from_stride, extent, 4); break;
    case 8: copy_runs(into, into_stride, from, from_stride, extent, 8); break;
    case 16: copy_runs(into, into_stride, from, from_stride, extent, 16); break;
    default: copy_runs(into, into_stride, from, from_stride, extent, run);
    }
    return packed + extent * run;
}

static void follow(int event, void *copies) {
    for (Copy *copy = copies, *next; copy; copy = next) {
        const Section *section = &copy->section;
        next = copy->next;
        if (event == MPIX_EVENT_START || (event == MPIX_EVENT_COMPLETE && copy->is_written))
            move(section, section->rank, section->base, copy->bytes, event == MPIX_EVENT_COMPLETE);
        if (event == MPIX_EVENT_FREE) free(copy);
    }
}

static void *copy_of(Sections *sections, const Section *section, bool is_written) {
    Copy *copy = allocate(sizeof *copy + packed_size(section, section->rank));
    *copy = (Copy){sections->copies, *section, is_written};
    move(section, section->rank, section->base, copy->bytes, false);
    sections->copies = copy;
    return copy->bytes;
}

/* ---- The choice ------------------------------------------------------------------------------- */

void *section_of(Sections *sections, Reader *read, const void *descriptor, Way way, MPI_Count *count,
                 MPI_Datatype *type) {
    Section section;
    read(descriptor, &section);
    if (!section.rank || !section.run || way == FIRST_ELEMENT) return buffer_of(section.base);
    if (type) {
        MPI_Count each;
        /* The call itself refuses a negative count, or the lack of a type. */
        if (*count <= 0 || *type == MPI_DATATYPE_NULL) return section.base;
        if (!fits(&section, *count, *type, &each)) return refuse(sections, &is_too_short);
        if (each) {
            *type = first_instances(&section, *count, *type, each), *count = 1;
            sections->types[sections->type_count++] = *type;
            return section.base;
        }
    }
    return way == NO_COPY ? refuse(sections, &has_gaps) : copy_of(sections, &section, way != COPY_IN);
}

void end_sections(Sections *sections, int code, MPI_Request request) {
    for (int i = 0; i < sections->type_count; i++) PMPI_Type_free(sections->types + i);
    if (!code && request != MPI_REQUEST_NULL && sections->copies) {
        PMPIX_Request_observe(request, follow, sections->copies);
    } else {
        /* Even a call that fails may have received something. */
        follow(MPIX_EVENT_COMPLETE, sections->copies);
        follow(MPIX_EVENT_FREE, sections->copies);
    }
}

/* ---- The two calls that C lacks --------------------------------------------------------------- */

EXPORT void mpi_sizeof_(const void *descriptor, MPI_Fint *size, MPI_Fint *ierror) {
    Section section;
    read_native(descriptor, &section);
    *size = section.element;
    if (ierror) *ierror = MPI_SUCCESS;
}

/* The compiler cannot see that it does nothing. */
EXPORT void mpi_f_sync_reg_(void *buffer) {}

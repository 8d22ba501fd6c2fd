/* What is the standard ABI's, or the Fortran compiler's: constants, and arrays' descriptors. */

#include "binding.h"

#include <ISO_Fortran_binding.h>

/* They are aligned as strictly as any compiler aligns a common block. */
_Alignas(64) Sentinels farside_mpi_sentinels_;
EXPORT _Alignas(64) char farside_mpi_arguments_[2];

__attribute__((constructor)) static void tell_c_the_addresses(void) {
    MPI_F_STATUS_IGNORE = SENTINEL(status_ignore), MPI_F_STATUSES_IGNORE = SENTINEL(statuses_ignore);
    MPI_F08_STATUS_IGNORE = SENTINEL(status_ignore), MPI_F08_STATUSES_IGNORE = SENTINEL(statuses_ignore);
}

bool read_predefined(int key, void *value, MPI_Aint *integer) {
    switch (key) {
    case MPI_TAG_UB ... MPI_UNIVERSE_SIZE:
    case MPI_WIN_DISP_UNIT:
    case MPI_WIN_CREATE_FLAVOR:
    case MPI_WIN_MODEL:
        return *integer = *(int *)value, true;
    case MPI_WIN_SIZE:
        return *integer = *(MPI_Aint *)value, true;
    }
    return false;
}

/* ---- Descriptors ------------------------------------------------------------------------------ */

/* In descriptors.f90. Each calls `next` with the other form of a descriptor, and with `state`. */
void farside_mpi_to_standard_(const void *descriptor, Procedure *next, void *state);
void farside_mpi_to_native(const CFI_cdesc_t *descriptor, Procedure *next, void *state);

void read_standard(const void *descriptor, Section *section) {
    const CFI_cdesc_t *array = descriptor;
    start_section(section, array->base_addr, array->elem_len);
    for (int i = 0; i < array->rank; i++) add_dimension(section, array->dim[i].extent, array->dim[i].sm);
}

void read_native(const void *descriptor, Section *section) {
    farside_mpi_to_standard_(descriptor, (Procedure *)read_standard, section);
}

/* A call on its way to a tool. */
typedef struct {
    Procedure *tool;
    void **arguments;
    /* A bit for each argument that is still a standard descriptor. */
    unsigned arrays;
} Handover;

static void hand_over(Handover *call);

static void take_native(void *descriptor, Handover *call) {
    call->arguments[__builtin_ctz(call->arrays)] = descriptor;
    call->arrays &= call->arrays - 1;
    hand_over(call);
}

/* A native descriptor lives in its converter's frame, so the conversions nest around the tool. That
 * ignores further arguments, as the calling convention allows. */
static void hand_over(Handover *call) {
    typedef void *A;
    void **a = call->arguments;
    if (call->arrays)
        farside_mpi_to_native(a[__builtin_ctz(call->arrays)], (Procedure *)take_native, call);
    else
        ((void (*)(A, A, A, A, A, A, A, A, A, A, A, A, A, A, A, A))call->tool)(
            a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12], a[13], a[14], a[15]);
}

/* gfortran's descriptors count strides in elements, and it converts any other stride wrongly. */
static bool has_whole_strides(const CFI_cdesc_t *array) {
    for (int i = 0; i < array->rank; i++)
        if (!array->elem_len || array->dim[i].sm % (ptrdiff_t)array->elem_len) return false;
    return true;
}

bool call_tool(Procedure *tool, void *arguments[MAX_ARGUMENTS], unsigned arrays) {
    for (int i = 0; i < MAX_ARGUMENTS; i++)
        if (arrays >> i & 1 && !has_whole_strides(arguments[i])) return false;
    hand_over(&(Handover){tool, arguments, arrays});
    return true;
}

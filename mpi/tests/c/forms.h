/* Runs a collective in the form that `form` names. */

#include "check.h"

#define WORLD MPI_COMM_WORLD
static enum { BLOCKING, NONBLOCKING, PERSISTENT, FORMS } form;

#define RUN(call, nonblocking, ...) RUN_AS(call, nonblocking, call##_init, __VA_ARGS__)
#define RUN_C(call, nonblocking, ...) RUN_AS(call##_c, nonblocking##_c, call##_init_c, __VA_ARGS__)
#define RUN_AS(call, nonblocking, init, ...)                            \
    do {                                                                \
        MPI_Request request_ = MPI_REQUEST_NULL;                        \
        if (form == BLOCKING) OK(MPI_##call(__VA_ARGS__));              \
        if (form == NONBLOCKING) OK(MPI_##nonblocking(__VA_ARGS__, &request_)); \
        if (form == PERSISTENT) OK(MPI_##init(__VA_ARGS__, MPI_INFO_NULL, &request_)); \
        if (form == PERSISTENT) OK(MPI_Start(&request_));               \
        OK(MPI_Wait(&request_, MPI_STATUS_IGNORE));                     \
        if (form == PERSISTENT) OK(MPI_Request_free(&request_));        \
        CHECK(request_ == MPI_REQUEST_NULL);                            \
    } while (0)

/* `count` of every other int, with an extent of twice that. */
static inline MPI_Datatype every_other(int count) {
    MPI_Datatype spaced, even;
    OK(MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced));
    OK(MPI_Type_contiguous(count, spaced, &even));
    OK(MPI_Type_commit(&even));
    OK(MPI_Type_free(&spaced));
    return even;
}

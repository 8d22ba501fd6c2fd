/* Assertions for the test programs. One that fails ends the job. */

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* This process in MPI_COMM_WORLD, after start(). */
static int rank, size;

#define FAIL(...)                                                     \
    (fprintf(stderr, "%s:%d: rank %d: ", __FILE__, __LINE__, rank),   \
     fprintf(stderr, __VA_ARGS__), fputc('\n', stderr), exit(1))

#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s is false", #condition))

#define EQUAL(actual, expected)                                                       \
    do {                                                                              \
        long long got_ = (long long)(actual), wanted_ = (long long)(expected);        \
        if (got_ != wanted_) FAIL("%s is %lld, not %lld", #actual, got_, wanted_);    \
    } while (0)

/* The call gives an error of that class, whose string contains `words`. */
#define FAILS_WITH(call, class, words)                                                \
    do {                                                                              \
        int code_ = (call), class_, length_;                                          \
        char text_[MPI_MAX_ERROR_STRING];                                             \
        MPI_Error_class(code_, &class_);                                              \
        MPI_Error_string(code_, text_, &length_);                                     \
        if (class_ != (class) || !strstr(text_, words))                               \
            FAIL("%s gave class %d, not %s with \"%s\": %s", #call, class_, #class,   \
                 words, text_);                                                       \
    } while (0)

#define FAILS(call, class) FAILS_WITH(call, class, "")
#define OK(call) FAILS(call, MPI_SUCCESS)

/* Starts MPI at a level of thread support, with errors returned to the caller. */
static inline void start_at(int level) {
    int provided;
    OK(MPI_Init_thread(NULL, NULL, level, &provided));
    EQUAL(provided, level);
    OK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
    OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
    OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
    OK(MPI_Comm_size(MPI_COMM_WORLD, &size));
}

static inline void start(void) { start_at(MPI_THREAD_SINGLE); }

/* What main returns. */
static inline int finish(void) {
    OK(MPI_Finalize());
    return 0;
}

/* What the parts of the C test share. It runs as 4 ranks, and a failed assertion ends the job. */

#include <farside_mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIZE = 4 };
extern int rank, left, right; /* in `world`, and its neighbours in a ring */
extern farside_team world;

#define FAIL(...)                                                   \
    (fprintf(stderr, "%s:%d: rank %d: ", __FILE__, __LINE__, rank), \
     fprintf(stderr, __VA_ARGS__), fputc('\n', stderr), exit(1))

#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s is false", #condition))

#define OK(call) ((call) == FARSIDE_OK ? (void)0 : FAIL("%s", farside_last_error()))

/* The call gives FARSIDE_ERR_code, with a message that contains `words`. */
#define FAILS(call, code, words)                                                       \
    do {                                                                               \
        int got_ = (call);                                                             \
        if (got_ != FARSIDE_ERR_##code || !strstr(farside_last_error(), words))        \
            FAIL("%s gave %d, not %s with \"%s\": %s", #call, got_, #code, words,      \
                 got_ ? farside_last_error() : "");                                    \
    } while (0)

/* The array holds the values that follow. */
#define HOLDS(type, array, ...) CHECK(!memcmp(array, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__})))

/* It is farside's, since an MPI's may spin for whole time slices when ranks outnumber cores. */
void barrier(void);
/* One whole run. */
void run(farside_plan plan);
/* Attaches the region that the right neighbour passes. */
farside_remote attach_right(farside_region region);

void test_access(void), test_beside(void), test_huge(void), test_jobs(void), test_manual(void),
    test_plans(void), test_refusals(void);

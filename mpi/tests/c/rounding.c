/* Built-in reductions round to nearest and keep subnormals, in any mode, and leave the mode alone. */

#include "check.h"

#include <fenv.h>
#include <float.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

/* Checks `a + b` of two ranks through a collective, locally, and in a window. */
#define SUM_IS(type, datatype, a, b, sum)                                              \
    do {                                                                               \
        static const type operands[2] = {a, b}, expected = sum;                        \
        type found[3] = {0, b, 0}, *base;                                              \
        MPI_Win win;                                                                   \
        OK(MPI_Allreduce(operands + rank, found, 1, datatype, MPI_SUM, MPI_COMM_WORLD)); \
        OK(MPI_Reduce_local(operands, found + 1, 1, datatype, MPI_SUM));               \
        OK(MPI_Win_allocate(sizeof(type), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win)); \
        memcpy(base, operands, sizeof(type));                                          \
        OK(MPI_Win_fence(0, win));                                                     \
        OK(MPI_Accumulate(operands + 1, 1, datatype, !rank, 0, 1, datatype, MPI_SUM, win)); \
        OK(MPI_Win_fence(0, win));                                                     \
        memcpy(found + 2, base, sizeof(type));                                         \
        OK(MPI_Win_free(&win));                                                        \
        for (int i = 0; i < 3; i++) /* a long double has 10 bytes that count */        \
            CHECK(!memcmp(found + i, &expected, sizeof(type) < 10 ? sizeof(type) : 10)); \
    } while (0)

int main(void) {
    start();
    EQUAL(fesetround(FE_UPWARD), 0);
    SUM_IS(float, MPI_FLOAT, 1, 1e-30, 1);
    SUM_IS(double, MPI_DOUBLE, 1, 1e-30, 1);
    SUM_IS(long double, MPI_LONG_DOUBLE, 1, 1e-60, 1);
    EQUAL(fegetround(), FE_UPWARD);
    EQUAL(fesetround(FE_TONEAREST), 0);
#ifdef __x86_64__
    enum { NO_SUBNORMALS = 0x8040 };
    _mm_setcsr(_mm_getcsr() | NO_SUBNORMALS);
    SUM_IS(float, MPI_FLOAT, FLT_TRUE_MIN, FLT_TRUE_MIN, 2 * FLT_TRUE_MIN);
    SUM_IS(double, MPI_DOUBLE, DBL_TRUE_MIN, DBL_TRUE_MIN, 2 * DBL_TRUE_MIN);
    EQUAL(_mm_getcsr() & NO_SUBNORMALS, NO_SUBNORMALS);
#endif
    return finish();
}

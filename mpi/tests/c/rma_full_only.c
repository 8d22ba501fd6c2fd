/* A put, a get and both accumulates of more than 2^31 elements. */

#include "window.h"

int main(void) {
    const MPI_Count count = (1LL << 31) + 8;
    start();
    style.flavor = MPI_WIN_FLAVOR_ALLOCATE;
    open_window(rank == 1 ? count : 0);
    unsigned char *bytes = rank == 0 ? malloc(count) : NULL;
    if (rank == 0) {
        for (MPI_Count i = 0; i < count; i++) bytes[i] = i % 251;
        OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win));
        OK(MPI_Put_c(bytes, count, MPI_BYTE, 1, 0, count, MPI_BYTE, win));
        OK(MPI_Win_flush(1, win));
        memset(bytes, 0, count);
        OK(MPI_Get_c(bytes, count, MPI_BYTE, 1, 0, count, MPI_BYTE, win));
        OK(MPI_Win_unlock(1, win));
        for (MPI_Count i = 0; i < count; i++) EQUAL(bytes[i], i % 251);
        EQUAL(bytes[count - 1], 194);
    }
    barrier();
    if (rank == 1) EQUAL((unsigned char)base[count - 1], 194);
    OK(MPI_Win_fence(0, win));
    if (rank == 0)
        OK(MPI_Accumulate_c(bytes, count, MPI_UINT8_T, 1, 0, count, MPI_UINT8_T, MPI_SUM, win));
    OK(MPI_Win_fence(0, win));
    for (MPI_Count i = 0; i < count && rank == 1; i++)
        EQUAL((uint8_t)base[i], (uint8_t)(i % 251 * 2));

    /* Pages of zeros that are only read take no memory. */
    unsigned char *terms = rank == 0 ? calloc(count, 1) : NULL;
    OK(MPI_Win_fence(0, win));
    if (rank == 0) {
        terms[0] = terms[count - 1] = 1;
        OK(MPI_Get_accumulate_c(terms, count, MPI_UINT8_T, bytes, count, MPI_UINT8_T, 1, 0, count,
                                MPI_UINT8_T, MPI_SUM, win));
    }
    OK(MPI_Win_fence(0, win));
    for (MPI_Count i = 0; i < count && rank == 0; i++) EQUAL(bytes[i], (uint8_t)(i % 251 * 2));
    for (MPI_Count i = 0; i < count && rank == 1; i++)
        EQUAL((uint8_t)base[i], (uint8_t)(i % 251 * 2 + (i == 0 || i == count - 1)));
    free(terms);
    free(bytes);
    close_window();
    return finish();
}

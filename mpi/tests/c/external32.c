/* Packing in the portable representation. */

#include "check.h"

#include <complex.h>
#include <stddef.h>
#include <wchar.h>

static const char NAME[] = "external32";

/* `count` instances pack to the bytes that `hex` spells, and unpack to `back`. */
static void round_trip(const void *data, void *back, int count, MPI_Datatype type, const char *hex) {
    unsigned char packed[128];
    char spelt[257] = "";
    MPI_Aint end = 1, bytes, read = 1;
    OK(MPI_Pack_external(NAME, data, count, type, packed, sizeof packed, &end));
    for (int i = 1; i < end; i++) sprintf(spelt + 2 * (i - 1), "%02x", packed[i]);
    if (strcmp(spelt, hex)) FAIL("packed %s, not %s", spelt, hex);
    OK(MPI_Pack_external_size(NAME, count, type, &bytes));
    OK(MPI_Unpack_external(NAME, packed, end, &read, back, count, type));
    CHECK(bytes == end - 1 && read == end);
}

#define PACKS(c_type, value, type, hex)           \
    do {                                          \
        c_type sent = value, back = 0;            \
        round_trip(&sent, &back, 1, type, hex);   \
        CHECK(sent == back);                      \
    } while (0)

static void basic_types(void) {
    PACKS(short, -2, MPI_SHORT, "fffe");
    PACKS(long, -2, MPI_LONG, "fffffffe");
    PACKS(unsigned long, 0xfffffffe, MPI_UNSIGNED_LONG, "fffffffe");
    PACKS(long long, -2, MPI_LONG_LONG, "fffffffffffffffe");
    PACKS(MPI_Aint, 1LL << 40, MPI_AINT, "0000010000000000");
    PACKS(MPI_Count, 1LL << 40, MPI_COUNT, "0000010000000000");
    PACKS(wchar_t, 0x20ac, MPI_WCHAR, "20ac");
    PACKS(double, -1.5, MPI_DOUBLE, "bff8000000000000");
    PACKS(float complex, 1 + 2 * I, MPI_C_FLOAT_COMPLEX, "3f80000040000000");
    PACKS(long double, 1 + 0x1p-52L, MPI_LONG_DOUBLE, "3fff0000000000001000000000000000");
    volatile long double finest = 1 + 0x1p-63L; /* Valgrind rounds it to a double */
    if (finest != 1) PACKS(long double, finest, MPI_LONG_DOUBLE, "3fff0000000000000002000000000000");
    PACKS(long double complex, -2 + 0.5 * I, MPI_C_LONG_DOUBLE_COMPLEX,
          "c00000000000000000000000000000003ffe0000000000000000000000000000");
}

static void derived_types(void) {
    struct Entry {
        char mark;
        struct { long value; int index; } best;
        long long totals[2];
    } sent[3] = {{'a', {-1, 2}, {3, 4}}, {0}, {'b', {5, 6}, {7, 8}}}, back[3] = {{0}};
    MPI_Aint at[] = {0, offsetof(struct Entry, best), offsetof(struct Entry, totals)};
    MPI_Datatype fields[] = {MPI_CHAR, MPI_LONG_INT, MPI_LONG_LONG}, entry, ends;
    OK(MPI_Type_create_struct(3, (int[]){1, 1, 2}, at, fields, &entry));
    OK(MPI_Type_vector(2, 1, 2, entry, &ends));
    OK(MPI_Type_commit(&ends));
    round_trip(sent, back, 1, ends,
               "61ffffffff0000000200000000000000030000000000000004"
               "62000000050000000600000000000000070000000000000008");
    CHECK(back[0].best.value == -1 && back[2].best.index == 6 && back[2].totals[1] == 8);
}

static void refusals(void) {
    char packed[8] = "";
    MPI_Aint end = 0;
    long wide[] = {-1, 1L << 31};
    FAILS_WITH(MPI_Pack_external(NAME, wide, 2, MPI_LONG, packed, 8, &end), MPI_ERR_VALUE_TOO_LARGE,
               "2147483648 does not fit the 32 bits");
    FAILS(MPI_Pack_external(NAME, &(wchar_t){0x1f600}, 1, MPI_WCHAR, packed, 8, &end),
          MPI_ERR_VALUE_TOO_LARGE);
    FAILS(MPI_Pack_external(NAME, wide, 2, MPI_LONG, packed, 7, &end), MPI_ERR_TRUNCATE);
    FAILS(MPI_Unpack_external(NAME, packed, 7, &end, wide, 2, MPI_LONG), MPI_ERR_TRUNCATE);
    FAILS(MPI_Pack_external_size("native", 1, MPI_INT, &end), MPI_ERR_UNSUPPORTED_DATAREP);
    FAILS(MPI_Pack_external_size_c(NAME, 1LL << 62, MPI_INT, &end), MPI_ERR_COUNT);
    CHECK(end == 0 && packed[0] == 0);
}

int main(void) {
    start();
    basic_types();
    derived_types();
    refusals();
    return finish();
}

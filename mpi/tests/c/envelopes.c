/* Envelopes and contents, distributed arrays, and the types of Fortran's kinds. */

#include "check.h"

#include <mpix.h>

/* A constructor's arguments, as the standard's tables have them. Each list ends at END. */
enum { END = -999 };
typedef struct {
    int combiner, types;
    MPI_Count integers[16], addresses[4], counts[12];
} Contents;

static MPI_Count length(const MPI_Count *list) { return *list == END ? 0 : 1 + length(list + 1); }

static void compare(MPI_Datatype type, const Contents *expected) {
    MPI_Count ni, na, nc, nd, counts[12];
    int combiner, integers[16], small[3];
    MPI_Aint addresses[4];
    MPI_Datatype types[2];
    OK(MPI_Type_get_envelope_c(type, &ni, &na, &nc, &nd, &combiner));
    EQUAL(combiner, expected->combiner);
    CHECK(ni == length(expected->integers) && na == length(expected->addresses));
    CHECK(nc == length(expected->counts) && nd == expected->types);
    if (nc) {
        FAILS_WITH(MPI_Type_get_envelope(type, small, small, small, small), MPI_ERR_TYPE, "_c");
        OK(MPI_Type_get_contents_c(type, ni, na, nc, nd, integers, addresses, counts, types));
    } else {
        OK(MPI_Type_get_envelope(type, &small[0], &small[1], &small[2], &combiner));
        CHECK(small[0] == ni && small[1] == na && small[2] == nd);
        OK(MPI_Type_get_contents(type, 16, 4, 2, integers, addresses, types));
    }
    for (int i = 0; i < ni; i++) EQUAL(integers[i], expected->integers[i]);
    for (int i = 0; i < na; i++) EQUAL(addresses[i], expected->addresses[i]);
    for (int i = 0; i < nc; i++) EQUAL(counts[i], expected->counts[i]);
    for (int i = 0; i < nd; i++) CHECK(types[i] == (i ? MPI_CHAR : MPI_INT));
}

/* `call` makes `made`, which has those contents before and after it is serialized. */
#define HAS(call, ...)                                              \
    do {                                                            \
        char bytes[512];                                            \
        MPI_Count len;                                              \
        OK(call);                                                   \
        compare(made, &(Contents){__VA_ARGS__});                    \
        OK(MPIX_Type_serialize(made, bytes, sizeof bytes, &len));   \
        OK(MPIX_Type_deserialize(bytes, len, &made));               \
        compare(made, &(Contents){__VA_ARGS__});                    \
    } while (0)

static void every_constructor(void) {
    MPI_Datatype made, both[] = {MPI_INT, MPI_CHAR};
    int lens[] = {2, 3}, at[] = {7, 1}, sizes[] = {9, 8}, grid[] = {1, 2};
    int how[] = {MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_CYCLIC};
    MPI_Count lens_c[] = {2, 3}, at_c[] = {7, 1}, sizes_c[] = {9, 8};
    MPI_Aint bytes_at[] = {40, -8};
    enum { C = MPI_ORDER_C, NONE = MPI_DISTRIBUTE_NONE, CYCLIC = MPI_DISTRIBUTE_CYCLIC };

    HAS(MPI_Type_dup(MPI_INT, &made), MPI_COMBINER_DUP, 1, {END}, {END}, {END});
    HAS(MPI_Type_contiguous(5, MPI_INT, &made), MPI_COMBINER_CONTIGUOUS, 1, {5, END}, {END}, {END});
    HAS(MPI_Type_contiguous_c(1LL << 40, MPI_INT, &made), MPI_COMBINER_CONTIGUOUS, 1, {END}, {END},
        {1LL << 40, END});
    HAS(MPI_Type_vector(2, 3, -4, MPI_INT, &made), MPI_COMBINER_VECTOR, 1, {2, 3, -4, END}, {END},
        {END});
    HAS(MPI_Type_create_hvector(2, 3, 64, MPI_INT, &made), MPI_COMBINER_HVECTOR, 1, {2, 3, END},
        {64, END}, {END});
    HAS(MPI_Type_indexed(2, lens, at, MPI_INT, &made), MPI_COMBINER_INDEXED, 1,
        {2, 2, 3, 7, 1, END}, {END}, {END});
    HAS(MPI_Type_create_hindexed(2, lens, bytes_at, MPI_INT, &made), MPI_COMBINER_HINDEXED, 1,
        {2, 2, 3, END}, {40, -8, END}, {END});
    HAS(MPI_Type_create_indexed_block(2, 4, at, MPI_INT, &made), MPI_COMBINER_INDEXED_BLOCK, 1,
        {2, 4, 7, 1, END}, {END}, {END});
    HAS(MPI_Type_create_hindexed_block(2, 4, bytes_at, MPI_INT, &made), MPI_COMBINER_HINDEXED_BLOCK,
        1, {2, 4, END}, {40, -8, END}, {END});
    HAS(MPI_Type_create_struct(2, lens, bytes_at, both, &made), MPI_COMBINER_STRUCT, 2,
        {2, 2, 3, END}, {40, -8, END}, {END});
    HAS(MPI_Type_create_struct_c(2, lens_c, at_c, both, &made), MPI_COMBINER_STRUCT, 2, {END},
        {END}, {2, 2, 3, 7, 1, END});
    HAS(MPI_Type_create_struct(0, NULL, NULL, NULL, &made), MPI_COMBINER_STRUCT, 0, {0, END}, {END},
        {END});
    HAS(MPI_Type_create_subarray(2, sizes, lens, at, C, MPI_INT, &made), MPI_COMBINER_SUBARRAY, 1,
        {2, 9, 8, 2, 3, 7, 1, C, END}, {END}, {END});
    HAS(MPI_Type_create_subarray_c(2, sizes_c, lens_c, at_c, C, MPI_INT, &made),
        MPI_COMBINER_SUBARRAY, 1, {2, C, END}, {END}, {9, 8, 2, 3, 7, 1, END});
    HAS(MPI_Type_create_darray(2, 1, 2, sizes, how, lens, grid, C, MPI_INT, &made),
        MPI_COMBINER_DARRAY, 1, {2, 1, 2, 9, 8, NONE, CYCLIC, 2, 3, 1, 2, C, END}, {END}, {END});
    HAS(MPI_Type_create_darray_c(2, 1, 2, sizes_c, how, lens, grid, C, MPI_INT, &made),
        MPI_COMBINER_DARRAY, 1, {2, 1, 2, NONE, CYCLIC, 2, 3, 1, 2, C, END}, {END}, {9, 8, END});
    HAS(MPI_Type_create_resized(MPI_INT, -4, 12, &made), MPI_COMBINER_RESIZED, 1, {END},
        {-4, 12, END}, {END});
    HAS(MPI_Type_create_f90_real(7, MPI_UNDEFINED, &made), MPI_COMBINER_F90_REAL, 0,
        {7, MPI_UNDEFINED, END}, {END}, {END});

    FAILS_WITH(MPI_Type_get_contents(made, 1, 0, 0, at, NULL, NULL), MPI_ERR_ARG, "envelope");
    FAILS(MPI_Type_get_contents(MPI_INT, 0, 0, 0, NULL, NULL, NULL), MPI_ERR_TYPE);
}

/* Parts outlive their handles, and a long chain of them overflows no stack. */
static void a_long_chain(void) {
    MPI_Datatype type, next;
    MPI_Count len;
    OK(MPI_Type_contiguous(3, MPI_LONG, &type));
    for (int i = 0; i < 50000; i++, type = next) {
        MPI_Type_dup(type, &next);
        MPI_Type_free(&type);
    }
    OK(MPI_Type_get_contents(type, 0, 0, 1, NULL, NULL, &next));
    OK(MPI_Type_free(&type));
    OK(MPIX_Type_serialize(next, NULL, 0, &len));
    char *bytes = malloc(len), packed[12];
    OK(MPIX_Type_serialize(next, bytes, len, &len));
    OK(MPIX_Type_deserialize(bytes, len, &type));
    OK(MPI_Pack_external("external32", (long[]){1, 2, 3}, 1, type, packed, 12, &(MPI_Aint){0}));
    EQUAL(packed[11], 3);
    OK(MPI_Type_free(&type));
    OK(MPI_Type_free(&next));
    free(bytes);
}

static void distributed_arrays(void) {
    int cells[35], mine[35], sizes[] = {5, 7}, grid[] = {2, 3};
    int how[] = {MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC};
    int blocks[] = {MPI_DISTRIBUTE_DFLT_DARG, 2};
    MPI_Datatype share;
    for (int i = 0; i < 35; i++) cells[i] = i;
    for (int run = 0; run < 12; run++) {
        int owner = run / 2, order = run % 2 ? MPI_ORDER_C : MPI_ORDER_FORTRAN, end = 0, found = 0;
        OK(MPI_Type_create_darray(6, owner, 2, sizes, how, blocks, grid, order, MPI_INT, &share));
        OK(MPI_Type_commit(&share));
        OK(MPI_Pack(cells, 1, share, mine, sizeof mine, &end, MPI_COMM_SELF));
        for (int i = 0; i < 35; i++) {
            int row = run % 2 ? i / 7 : i % 5, column = run % 2 ? i % 7 : i / 5;
            if (row / 3 * 3 + column / 2 % 3 == owner) EQUAL(mine[found++], i);
        }
        EQUAL(end, found * sizeof(int));
        OK(MPI_Type_free(&share));
    }
#define DARRAY(ranks, owner, blocks) \
    MPI_Type_create_darray(ranks, owner, 2, sizes, how, blocks, grid, MPI_ORDER_C, MPI_INT, &share)
    FAILS_WITH(DARRAY(5, 0, blocks), MPI_ERR_ARG, "does not have 5 processes");
    FAILS(DARRAY(6, 6, blocks), MPI_ERR_RANK);
    FAILS_WITH(DARRAY(6, 0, grid), MPI_ERR_ARG, "blocks of 2 do not cover dimension 0");
}

static int size_of(MPI_Datatype type) {
    int bytes;
    OK(MPI_Type_size(type, &bytes));
    return bytes;
}

static void kinds(void) {
    MPI_Datatype type, again;
    OK(MPI_Type_create_f90_integer(10, &type));
    EQUAL(size_of(type), 8);
    OK(MPI_Type_create_f90_complex(6, 38, &type));
    OK(MPI_Type_create_f90_complex(6, 38, &again));
    CHECK(type == again && size_of(type) == 16);
    FAILS(MPI_Type_free(&type), MPI_ERR_TYPE);
    FAILS_WITH(MPI_Type_create_f90_real(34, 1, &type), MPI_ERR_ARG, "no Fortran kind");
    FAILS(MPI_Type_create_f90_real(MPI_UNDEFINED, MPI_UNDEFINED, &type), MPI_ERR_ARG);

    OK(MPI_Type_match_size(MPI_TYPECLASS_COMPLEX, 16, &type));
    CHECK(type == MPI_COMPLEX16);
    FAILS(MPI_Type_match_size(MPI_TYPECLASS_INTEGER, 3, &type), MPI_ERR_ARG);
    OK(MPI_Type_get_value_index(MPI_DOUBLE, MPI_INT, &type));
    OK(MPI_Type_get_value_index(MPI_INT, MPI_DOUBLE, &again));
    CHECK(type == MPI_DOUBLE_INT && again == MPI_DATATYPE_NULL);
}

int main(void) {
    start();
    every_constructor();
    a_long_chain();
    distributed_arrays();
    kinds();
    return finish();
}

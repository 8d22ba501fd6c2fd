/* Derived datatypes: their bounds, and what they pack. */

#include "check.h"
#include <stddef.h>

static void expect_bounds(MPI_Datatype type, int bytes, MPI_Aint lb, MPI_Aint extent) {
    MPI_Aint found_lb, found_extent;
    int found;
    OK(MPI_Type_size(type, &found));
    OK(MPI_Type_get_extent(type, &found_lb, &found_extent));
    EQUAL(found, bytes);
    EQUAL(found_lb, lb);
    EQUAL(found_extent, extent);
}

/* Packs `count` instances from the ints 0, 1, 2, ..., and frees the type. */
static void expect_picks(MPI_Datatype type, int count, int length, const int *picks) {
    int source[64], packed[64], back[64], position = 0, room;
    for (int i = 0; i < 64; i++) source[i] = i, back[i] = -1;
    FAILS_WITH(MPI_Pack(source, count, type, packed, sizeof packed, &position, MPI_COMM_WORLD),
               MPI_ERR_TYPE, "MPI_Type_commit");
    OK(MPI_Type_commit(&type));
    OK(MPI_Pack(source, count, type, packed, sizeof packed, &position, MPI_COMM_WORLD));
    EQUAL(position, length * sizeof(int));
    OK(MPI_Pack_size(count, type, MPI_COMM_WORLD, &room));
    EQUAL(room, position);
    for (int i = 0; i < length; i++) EQUAL(packed[i], picks[i]);
    position = 0;
    OK(MPI_Unpack(packed, length * sizeof(int), &position, back, count, type, MPI_COMM_WORLD));
    for (int i = 0; i < length; i++) EQUAL(back[picks[i]], picks[i]);
    for (int i = 0; i < length; i++) back[picks[i]] = -1;
    for (int i = 0; i < 64; i++) EQUAL(back[i], -1);
    OK(MPI_Type_free(&type));
    CHECK(type == MPI_DATATYPE_NULL);
}

static void constructors(void) {
    MPI_Datatype type, inner;
    OK(MPI_Type_contiguous(3, MPI_INT, &type));
    expect_picks(type, 2, 6, (int[]){0, 1, 2, 3, 4, 5});
    OK(MPI_Type_vector(2, 2, 3, MPI_INT, &type));
    expect_bounds(type, 16, 0, 20);
    expect_picks(type, 2, 8, (int[]){0, 1, 3, 4, 5, 6, 8, 9});
    OK(MPI_Type_create_hvector_c(2, 1, 28, MPI_INT, &type));
    expect_picks(type, 1, 2, (int[]){0, 7});
    OK(MPI_Type_indexed(2, (int[]){2, 1}, (int[]){6, 2}, MPI_INT, &type));
    expect_bounds(type, 12, 8, 24);
    expect_picks(type, 1, 3, (int[]){6, 7, 2});
    OK(MPI_Type_create_hindexed(2, (int[]){1, 2}, (MPI_Aint[]){4, 16}, MPI_INT, &type));
    expect_picks(type, 1, 3, (int[]){1, 4, 5});
    OK(MPI_Type_create_indexed_block_c(2, 2, (MPI_Count[]){1, 5}, MPI_INT, &type));
    expect_picks(type, 1, 4, (int[]){1, 2, 5, 6});
    OK(MPI_Type_create_hindexed_block(2, 1, (MPI_Aint[]){12, 0}, MPI_INT, &type));
    expect_picks(type, 1, 2, (int[]){3, 0});
    int sizes[] = {4, 5}, subsizes[] = {2, 2}, starts[] = {1, 2};
    OK(MPI_Type_create_subarray(2, sizes, subsizes, starts, MPI_ORDER_C, MPI_INT, &type));
    expect_bounds(type, 16, 0, 80);
    expect_picks(type, 1, 4, (int[]){7, 8, 12, 13});
    OK(MPI_Type_create_subarray(2, sizes, subsizes, starts, MPI_ORDER_FORTRAN, MPI_INT, &type));
    expect_picks(type, 1, 4, (int[]){9, 10, 13, 14});
    OK(MPI_Type_vector(2, 1, 4, MPI_INT, &inner));
    OK(MPI_Type_create_resized(inner, 0, sizeof(int), &type));
    OK(MPI_Type_free(&inner));
    expect_picks(type, 3, 6, (int[]){0, 4, 1, 5, 2, 6});
}

static void structs(void) {
    struct particle { char kind; double mass; short spin; } from = {'e', 0.5, -1}, to = {0};
    MPI_Datatype type, absolute, types[] = {MPI_CHAR, MPI_DOUBLE, MPI_SHORT};
    MPI_Aint offsets[] = {0, offsetof(struct particle, mass), offsetof(struct particle, spin)}, base;
    OK(MPI_Type_create_struct(3, (int[]){1, 1, 1}, offsets, types, &type));
    expect_bounds(type, 11, 0, sizeof from);
    OK(MPI_Type_commit(&type));
    OK(MPI_Get_address(&to, &base));
    OK(MPI_Type_create_struct(1, (int[]){1}, &base, &type, &absolute));
    OK(MPI_Type_commit(&absolute));
    MPI_Status status;
    OK(MPI_Sendrecv(&from, 1, type, rank, 0, MPI_BOTTOM, 1, absolute, rank, 0, MPI_COMM_WORLD, &status));
    CHECK(to.kind == 'e' && to.mass == 0.5 && to.spin == -1);

    int count;
    for (int elements = 0; elements < 8; elements++) {
        OK(MPI_Status_set_elements(&status, type, elements));
        OK(MPI_Get_elements(&status, type, &count));
        EQUAL(count, elements);
        OK(MPI_Get_count(&status, type, &count));
        EQUAL(count, elements % 3 ? MPI_UNDEFINED : elements / 3);
    }
    OK(MPI_Type_free(&type));
    OK(MPI_Type_free(&absolute));
    expect_bounds(MPI_DOUBLE_INT, 12, 0, sizeof(struct { double value; int index; }));
    expect_bounds(MPI_SHORT_INT, 6, 0, sizeof(struct { short value; int index; }));
    expect_bounds(MPI_LONG_DOUBLE, sizeof(long double), 0, sizeof(long double));
}

static void huge_types(void) {
    MPI_Datatype type;
    MPI_Count bytes, lb, extent;
    int narrow;
    OK(MPI_Type_vector_c(1LL << 40, 1, 2, MPI_INT, &type));
    OK(MPI_Type_size_c(type, &bytes));
    EQUAL(bytes, 1LL << 42);
    OK(MPI_Type_size(type, &narrow));
    EQUAL(narrow, MPI_UNDEFINED);
    OK(MPI_Type_commit(&type));
    OK(MPI_Pack_size_c(2, type, MPI_COMM_WORLD, &bytes));
    EQUAL(bytes, 1LL << 43);
    OK(MPI_Pack_size(1 << 29, MPI_INT, MPI_COMM_WORLD, &narrow));
    EQUAL(narrow, MPI_UNDEFINED);
    OK(MPI_Type_get_true_extent_x(type, &lb, &extent));
    EQUAL(extent, (1LL << 43) - 4);
    MPI_Datatype too_large;
    FAILS(MPI_Type_contiguous_c(1LL << 40, type, &too_large), MPI_ERR_ARG);
    OK(MPI_Type_free(&type));
}

static int deleted;
static int count_deletion(MPI_Datatype type, int key, void *value, void *state) { return deleted++, MPI_SUCCESS; }

static void names_and_attributes(void) {
    char name[MPI_MAX_OBJECT_NAME];
    int length, key, flag, *found;
    MPI_Datatype first, second;
    OK(MPI_Type_get_name(MPI_UINT8_T, name, &length));
    CHECK(!strcmp(name, "MPI_UINT8_T"));
    OK(MPI_Type_create_keyval(MPI_TYPE_DUP_FN, count_deletion, &key, NULL));
    OK(MPI_Type_dup(MPI_INT, &first));
    OK(MPI_Type_set_attr(first, key, &length));
    OK(MPI_Type_set_name(first, "a row"));
    OK(MPI_Type_dup(first, &second));
    OK(MPI_Type_get_attr(second, key, &found, &flag));
    CHECK(flag && found == &length && MPI_Type_fromint(MPI_Type_toint(second)) == second);
    OK(MPI_Type_get_name(first, name, &length));
    CHECK(!strcmp(name, "a row") && length == 5);
    OK(MPI_Type_get_name(second, name, &length));
    CHECK(!*name && length == 0);
    OK(MPI_Type_delete_attr(first, key));
    EQUAL(deleted, 1);
    OK(MPI_Type_get_attr(first, key, &found, &flag));
    CHECK(!flag);
    FAILS(MPI_Type_delete_attr(first, MPI_KEYVAL_INVALID), MPI_ERR_KEYVAL);
    OK(MPI_Type_free(&first));
    OK(MPI_Type_free(&second));
    EQUAL(deleted, 2);
    OK(MPI_Type_free_keyval(&key));
}

static void refusals(void) {
    int one = 7, eight[8] = {0}, position = 0;
    FAILS_WITH(MPI_Unpack(&one, sizeof one, &position, eight, 8, MPI_INT, MPI_COMM_WORLD),
               MPI_ERR_TRUNCATE, "32 bytes at position 0 do not fit a buffer of 4");
    FAILS(MPI_Pack(eight, 8, MPI_INT, &one, sizeof one, &position, MPI_COMM_WORLD), MPI_ERR_TRUNCATE);
    FAILS(MPI_Pack_size(-1, MPI_INT, MPI_COMM_WORLD, &position), MPI_ERR_COUNT);
    CHECK(position == 0 && one == 7 && eight[0] == 0);
    MPI_Datatype type = MPI_INT;
    FAILS(MPI_Type_free(&type), MPI_ERR_TYPE);
    FAILS(MPI_Type_contiguous(-1, MPI_INT, &type), MPI_ERR_COUNT);
    FAILS(MPI_Type_contiguous(1, MPI_DATATYPE_NULL, &type), MPI_ERR_TYPE);
    FAILS(MPI_Type_create_subarray(1, (int[]){4}, (int[]){3}, (int[]){2}, MPI_ORDER_C, MPI_INT, &type), MPI_ERR_ARG);
}

int main(void) {
    start();
    OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
    constructors();
    structs();
    huge_types();
    names_and_attributes();
    refusals();
    return finish();
}

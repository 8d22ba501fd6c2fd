/* external32 and the program's own representations, down to the bytes in the file. */

#include "file.h"

#include <stddef.h>

static void external32(void) {
    MPI_File file = open_file(NEW);
    MPI_Datatype tile;
    MPI_Status status;
    MPI_Request request;
    MPI_Aint extent;
    long values[2] = {1 + rank, -2}, found[3] = {0};
    unsigned char bytes[64];
    /* A long has four bytes there, and a stride in elements shrinks with it. */
    OK(MPI_Type_vector(2, 1, 2, MPI_LONG, &tile));
    OK(MPI_Type_commit(&tile));
    OK(MPI_File_set_view(file, 4 * rank, MPI_LONG, tile, "external32", MPI_INFO_NULL));
    OK(MPI_File_get_type_extent(file, tile, &extent));
    EQUAL(extent, 12);
    OK(MPI_File_write_all(file, values, 2, MPI_LONG, &status));
    EQUAL(count_of(&status, MPI_LONG), 2);
    EQUAL(contents(bytes, sizeof bytes), 16);
    CHECK(!memcmp(bytes, "\0\0\0\1\0\0\0\2\xff\xff\xff\xfe\xff\xff\xff\xfe", 16));

    /* One rank's value is too wide, and so nobody writes. */
    values[0] = rank ? 1L << 40 : 7;
    FAILS_WITH(MPI_File_write_at_all(file, 0, values, 2, MPI_LONG, &status), MPI_ERR_CONVERSION, "rank 1");
    OK(MPI_File_set_size(file, 10));
    OK(MPI_File_iread_at(file, 0, found, 1, tile, &request));
    OK(MPI_Type_free(&tile));
    OK(MPI_Wait(&request, &status));
    EQUAL(count_of(&status, MPI_LONG), 1);
    CHECK(found[0] == 1 + rank && found[2] == 0);
    OK(MPI_File_close(&file));
}

/* A record has no padding in the file. */
static void records(void) {
    typedef struct { char tag; double value; } Record;
    Record values[2] = {{'a', 1.0}, {'b', -2.0}}, found[2];
    MPI_File file = open_file(NEW);
    MPI_Datatype type;
    unsigned char bytes[64];
    OK(MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, offsetof(Record, value)},
                              (MPI_Datatype[]){MPI_CHAR, MPI_DOUBLE}, &type));
    OK(MPI_Type_commit(&type));
    OK(MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "external32", MPI_INFO_NULL));
    OK(MPI_File_write_ordered(file, values, 2, type, MPI_STATUS_IGNORE));
    EQUAL(contents(bytes, sizeof bytes), 36);
    CHECK(!memcmp(bytes + 18, "a\x3f\xf0\0\0\0\0\0\0b\xc0\0\0\0\0\0\0\0", 18));
    OK(MPI_File_read(file, found, 2, type, MPI_STATUS_IGNORE));
    CHECK(found[1].tag == 'b' && found[1].value == -2.0);
    OK(MPI_Type_free(&type));
    OK(MPI_File_close(&file));
}

/* The representation "digits" has each int as one character. */
static int digit_extent(MPI_Datatype type, MPI_Aint *extent, void *state) {
    *extent = 1;
    return type == MPI_INT && state == &rank ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static int to_digits(void *memory, MPI_Datatype type, int count, void *stored, MPI_Offset first, void *state) {
    for (int i = 0; i < count; i++) {
        if (((int *)memory)[first + i] > 9) return MPI_ERR_ARG;
        ((char *)stored)[i] = '0' + ((int *)memory)[first + i];
    }
    return MPI_SUCCESS;
}

static int from_digits(void *memory, MPI_Datatype type, int count, void *stored, MPI_Offset first, void *state) {
    for (int i = 0; i < count; i++) ((int *)memory)[first + i] = ((char *)stored)[i] - '0';
    return MPI_SUCCESS;
}

static int native_extent(MPI_Datatype type, MPI_Aint *extent, void *state) {
    return MPI_Type_get_extent(type, &(MPI_Aint){0}, extent);
}

static void registered(void) {
    MPI_File file = open_file(NEW);
    MPI_Status status;
    int values[3] = {rank, 5, 9}, found[10];
    char text[16];
    FAILS(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "digits", MPI_INFO_NULL), MPI_ERR_UNSUPPORTED_DATAREP);
    OK(MPI_Register_datarep("digits", from_digits, to_digits, digit_extent, &rank));
    FAILS(MPI_Register_datarep("digits", NULL, NULL, digit_extent, NULL), MPI_ERR_DUP_DATAREP);
    FAILS(MPI_Register_datarep("native", NULL, NULL, digit_extent, NULL), MPI_ERR_DUP_DATAREP);
    FAILS(MPI_File_set_view(file, 0, MPI_FLOAT, MPI_FLOAT, "digits", MPI_INFO_NULL), MPI_ERR_CONVERSION);
    OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "digits", MPI_INFO_NULL));
    OK(MPI_File_write_at_all(file, 3 * rank, values, 3, MPI_INT, &status));
    FAILS(MPI_File_write(file, &(int){10}, 1, MPI_INT, &status), MPI_ERR_CONVERSION);
    EQUAL(contents(text, sizeof text), 6);
    CHECK(!memcmp(text, "059159", 6));
    OK(MPI_File_read(file, found, 10, MPI_INT, &status));
    CHECK(count_of(&status, MPI_INT) == 6 && found[3] == 1 && found[5] == 9);

    OK(MPI_Register_datarep_c("plain", MPI_CONVERSION_FN_NULL_C, MPI_CONVERSION_FN_NULL_C, native_extent, NULL));
    OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "plain", MPI_INFO_NULL));
    OK(MPI_File_write_ordered(file, values, 3, MPI_INT, &status));
    OK(MPI_File_read_all(file, found, 10, MPI_INT, &status));
    CHECK(count_of(&status, MPI_INT) == 6 && found[3] == 1 && found[5] == 9);
    OK(MPI_File_close(&file));
}

int main(void) {
    start_with_folder();
    external32();
    records();
    registered();
    return finish_with_folder();
}

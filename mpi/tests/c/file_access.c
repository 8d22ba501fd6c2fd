/* A file's state, its pointers, and each way to complete a read or write. */

#include "file.h"

#include <sys/stat.h>

#define IGNORE MPI_STATUS_IGNORE
#define IS(get, expected)                  \
    do {                                   \
        MPI_Offset found_;                 \
        OK(MPI_File_##get(file, &found_)); \
        EQUAL(found_, expected);           \
    } while (0)

static void has_hint(MPI_File file, const char *key, const char *expected) {
    MPI_Info info;
    char value[80];
    int flag;
    OK(MPI_File_get_info(file, &info));
    OK(MPI_Info_get_string(info, key, &(int){sizeof value}, value, &flag));
    if (!flag || strcmp(value, expected)) FAIL("%s is not %s", key, expected);
    OK(MPI_Info_free(&info));
}

static void state(void) {
    MPI_File file;
    MPI_Info info;
    MPI_Group group;
    struct stat status;
    int number;
    OK(MPI_Info_create(&info));
    OK(MPI_Info_set(info, "file_perm", "0600"));
    OK(MPI_Info_set(info, "striping_factor", "-1"));
    OK(MPI_Info_set(info, "unknown", "ignored"));
    if (rank == size - 1) OK(MPI_Info_set(info, "cb_buffer_size", " 1 GiB"));
    OK(MPI_File_open(WORLD, path, MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_WRONLY, info, &file));
    CHECK(MPI_File_fromint(MPI_File_toint(file)) == file);
    EQUAL(stat(path, &status), 0);
    EQUAL(status.st_mode & 0777, 0600);
    OK(MPI_Info_set(info, "romio_cb_write", "Disable"));
    OK(MPI_File_set_info(file, info));
    OK(MPI_Info_free(&info));
    has_hint(file, "cb_buffer_size", "8388608");
    has_hint(file, "romio_cb_write", "disable");
    has_hint(file, "filename", path);
    OK(MPI_File_get_amode(file, &number));
    EQUAL(number, MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_WRONLY);
    OK(MPI_File_get_group(file, &group));
    OK(MPI_Group_size(group, &number));
    EQUAL(number, size);
    OK(MPI_Group_free(&group));

    OK(MPI_File_preallocate(file, 5000));
    OK(MPI_File_preallocate(file, 10));
    IS(get_size, 5000);
    OK(MPI_File_set_size(file, 70));
    OK(MPI_File_sync(file));
    OK(MPI_File_close(&file));
    CHECK(file == MPI_FILE_NULL);

    file = open_file(MPI_MODE_RDONLY | MPI_MODE_APPEND);
    IS(get_position, 70);
    IS(get_position_shared, 70);
    OK(MPI_File_close(&file));
    if (rank == 0) OK(MPI_File_delete(path, MPI_INFO_NULL));
    OK(MPI_Barrier(WORLD));
}

static void individual_pointer(void) {
    MPI_File file = open_file(NEW);
    MPI_Datatype etype, filetype;
    MPI_Status status;
    MPI_Request requests[2];
    MPI_Offset offset;
    char datarep[MPI_MAX_DATAREP_STRING];
    int values[10], found[80];
    for (int i = 0; i < 10; i++) values[i] = i * size + rank;
    interleave(file);
    OK(MPI_File_write(file, values, 2, MPI_INT, IGNORE));
    OK(MPI_File_iwrite(file, values + 2, 2, MPI_INT, &requests[0]));
    OK(MPI_File_iwrite_all(file, values + 4, 2, MPI_INT, &requests[1]));
    OK(MPI_File_write_all_c(file, values + 6, 2, MPI_INT, IGNORE));
    OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    OK(MPI_File_write_all_begin(file, values + 8, 2, MPI_INT));
    OK(MPI_File_write_all_end(file, values + 8, &status));
    EQUAL(count_of(&status, MPI_INT), 2);
    IS(get_position, 10);
    EQUAL(contents(found, sizeof found), 40 * size);
    for (int i = 0; i < 10 * size; i++) EQUAL(found[i], i);

    OK(MPI_File_seek(file, -3, MPI_SEEK_END));
    OK(MPI_File_seek(file, 1, MPI_SEEK_CUR));
    OK(MPI_File_read_all_begin(file, found, 5, MPI_INT));
    OK(MPI_File_read_all_end(file, found, &status));
    EQUAL(count_of(&status, MPI_INT), 2);
    EQUAL(found[1], values[9]);
    OK(MPI_File_get_byte_offset(file, 7, &offset));
    EQUAL(offset, 4 * values[7]);

    /* The view outlives the handle of its filetype. */
    MPI_Aint extent;
    OK(MPI_File_get_view(file, &offset, &etype, &filetype, datarep));
    CHECK(offset == 4 * rank && etype == MPI_INT && !strcmp(datarep, "native"));
    OK(MPI_File_get_type_extent(file, filetype, &extent));
    EQUAL(extent, 4 * size);
    OK(MPI_Type_free(&filetype));
    OK(MPI_File_close(&file));
}

static void shared_pointer(void) {
    MPI_File file = open_file(NEW);
    MPI_Request request = MPI_REQUEST_NULL;
    int values[8], found[200], seen[200] = {0}, ordered = size * (size - 1) / 2;
    OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
    for (int i = 0; i < 20; i++) {
        values[0] = 20 * rank + i;
        if (i % 2) OK(MPI_File_write_shared(file, values, 1, MPI_INT, IGNORE));
        else OK(MPI_File_iwrite_shared(file, values, 1, MPI_INT, &request));
        OK(MPI_Wait(&request, IGNORE));
    }
    for (int i = 0; i < rank; i++) values[i] = rank * (rank - 1) / 2 + i;
    OK(MPI_File_write_ordered(file, values, rank, MPI_INT, IGNORE));
    IS(get_position_shared, 20 * size + ordered);
    IS(get_position, 0);
    EQUAL(contents(found, sizeof found), 4 * (20 * size + ordered));
    for (int i = 0; i < 20 * size; i++) EQUAL(seen[found[i]]++, 0);
    for (int i = 0; i < ordered; i++) EQUAL(found[20 * size + i], i);

    OK(MPI_File_seek_shared(file, -ordered, MPI_SEEK_END));
    OK(MPI_File_read_ordered_begin(file, found, rank, MPI_INT));
    OK(MPI_File_read_ordered_end(file, found, IGNORE));
    CHECK(!memcmp(found, values, 4 * rank));
    OK(MPI_File_close(&file));

    file = open_file(MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL | MPI_MODE_DELETE_ON_CLOSE);
    OK(MPI_File_write_shared(file, "head", 4, MPI_CHAR, IGNORE));
    OK(MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
    OK(MPI_File_write_ordered(file, &rank, 1, MPI_INT, IGNORE));
    EQUAL(contents(found, sizeof found), 8 * size);
    EQUAL(found[size + rank], rank);
    FAILS(MPI_File_write(file, &rank, 1, MPI_INT, IGNORE), MPI_ERR_UNSUPPORTED_OPERATION);
    OK(MPI_File_close(&file));
}

enum { MANY = 20000 };
static int many[MANY], back[MANY];

/* Rank 0 finishes an independent read, behind a collective write that the others have yet to start. */
static void background(void) {
    MPI_File file = open_file(NEW);
    MPI_Request requests[2];
    MPI_Status status;
    int index, flag = 0;
    for (int i = 0; i < MANY; i++) many[i] = i * size + rank;
    interleave(file);
    OK(MPI_File_iwrite_at(file, 0, many, MANY, MPI_INT, &requests[0]));
    OK(MPI_Request_free(&requests[0]));
    if (rank > 0) OK(MPI_Barrier(WORLD));
    OK(MPI_File_iwrite_at_all(file, MANY, many, MANY, MPI_INT, &requests[0]));
    OK(MPI_File_iread_at(file, 0, back, MANY, MPI_INT, &requests[1]));
    while (!flag) OK(MPI_Request_get_status(requests[1], &flag, &status));
    CHECK(!memcmp(back, many, sizeof many));
    OK(MPI_Wait(&requests[1], &status));
    EQUAL(count_of(&status, MPI_INT), MANY);
    if (rank == 0) OK(MPI_Barrier(WORLD));
    OK(MPI_Waitany(2, requests, &index, &status));
    EQUAL(index, 0);
    memset(back, 0, sizeof back);
    OK(MPI_File_read_at_all(file, MANY, back, MANY, MPI_INT, IGNORE));
    CHECK(!memcmp(back, many, sizeof many));
    OK(MPI_File_close(&file));
}

/* Ranks that opened the file apart write between each other's bytes, some with a view and some not. */
static void neighbours_keep_their_bytes(void) {
    MPI_File file, keeper = open_file(NEW);
    OK(MPI_File_open(MPI_COMM_SELF, path, MPI_MODE_RDWR, MPI_INFO_NULL, &file));
    if (rank != 1) interleave(file);
    for (int round = 1; round <= 60; round++) {
        for (int i = 0; i < MANY; i++) many[i] = round;
        if (rank != 1) OK(MPI_File_write_at(file, 0, many, MANY, MPI_INT, IGNORE));
        for (int i = 0; i < 50 && rank == 1; i++)
            OK(MPI_File_write_at(file, 4 * (i * size + 1), many, 4, MPI_BYTE, IGNORE));
        contents(back, 200 * size);
        for (int i = 0; i < 50 * size; i++) EQUAL(back[i], round);
    }
    OK(MPI_File_close(&file));
    OK(MPI_File_close(&keeper));
}

/* All ranks write and read the same runs, which take a system call each, and nobody sees a mixture. */
static void atomic_mode(void) {
    MPI_File file = open_file(NEW);
    MPI_Datatype tile = every(2000, MPI_INT);
    int flag;
    OK(MPI_File_set_view(file, 0, MPI_INT, tile, "native", MPI_INFO_NULL));
    OK(MPI_File_set_atomicity(file, 1));
    OK(MPI_File_get_atomicity(file, &flag));
    EQUAL(flag, 1);
    for (int round = 0; round < 50; round++) {
        for (int i = 0; i < 100; i++) many[i] = round * size + rank;
        OK(MPI_File_write_at(file, 0, many, 100, MPI_INT, IGNORE));
        OK(MPI_File_read_at(file, 0, back, 100, MPI_INT, IGNORE));
        for (int i = 0; i < 100; i++) EQUAL(back[i], back[0]);
    }
    OK(MPI_Type_free(&tile));
    OK(MPI_File_close(&file));
}

int main(void) {
    start_with_folder();
    state();
    individual_pointer();
    shared_pointer();
    background();
    neighbours_keep_their_bytes();
    atomic_mode();
    return finish_with_folder();
}

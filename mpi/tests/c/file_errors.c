/* A fault on one rank gives its class to all ranks of a collective call, and leaves the file usable. */

#include "file.h"

#include <signal.h>
#include <sys/fsuid.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define IGNORE MPI_STATUS_IGNORE
#define OPEN(name, amode) MPI_File_open(WORLD, name, amode, MPI_INFO_NULL, &file)

enum { MANY = 300000 };
static int many[MANY], is_last;

static void opening(void) {
    MPI_File file;
    MPI_Info info;
    char name[400];
    FAILS_WITH(OPEN(path, MPI_MODE_RDONLY), MPI_ERR_NO_SUCH_FILE, path);
    CHECK(file == MPI_FILE_NULL);
    FAILS(MPI_File_delete(path, MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE);
    FAILS(OPEN(folder, MPI_MODE_RDONLY), MPI_ERR_BAD_FILE);
    memset(name, 'x', sizeof name - 1), name[sizeof name - 1] = 0;
    FAILS(OPEN(name, MPI_MODE_RDONLY), MPI_ERR_BAD_FILE);
    FAILS(OPEN(path, is_last ? MPI_MODE_CREATE : NEW), MPI_ERR_AMODE);
    FAILS(OPEN(path, MPI_MODE_RDONLY | MPI_MODE_CREATE), MPI_ERR_AMODE);
    FAILS(OPEN(path, MPI_MODE_RDWR | MPI_MODE_SEQUENTIAL), MPI_ERR_AMODE);
    OK(MPI_Info_create(&info));
    if (is_last) OK(MPI_Info_set(info, "cb_buffer_size", "large"));
    FAILS_WITH(MPI_File_open(WORLD, path, NEW, info, &file), MPI_ERR_INFO_VALUE, "cb_buffer_size");
    OK(MPI_Info_free(&info));
    if (size > 1) {
        FAILS(OPEN(path, is_last ? MPI_MODE_RDWR : NEW), MPI_ERR_NOT_SAME);
        sprintf(name, "%s%s", path, is_last ? " on another node" : "");
        FAILS_WITH(OPEN(name, NEW | MPI_MODE_EXCL), MPI_ERR_NO_SUCH_FILE, "every node");
    }
    if (rank == 0) EQUAL(mkfifo(path, 0600), 0);
    FAILS_WITH(OPEN(path, MPI_MODE_RDONLY), MPI_ERR_BAD_FILE, "pipe");
    if (rank == 0) EQUAL(unlink(path), 0);

    MPI_File keeper = open_file(NEW);
    FAILS(OPEN(path, NEW | MPI_MODE_EXCL), MPI_ERR_FILE_EXISTS);
    /* Root has every right, so for this call its last rank is somebody else. */
    EQUAL(chmod(path, 0400), 0);
    if (is_last) setfsuid(65534);
    FAILS(OPEN(path, MPI_MODE_WRONLY), MPI_ERR_ACCESS);
    setfsuid(geteuid());
    OK(MPI_File_close(&keeper));
}

static void arguments(void) {
    MPI_File file = open_file(NEW), other;
    MPI_Datatype type;
    MPI_Request request;
    MPI_Offset number;
    interleave(file);
    FAILS(MPI_File_write_all(file, many, is_last ? -1 : 1, MPI_INT, IGNORE), MPI_ERR_COUNT);
    FAILS(MPI_File_write_all(file, many, 1, is_last ? MPI_DATATYPE_NULL : MPI_INT, IGNORE), MPI_ERR_TYPE);
    FAILS(MPI_File_write_ordered(file, is_last ? NULL : many, 1, MPI_INT, IGNORE), MPI_ERR_BUFFER);
    FAILS(MPI_File_write_at_all(file, -is_last, many, 1, MPI_INT, IGNORE), MPI_ERR_ARG);
    int code = MPI_File_iwrite_at_all(file, -is_last, many, 1, MPI_INT, &request);
    FAILS(is_last ? code : MPI_Wait(&request, IGNORE), MPI_ERR_ARG);
    FAILS_WITH(MPI_File_write_at(file, 1LL << 62, many, 1, MPI_INT, IGNORE), MPI_ERR_ARG, "any file");
    FAILS_WITH(MPI_File_write(file, many, 3, MPI_BYTE, IGNORE), MPI_ERR_TYPE, "whole etypes");
    FAILS(MPI_File_seek(file, -1, MPI_SEEK_END), MPI_ERR_ARG);
    FAILS(MPI_File_seek(file, 0, 0), MPI_ERR_ARG);
    FAILS(MPI_File_seek_shared(file, -1, MPI_SEEK_SET), MPI_ERR_ARG);
    FAILS(MPI_File_set_size(file, -1), MPI_ERR_ARG);
    if (size > 1) FAILS(MPI_File_set_size(file, rank), MPI_ERR_NOT_SAME);
    if (size > 1) FAILS(MPI_File_set_atomicity(file, rank), MPI_ERR_NOT_SAME);
    FAILS(MPI_File_set_view(file, -is_last, MPI_INT, MPI_INT, "native", MPI_INFO_NULL), MPI_ERR_ARG);
    FAILS(MPI_File_set_view(file, 0, MPI_INT, MPI_SHORT, "native", MPI_INFO_NULL), MPI_ERR_TYPE);
    FAILS(MPI_File_read_all_end(file, many, IGNORE), MPI_ERR_IO);
    OK(MPI_File_read_all_begin(file, many, 1, MPI_INT));
    FAILS(MPI_File_read_all_begin(file, many, 1, MPI_INT), MPI_ERR_IO);
    OK(MPI_File_read_all_end(file, many, IGNORE));

    /* An empty filetype suits a rank that has no data. */
    OK(MPI_Type_contiguous(0, MPI_INT, &type));
    FAILS_WITH(MPI_File_set_view(file, 0, MPI_INT, type, "native", MPI_INFO_NULL), MPI_ERR_TYPE, "commit");
    OK(MPI_Type_commit(&type));
    OK(MPI_File_set_view(file, 0, MPI_INT, type, "native", MPI_INFO_NULL));
    OK(MPI_Type_free(&type));
    OK(MPI_File_write_all(file, NULL, 0, MPI_INT, IGNORE));
    FAILS_WITH(MPI_File_write(file, many, 1, MPI_INT, IGNORE), MPI_ERR_TYPE, "empty");

    other = open_file(MPI_MODE_RDONLY);
    FAILS(MPI_File_write_all(other, many, 1, MPI_INT, IGNORE), MPI_ERR_READ_ONLY);
    FAILS(MPI_File_set_size(other, 1), MPI_ERR_READ_ONLY);
    OK(MPI_File_close(&other));
    other = open_file(MPI_MODE_WRONLY);
    FAILS(MPI_File_read(other, many, 1, MPI_INT, IGNORE), MPI_ERR_ACCESS);
    OK(MPI_File_close(&other));
    OK(MPI_File_get_size(file, &number));
    EQUAL(number, 0);
    OK(MPI_File_close(&file));
}

static void full_disk(void) {
    MPI_File file;
    MPI_Status status;
    MPI_Request request;
    OK(OPEN("/dev/full", MPI_MODE_WRONLY));
    FAILS_WITH(MPI_File_write(file, many, 1, MPI_INT, &status), MPI_ERR_NO_SPACE, "/dev/full");
    EQUAL(count_of(&status, MPI_INT), 0);
    FAILS(MPI_File_write_all(file, many, is_last * MANY, MPI_INT, IGNORE), MPI_ERR_NO_SPACE);
    interleave(file);
    FAILS(MPI_File_write_all(file, many, MANY, MPI_INT, IGNORE), MPI_ERR_NO_SPACE);
    OK(MPI_File_iwrite_all(file, many, MANY, MPI_INT, &request));
    FAILS(MPI_Wait(&request, IGNORE), MPI_ERR_NO_SPACE);
    OK(MPI_File_iwrite(file, many, MANY, MPI_INT, &request));
    FAILS(MPI_Wait(&request, IGNORE), MPI_ERR_NO_SPACE);
    OK(MPI_File_close(&file));
}

/* The last rank may write only the start of the file, so one of its writes is cut short. */
static void short_write(void) {
    const MPI_Offset far = 1LL << 36; /* beyond the library's own shared memory, which the limit binds too */
    MPI_File file = open_file(NEW);
    struct rlimit before;
    EQUAL(getrlimit(RLIMIT_FSIZE, &before), 0);
    signal(SIGXFSZ, SIG_IGN);
    if (is_last) EQUAL(setrlimit(RLIMIT_FSIZE, &(struct rlimit){far + 1000, before.rlim_max}), 0);
    FAILS_WITH(MPI_File_write_at_all(file, far, many, MANY, MPI_INT, IGNORE), MPI_ERR_NO_SPACE, "ulimit -f");
    interleave(file);
    FAILS(MPI_File_write_at_all(file, far / 4 / size, many, MANY, MPI_INT, IGNORE), MPI_ERR_NO_SPACE);
    EQUAL(setrlimit(RLIMIT_FSIZE, &before), 0);
    OK(MPI_File_write_at_all(file, far / 4 / size, many, MANY, MPI_INT, IGNORE));
    OK(MPI_File_close(&file));
}

static MPI_File blamed;
static int raised;

static void on_file(MPI_File *file, int *code, ...) { blamed = *file, raised++; }

static void handlers(void) {
    MPI_Errhandler handler, found;
    MPI_File file, stale;
    MPI_Request request;
    OK(MPI_File_get_errhandler(MPI_FILE_NULL, &found));
    CHECK(found == MPI_ERRORS_RETURN);
    OK(MPI_File_create_errhandler(on_file, &handler));
    OK(MPI_File_set_errhandler(MPI_FILE_NULL, handler));
    OK(MPI_Errhandler_free(&handler));
    FAILS(OPEN(path, MPI_MODE_RDONLY), MPI_ERR_NO_SUCH_FILE);
    CHECK(raised == 1 && blamed == MPI_FILE_NULL);
    OK(OPEN("/dev/full", MPI_MODE_WRONLY));
    OK(MPI_File_iwrite(file, many, 1, MPI_INT, &request));
    FAILS(MPI_Wait(&request, IGNORE), MPI_ERR_NO_SPACE);
    CHECK(raised == 2 && blamed == file);
    OK(MPI_File_call_errhandler(file, MPI_ERR_IO));
    OK(MPI_File_set_errhandler(file, MPI_ERRORS_RETURN));
    FAILS(MPI_File_write(file, many, 1, MPI_INT, IGNORE), MPI_ERR_NO_SPACE);
    stale = file;
    OK(MPI_File_close(&file));
    FAILS_WITH(MPI_File_sync(stale), MPI_ERR_FILE, "freed");
    FAILS(MPI_File_close(&file), MPI_ERR_FILE);
    CHECK(raised == 5 && blamed == MPI_FILE_NULL);
    OK(MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN));
}

int main(void) {
    start_with_folder();
    is_last = rank == size - 1;
    opening();
    arguments();
    full_disk();
    short_write();
    handlers();
    return finish_with_folder();
}

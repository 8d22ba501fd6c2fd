/* What only the layer does: MPICH's numbers in odd places, and its own calls. It is built with
 * MPICH's header, and prints the size of its world. */

#include "../../mpi/tests/c/check.h"

/* Newer headers declare these no more, or older ones not yet. */
int MPI_Type_extent(MPI_Datatype, MPI_Aint *);
int MPI_Type_struct(int, int *, MPI_Aint *, MPI_Datatype *, MPI_Datatype *);
int MPIX_Comm_revoke(MPI_Comm);

static void constants_in_datatypes(void) {
    int sizes[] = {40, 6}, grid[] = {1, 1}, found[12], *last = &found[11];
    int ways[] = {MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_BLOCK}, blocks[] = {3, MPI_DISTRIBUTE_DFLT_DARG};
    MPI_Datatype array, element;
    MPI_Aint extent;
    OK(MPI_Type_create_darray(1, 0, 2, sizes, ways, blocks, grid, MPI_ORDER_FORTRAN, MPI_INT, &array));
    OK(MPI_Type_get_contents(array, 12, 0, 1, found, &extent, &element));
    CHECK(!memcmp(&found[5], ways, sizeof ways) && !memcmp(&found[7], blocks, sizeof blocks));
    CHECK(*last == MPI_ORDER_FORTRAN && element == MPI_INT);
    OK(MPI_Type_extent(array, &extent));
    EQUAL(extent, 240 * sizeof(int));
    OK(MPI_Type_free(&array));
    EQUAL(array, MPI_DATATYPE_NULL);
}

static void markers(void) {
    int lengths[] = {1, 2, 1}, from[] = {1, 2, 3, 4, 5, 6, 7, 8}, into[4];
    MPI_Aint places[] = {-4, 4, 12}, lower, extent;
    MPI_Datatype types[] = {MPI_LB, MPI_INT, MPI_UB}, made;
    /* With only the lower marker, with only the upper, and with both. */
    struct { int first, count, lower, extent; } cases[] = {{0, 2, -4, 16}, {1, 2, 4, 8}, {0, 3, -4, 16}};
    for (int i = 0; i < 3; i++) {
        int first = cases[i].first;
        OK(MPI_Type_create_struct(cases[i].count, lengths + first, places + first, types + first, &made));
        OK(MPI_Type_get_extent(made, &lower, &extent));
        CHECK(lower == cases[i].lower && extent == cases[i].extent);
        OK(MPI_Type_free(&made));
    }
    places[2] = 20;
    OK(MPI_Type_struct(2, lengths + 1, places + 1, types + 1, &made));
    OK(MPI_Type_commit(&made));
    OK(MPI_Sendrecv(from, 2, made, 0, 0, into, 4, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE));
    CHECK(!memcmp(into, (int[]){2, 3, 6, 7}, sizeof into));
    OK(MPI_Type_free(&made));
}

/* A call writes no more of a status than the standard says, and none of its neighbours. */
static void statuses(void) {
    struct { MPI_Status status; int after; } kept = {.status.MPI_ERROR = 77, .after = 5};
    MPI_Count count;
    int is_cancelled;
    OK(MPI_Recv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &kept.status));
    CHECK(kept.status.MPI_SOURCE == MPI_PROC_NULL && kept.status.MPI_TAG == MPI_ANY_TAG);
    OK(MPI_Status_set_elements_x(&kept.status, MPI_BYTE, 5LL << 32));
    OK(MPI_Status_set_cancelled(&kept.status, 1));
    OK(MPI_Get_elements_x(&kept.status, MPI_BYTE, &count));
    OK(MPI_Test_cancelled(&kept.status, &is_cancelled));
    CHECK(count == 5LL << 32 && is_cancelled && kept.after == 5);
    EQUAL(kept.status.MPI_ERROR, 77);
}

static void errors(void) {
    int class, code, *last, is_set;
    /* In the standard ABI these are MPI_ANY_TAG and MPI_ROOT. */
    FAILS(MPI_Recv(NULL, 0, MPI_INT, 0, -2, MPI_COMM_WORLD, MPI_STATUS_IGNORE), MPI_ERR_TAG);
    FAILS(MPI_Send(NULL, 0, MPI_INT, -4, 0, MPI_COMM_WORLD), MPI_ERR_RANK);
    FAILS_WITH(MPIX_Comm_revoke(MPI_COMM_WORLD), MPI_ERR_UNSUPPORTED_OPERATION, "MPIX_Comm_revoke");
    OK(MPI_Add_error_class(&class));
    OK(MPI_Add_error_code(class, &code));
    OK(MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, &last, &is_set));
    CHECK(class > MPI_ERR_LASTCODE && *last == class);
    FAILS(code, class);
}

static void windows(void) {
    MPI_Win window;
    int *mine, *flavor, is_set, modes = MPI_MODE_NOPRECEDE | MPI_MODE_NOSTORE;
    OK(MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &mine, &window));
    OK(MPI_Win_get_attr(window, MPI_WIN_CREATE_FLAVOR, &flavor, &is_set));
    EQUAL(*flavor, MPI_WIN_FLAVOR_ALLOCATE);
    OK(MPI_Win_fence(modes, window));
    OK(MPI_Put(&rank, 1, MPI_INT, (rank + 1) % size, 0, 1, MPI_INT, window));
    OK(MPI_Win_fence(MPI_MODE_NOSUCCEED, window));
    EQUAL(*mine, (rank + size - 1) % size);
    OK(MPI_Win_free(&window));
}

static int twice_as_long(MPI_Datatype datatype, MPI_Aint *extent, void *state) {
    *extent = 2 * sizeof(int);
    return datatype == MPI_INT && state == &rank ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static int widen(void *memory, MPI_Datatype datatype, int count, void *file, MPI_Offset at, void *state) {
    for (int i = 0; i < count; i++) ((long long *)file)[i] = ((int *)memory)[at + i];
    return datatype == MPI_INT && state == &rank ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static void files(void) {
    MPI_File file = MPI_FILE_NULL;
    MPI_Offset position;
    long long last;
    int modes = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, found;
    FAILS(MPI_File_open(MPI_COMM_WORLD, "absent", MPI_MODE_RDONLY, MPI_INFO_NULL, &file), MPI_ERR_NO_SUCH_FILE);
    OK(MPI_Register_datarep("wide", MPI_CONVERSION_FN_NULL, widen, twice_as_long, &rank));
    OK(MPI_File_open(MPI_COMM_WORLD, "layer.data", modes, MPI_INFO_NULL, &file));
    OK(MPI_File_get_amode(MPI_File_f2c(MPI_File_c2f(file)), &found));
    EQUAL(found, modes);
    OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "wide", MPI_INFO_NULL));
    OK(MPI_File_write_at_all(file, rank, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
    OK(MPI_File_sync(file));
    OK(MPI_Barrier(MPI_COMM_WORLD));
    OK(MPI_File_set_view(file, 0, MPI_LONG_LONG, MPI_LONG_LONG, "native", MPI_INFO_NULL));
    OK(MPI_File_seek(file, -1, MPI_SEEK_END));
    OK(MPI_File_read(file, &last, 1, MPI_LONG_LONG, MPI_STATUS_IGNORE));
    OK(MPI_File_get_position(file, &position));
    CHECK(last == size - 1 && position == size);
    OK(MPI_File_close(&file));
    CHECK(file == MPI_FILE_NULL);
}

int main(void) {
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    start();
    OK(MPI_Get_library_version(version, &length));
    CHECK(!strncmp(version, "farside", 7));
    constants_in_datatypes();
    markers();
    statuses();
    errors();
    windows();
    files();
    if (rank == 0) printf("%d ranks\n", size);
    return finish();
}

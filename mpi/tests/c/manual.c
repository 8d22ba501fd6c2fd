/* The manual's examples of the MPIX_ calls and of files, word for word. */

#include "file.h"
#include <mpix.h>

static void tickets(void) {
    int64_t counter = 0, one = 1, ticket = -1;
    int owner = size - 1;
    MPIX_Region region;
    MPIX_Remote remote;
    MPIX_Key key;

    if (rank == owner) {
        MPIX_Region_expose(&counter, sizeof counter, MPIX_ACCESS_COUNTER, &region);
        MPIX_Region_key(region, &key);
    }
    MPI_Bcast(&key, sizeof key, MPI_BYTE, owner, MPI_COMM_WORLD); /* or send it by any other means */
    MPIX_Remote_attach(&key, &remote);
    MPIX_Remote_fetch_and_op(&one, &ticket, MPI_INT64_T, 0, MPI_SUM, remote, MPIX_BLOCKING);

    OK(MPIX_Remote_detach(&remote));
    ticket = 1 << ticket;
    OK(MPI_Allreduce(MPI_IN_PLACE, &ticket, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD));
    EQUAL(ticket, (1 << size) - 1);
    if (rank == owner) OK(MPIX_Region_revoke(&region));
}

static void serializing(void) {
    MPI_Datatype type, copy;
    OK(MPI_Type_vector(3, 2, 5, MPI_INT, &type));

    MPI_Count size;
    MPIX_Type_serialize(type, NULL, 0, &size); /* a capacity of 0 asks for the size */
    void *bytes = malloc(size);
    MPIX_Type_serialize(type, bytes, size, &size);
    MPIX_Type_deserialize(bytes, size, &copy); /* on any rank, or in a later run */

    OK(MPI_Type_size_c(copy, &size));
    EQUAL(size, 6 * sizeof(int));
    free(bytes);
}

static void files(void) {
    enum { N = 3 };
    double mine[N] = {rank, 1, 2}, theirs[N];

    MPI_File file;
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL); /* by default, errors return */
    MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, rank * sizeof mine, mine, N, MPI_DOUBLE, MPI_STATUS_IGNORE);
    MPI_File_close(&file);

    int next = (rank + 1) % size, modes = MPI_MODE_RDONLY | MPI_MODE_DELETE_ON_CLOSE;
    OK(MPI_File_open(MPI_COMM_WORLD, path, modes, MPI_INFO_NULL, &file));
    OK(MPI_File_read_at_all(file, next * sizeof mine, theirs, N, MPI_DOUBLE, MPI_STATUS_IGNORE));
    CHECK(theirs[0] == next && theirs[2] == 2);
    OK(MPI_File_close(&file));
}

int main(void) {
    start_with_folder();
    tickets();
    serializing();
    files();
    return finish_with_folder();
}

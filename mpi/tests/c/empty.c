/* A buffer of no elements may have MPI_DATATYPE_NULL for its type, and no other buffer may. */

#include "check.h"

#define WORLD MPI_COMM_WORLD
#define NOTHING NULL, 0, MPI_DATATYPE_NULL

static void messages(void) {
    MPI_Request requests[2];
    MPI_Message message;
    MPI_Status status;
    int peer = size - 1 - rank, count;
    OK(MPI_Irecv(NOTHING, peer, 1, WORLD, requests));
    OK(MPI_Send(NOTHING, peer, 1, WORLD));
    OK(MPI_Wait(requests, &status));
    OK(MPI_Get_count(&status, MPI_INT, &count));
    CHECK(count == 0 && status.MPI_SOURCE == peer && status.MPI_TAG == 1);
    OK(MPI_Sendrecv(NOTHING, peer, 2, NOTHING, peer, 2, WORLD, &status));
    OK(MPI_Issend(NOTHING, peer, 3, WORLD, requests));
    OK(MPI_Mprobe(peer, 3, WORLD, &message, &status));
    OK(MPI_Imrecv(NOTHING, &message, requests + 1));
    OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    FAILS_WITH(MPI_Send(&rank, 1, MPI_DATATYPE_NULL, peer, 4, WORLD), MPI_ERR_TYPE, "_NULL");
    FAILS(MPI_Send(NULL, 0, (MPI_Datatype)MPI_COMM_WORLD, peer, 4, WORLD), MPI_ERR_TYPE);
}

static void collectives(void) {
    int zeroes[size], unused;
    memset(zeroes, 0, sizeof zeroes);
    OK(MPI_Bcast(NOTHING, 0, WORLD));
    OK(MPI_Gather(NOTHING, &unused, 0, MPI_DATATYPE_NULL, 0, WORLD));
    OK(MPI_Allgatherv(NOTHING, &unused, zeroes, zeroes, MPI_DATATYPE_NULL, WORLD));
}

static void windows_and_files(void) {
    MPI_Win win;
    MPI_File file;
    OK(MPI_Win_create(&rank, sizeof rank, 1, MPI_INFO_NULL, WORLD, &win));
    OK(MPI_Win_fence(0, win));
    OK(MPI_Put(NOTHING, 0, 0, 0, MPI_DATATYPE_NULL, win));
    OK(MPI_Get(NOTHING, 0, 0, 0, MPI_INT, win));
    OK(MPI_Win_fence(0, win));
    OK(MPI_Win_free(&win));
    OK(MPI_File_open(WORLD, "/proc/self/exe", MPI_MODE_RDONLY, MPI_INFO_NULL, &file));
    OK(MPI_File_read_all(file, NOTHING, MPI_STATUS_IGNORE));
    OK(MPI_File_close(&file));
}

int main(void) {
    start();
    messages();
    collectives();
    windows_and_files();
    return finish();
}

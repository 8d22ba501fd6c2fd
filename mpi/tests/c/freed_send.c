/* MPI_Finalize is done with the buffer of a freed send, though the job outlasts it for a session. */

#define _GNU_SOURCE
#include "check.h"
#include <unistd.h>

enum { BYTES = 1 << 20 };

/* The freed send is received only after what follows the end of the session. */
static void another_session_waits_for_nothing(void) {
    MPI_Session session;
    MPI_Request request;
    OK(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session));
    if (rank == 0) {
        OK(MPI_Issend(NULL, 0, MPI_BYTE, 1, 1, MPI_COMM_WORLD, &request));
        OK(MPI_Request_free(&request));
    }
    OK(MPI_Session_finalize(&session));
    OK(MPI_Barrier(MPI_COMM_WORLD));
    if (rank == 1) OK(MPI_Recv(NULL, 0, MPI_BYTE, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
}

int main(void) {
    static char bytes[BYTES];
    MPI_Session session;
    MPI_Request request;
    start();
    OK(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session));
    another_session_waits_for_nothing();
    if (rank == 0) {
        memset(bytes, 7, BYTES);
        OK(MPI_Isend(bytes, BYTES, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request));
        OK(MPI_Request_free(&request));
    } else if (rank == 1) {
        usleep(200000);
        OK(MPI_Recv(bytes, BYTES, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        for (int i = 0; i < BYTES; i++) EQUAL(bytes[i], 7);
    }
    finish();
    explicit_bzero(bytes, BYTES);
    OK(MPI_Session_finalize(&session));
    return 0;
}

/* So many requests at once that work which grew with their square would never end. */

#include "check.h"

enum { N = 200000 };
static int sent[N], got[N], indices[2 * N];
static MPI_Request requests[2 * N];

static void post(void) {
    for (int i = 0; i < N; i++) {
        sent[i] = i, got[i] = -1;
        MPI_Irecv(got + i, 1, MPI_INT, size - 1 - rank, 0, MPI_COMM_WORLD, requests + i);
    }
    for (int i = 0; i < N; i++)
        MPI_Isend(sent + i, 1, MPI_INT, size - 1 - rank, 0, MPI_COMM_WORLD, requests + N + i);
}

int main(void) {
    int is_over = 0, count;
    start();
    post();
    OK(MPI_Waitall(2 * N, requests, MPI_STATUSES_IGNORE));
    CHECK(!memcmp(got, sent, sizeof got));

    post();
    while (!is_over) OK(MPI_Request_get_status(requests[N - 1], &is_over, MPI_STATUS_IGNORE));
    OK(MPI_Waitsome(2 * N, requests, &count, indices, MPI_STATUSES_IGNORE));
    CHECK(count > 0 && requests[indices[count - 1]] == MPI_REQUEST_NULL);
    OK(MPI_Waitall(2 * N, requests, MPI_STATUSES_IGNORE));
    CHECK(!memcmp(got, sent, sizeof got));
    return finish();
}

/* A cancelled send ends, one way or the other, while its receiver's program does nothing. */

#include "check.h"

enum { LONGEST = 300000, MANY = 200 };
static char out[LONGEST], in[LONGEST];
static const int LENGTHS[] = {0, 8, 20000, 50000, LONGEST};

static int cancel(MPI_Request *request) {
    MPI_Status status;
    int flag;
    OK(MPI_Cancel(request));
    OK(MPI_Wait(request, &status));
    OK(MPI_Test_cancelled(&status, &flag));
    return flag;
}

static int is_waiting(int from, int tag) {
    int flag;
    OK(MPI_Iprobe(from, tag, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE));
    return flag;
}

/* The receiver gets the message exactly if its sender could not cancel it. */
static void either_cancelled_or_received(int to, int from, int length, int is_synchronous) {
    MPI_Request request;
    OK((is_synchronous ? MPI_Issend : MPI_Isend)(out, length, MPI_CHAR, to, 1, MPI_COMM_WORLD, &request));
    int mine = cancel(&request), theirs;
    CHECK(mine || (!is_synchronous && length <= 32768));
    OK(MPI_Sendrecv(&mine, 1, MPI_INT, to, 2, &theirs, 1, MPI_INT, from, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    EQUAL(is_waiting(from, 1), !theirs);
    if (!theirs) OK(MPI_Recv(in, length, MPI_CHAR, from, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    OK(MPI_Barrier(MPI_COMM_WORLD));
}

static void a_matched_send_completes(int to, int from, int length) {
    MPI_Request send, receive;
    memset(in, 0, LONGEST);
    OK(MPI_Irecv(in, length, MPI_CHAR, from, 3, MPI_COMM_WORLD, &receive));
    OK(MPI_Barrier(MPI_COMM_WORLD));
    OK(MPI_Issend(out, length, MPI_CHAR, to, 3, MPI_COMM_WORLD, &send));
    EQUAL(cancel(&send), 0);
    OK(MPI_Wait(&receive, MPI_STATUS_IGNORE));
    CHECK(!memcmp(in, out, length));
}

/* mpi4py's tests rely on it: they receive the message unless the first look finds it cancelled. */
static void a_send_to_oneself_is_cancelled_at_once(int length, int is_probed) {
    MPI_Request send;
    MPI_Status status;
    int is_over, is_cancelled = 0;
    OK(MPI_Issend(out, length, MPI_CHAR, rank, 6, MPI_COMM_WORLD, &send));
    if (is_probed) OK(MPI_Probe(rank, 6, MPI_COMM_WORLD, &status));
    OK(MPI_Cancel(&send));
    OK(MPI_Request_get_status(send, &is_over, &status));
    OK(MPI_Test_cancelled(&status, &is_cancelled));
    CHECK(is_over && is_cancelled);
    OK(MPI_Request_free(&send));
    OK(MPI_Barrier(MPI_COMM_WORLD));
}

static void the_others_keep_their_order(int to, int from) {
    MPI_Request sends[MANY];
    int numbers[MANY], got;
    for (int i = 0; i < MANY; i++) {
        numbers[i] = i;
        OK(MPI_Issend(numbers + i, 1, MPI_INT, to, 4, MPI_COMM_WORLD, sends + i));
    }
    for (int i = MANY - 1; i > 0; i -= 2) EQUAL(cancel(sends + i), 1);
    OK(MPI_Barrier(MPI_COMM_WORLD));
    for (int i = 0; i < MANY; i += 2) {
        OK(MPI_Recv(&got, 1, MPI_INT, from, 4, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        EQUAL(got, i);
    }
    OK(MPI_Waitall(MANY, sends, MPI_STATUSES_IGNORE));
}

/* A receive with too little room takes the start of a message, wherever its lead ends. */
static void a_cut_message_ends_at_both_ranks(int to, int from, int length, int room) {
    MPI_Request send;
    memset(in, 0, LONGEST);
    OK(MPI_Isend(out, length, MPI_CHAR, to, 5, MPI_COMM_WORLD, &send));
    FAILS(MPI_Recv(in, room, MPI_CHAR, from, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
    OK(MPI_Wait(&send, MPI_STATUS_IGNORE));
    CHECK(!memcmp(in, out, room) && in[room] == 0);
}

int main(void) {
    start();
    int to = (rank + 1) % size, from = (rank + size - 1) % size;
    for (int i = 0; i < LONGEST; i++) out[i] = 1 + i % 97;
    for (size_t i = 0; i < sizeof LENGTHS / sizeof *LENGTHS; i++) {
        for (int is_synchronous = 0; is_synchronous < 2; is_synchronous++)
            either_cancelled_or_received(to, from, LENGTHS[i], is_synchronous);
        for (int is_probed = 0; is_probed < 2; is_probed++)
            a_send_to_oneself_is_cancelled_at_once(LENGTHS[i], is_probed);
        a_matched_send_completes(to, from, LENGTHS[i]);
        for (int room = 3; room < LENGTHS[i]; room = 4 * room + 2500) a_cut_message_ends_at_both_ranks(to, from, LENGTHS[i], room);
    }
    the_others_keep_their_order(to, from);
    return finish();
}

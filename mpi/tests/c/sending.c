/* Buffered, matched, partitioned and paired messages, and generalized requests, around a ring. */

#include "check.h"

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE
enum { LONG = 36000 };
static int left, right, out[2 * LONG], in[2 * LONG];

static void fill(int count, int mark) {
    for (int i = 0; i < count; i++) out[i] = rank + mark + i, in[i] = -1;
}

static void expect_data(int count, int mark) {
    for (int i = 0; i < count; i++) EQUAL(in[i], left + mark + i);
}

static void expect_status(const MPI_Status *status, int source, int tag, int count) {
    int found;
    OK(MPI_Get_count(status, MPI_INT, &found));
    CHECK(status->MPI_SOURCE == source && status->MPI_TAG == tag && found == count);
}

static void buffered(void) {
    enum { ROOM = 2 * (LONG * sizeof(int) + MPI_BSEND_OVERHEAD) };
    static char room[ROOM];
    MPI_Request send, flush;
    void *address;
    int bytes, flag;
    FAILS_WITH(MPI_Bsend(out, 1, MPI_INT, right, 0, WORLD), MPI_ERR_BUFFER, "MPI_Buffer_attach");
    OK(MPI_Bsend(out, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD));
    OK(MPI_Buffer_attach(room, ROOM));
    FAILS_WITH(MPI_Buffer_attach(room, ROOM), MPI_ERR_BUFFER, "already");
    OK(MPI_Bsend_init(out, LONG, MPI_INT, right, 1, WORLD, &send));
    for (int round = 0; round < 2; round++) {
        /* No rank has a receive yet, so a standard send would wait. */
        fill(LONG, 0);
        OK(MPI_Bsend_c(out, LONG, MPI_INT, right, 0, WORLD));
        fill(LONG, 1);
        OK(MPI_Start(&send));
        OK(MPI_Wait(&send, IGNORE));
        fill(LONG, 2);
        FAILS_WITH(MPI_Bsend(out, LONG, MPI_INT, right, 2, WORLD), MPI_ERR_BUFFER, "taken");
        OK(MPI_Buffer_iflush(&flush));
        OK(MPI_Test(&flush, &flag, IGNORE));
        CHECK(!flag);
        OK(MPI_Barrier(WORLD));
        for (int tag = 1; tag >= 0; tag--) {
            OK(MPI_Recv(in, LONG, MPI_INT, left, tag, WORLD, IGNORE));
            expect_data(LONG, tag);
        }
        OK(MPI_Wait(&flush, IGNORE));
        OK(MPI_Barrier(WORLD));
    }
    OK(MPI_Request_free(&send));

    /* A communicator's buffer comes first, and its messages outlive it. */
    MPI_Comm own;
    MPI_Request receives[3];
    OK(MPI_Comm_dup(WORLD, &own));
    OK(MPI_Comm_attach_buffer(own, room, 3));
    FAILS(MPI_Bsend(out, 1, MPI_INT, right, 0, own), MPI_ERR_BUFFER);
    OK(MPI_Comm_detach_buffer(own, &address, &bytes));
    CHECK(address == room && bytes == 3);
    OK(MPI_Comm_attach_buffer_c(own, MPI_BUFFER_AUTOMATIC, -1));
    OK(MPI_Comm_flush_buffer(own));
    for (int i = 0; i < 3; i++) {
        fill(LONG, i);
        OK(MPI_Ibsend(out, LONG, MPI_INT, right, 0, own, &send));
        OK(MPI_Wait(&send, IGNORE));
        OK(MPI_Recv_init(in, LONG, MPI_INT, left, 0, own, &receives[i]));
    }
    OK(MPI_Comm_free(&own));
    for (int i = 0; i < 3; i++) {
        OK(MPI_Start(&receives[i]));
        OK(MPI_Wait(&receives[i], IGNORE));
        expect_data(LONG, i);
        OK(MPI_Request_free(&receives[i]));
    }
    OK(MPI_Buffer_detach(&address, &bytes));
    CHECK(address == room && bytes == ROOM);
    OK(MPI_Buffer_detach(&address, &bytes));
    CHECK(!address && !bytes);
}

/* Each buffer has room for one message. A flush empties its own, and leaves it attached. */
static void flushed(void) {
    enum { ROOM = LONG * sizeof(int) + MPI_BSEND_OVERHEAD };
    static char rooms[2][ROOM];
    MPI_Comm own;
    MPI_Request flush, receive;
    void *address;
    int bytes, flag;
    OK(MPI_Comm_dup(WORLD, &own));
    OK(MPI_Buffer_attach(rooms[0], ROOM));
    OK(MPI_Comm_attach_buffer(own, rooms[1], ROOM));
    for (int round = 0; round < 2; round++) {
        fill(LONG, round);
        OK(MPI_Bsend(out, LONG, MPI_INT, right, 0, own));
        OK(MPI_Comm_iflush_buffer(own, &flush));
        fill(LONG, round + 2);
        OK(MPI_Bsend(out, LONG, MPI_INT, right, 0, WORLD));
        OK(MPI_Irecv(in, LONG, MPI_INT, left, 0, WORLD, &receive));
        OK(MPI_Buffer_flush());
        OK(MPI_Wait(&receive, IGNORE));
        expect_data(LONG, round + 2);
        OK(MPI_Test(&flush, &flag, IGNORE));
        CHECK(!flag);
        OK(MPI_Barrier(WORLD));
        OK(MPI_Recv(in, LONG, MPI_INT, left, 0, own, IGNORE));
        expect_data(LONG, round);
        OK(MPI_Wait(&flush, IGNORE));
    }
    OK(MPI_Comm_detach_buffer(own, &address, &bytes));
    CHECK(address == rooms[1] && bytes == ROOM);
    OK(MPI_Buffer_detach(&address, &bytes));
    CHECK(address == rooms[0] && bytes == ROOM);
    OK(MPI_Comm_free(&own));
}

static void matched(int count) {
    MPI_Request sends[3], receive;
    MPI_Message first, third;
    MPI_Status status;
    int flag;
    OK(MPI_Improbe(MPI_ANY_SOURCE, 9, WORLD, &flag, &first, &status));
    CHECK(!flag);
    fill(count + 2, 0);
    for (int i = 0; i < 3; i++) OK(MPI_Isend(out + i, count, MPI_INT, right, 3, WORLD, &sends[i]));
    OK(MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &first, &status));
    expect_status(&status, left, 3, count);
    OK(MPI_Recv(in, count, MPI_INT, left, 3, WORLD, IGNORE));
    expect_data(count, 1);
    do OK(MPI_Improbe(left, 3, WORLD, &flag, &third, IGNORE)); while (!flag);
    CHECK(MPI_Message_fromint(MPI_Message_toint(third)) == third);

    FAILS(MPI_Mrecv(in, -1, MPI_INT, &third, &status), MPI_ERR_COUNT);
    FAILS(MPI_Mrecv(in, count - 1, MPI_INT, &third, &status), MPI_ERR_TRUNCATE);
    expect_data(count - 1, 2);
    OK(MPI_Imrecv_c(in, count, MPI_INT, &first, &receive));
    CHECK(first == MPI_MESSAGE_NULL && third == MPI_MESSAGE_NULL);
    OK(MPI_Wait(&receive, &status));
    expect_status(&status, left, 3, count);
    expect_data(count, 0);
    OK(MPI_Waitall(3, sends, MPI_STATUSES_IGNORE));

    FAILS_WITH(MPI_Mrecv(in, 1, MPI_INT, &first, &status), MPI_ERR_REQUEST, "MPI_MESSAGE_NULL");
    OK(MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &first, &status));
    CHECK(first == MPI_MESSAGE_NO_PROC);
    OK(MPI_Mrecv(in, 1, MPI_INT, &first, &status));
    expect_status(&status, MPI_PROC_NULL, MPI_ANY_TAG, 0);
    OK(MPI_Barrier(WORLD));
}

static void paired(int count) {
    MPI_Request request;
    MPI_Status status;
    int flag;
    fill(count, 4);
    OK(MPI_Isendrecv(out, count, MPI_INT, right, 4, in, count, MPI_INT, left, 4, WORLD, &request));
    do OK(MPI_Test(&request, &flag, &status)); while (!flag);
    expect_status(&status, left, 4, count);
    expect_data(count, 4);
    memcpy(in, out, count * sizeof *in);
    OK(MPI_Isendrecv_replace_c(in, count, MPI_INT, right, 5, left, 5, WORLD, &request));
    OK(MPI_Wait(&request, &status));
    expect_status(&status, left, 5, count);
    expect_data(count, 4);
}

/* Three partitions go to two, which have gaps if `stride` is 2. */
static void partitioned(int count, int stride) {
    MPI_Request send, receive;
    MPI_Datatype spaced;
    MPI_Status status;
    int flag;
    OK(MPI_Type_create_resized(MPI_INT, 0, stride * sizeof(int), &spaced));
    OK(MPI_Type_commit(&spaced));
    OK(MPI_Precv_init(in, 2, count / 2, spaced, left, 6, WORLD, MPI_INFO_NULL, &receive));
    OK(MPI_Parrived(receive, 1, &flag));
    CHECK(flag);
    for (int round = 0; round < 2; round++) {
        fill(count, round);
        OK(MPI_Start(&receive));
        if (round == 0) {
            OK(MPI_Barrier(WORLD)); /* so the receive starts before the send exists */
            OK(MPI_Psend_init(out, 3, count / 3, MPI_INT, right, 6, WORLD, MPI_INFO_NULL, &send));
        }
        FAILS_WITH(MPI_Pready(0, send), MPI_ERR_REQUEST, "not active");
        OK(MPI_Start(&send));
        FAILS_WITH(MPI_Pready_list(2, ((int[]){0, 3}), send), MPI_ERR_ARG, "no partition 3");
        FAILS_WITH(MPI_Pready(0, receive), MPI_ERR_REQUEST, "not a partitioned send");
        OK(MPI_Pready_range(1, 2, send));
        FAILS_WITH(MPI_Pready(2, send), MPI_ERR_ARG, "already");
        FAILS_WITH(MPI_Wait(&send, IGNORE), MPI_ERR_REQUEST, "partition 0 is not ready");
        do OK(MPI_Parrived(receive, 1, &flag)); while (!flag);
        for (int i = count / 2; i < count; i++) EQUAL(in[i * stride], left + round + i);
        OK(MPI_Parrived(receive, 0, &flag));
        CHECK(!flag);
        OK(MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &flag, IGNORE));
        CHECK(!flag);
        OK(MPI_Barrier(WORLD));
        OK(MPI_Pready(0, send));
        OK(MPI_Wait(&send, IGNORE));
        OK(MPI_Wait(&receive, &status));
        expect_status(&status, left, 6, count);
        for (int i = 0; i < count; i++) EQUAL(in[i * stride], left + round + i);
    }
    OK(MPI_Request_free(&send));
    OK(MPI_Request_free(&receive));
    OK(MPI_Type_free(&spaced));
}

/* The second receive is too short, and is started first. */
static void an_empty_partition_arrives_once_it_is_ready(void) {
    MPI_Request both[2];
    int flag;
    FAILS_WITH(MPI_Psend_init(out, 0x7fffffff, 0, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, both), MPI_ERR_ARG, "over 16777216");
    OK(MPI_Psend_init(out, 1, 0, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, &both[0]));
    OK(MPI_Precv_init(in, 1, 0, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, &both[1]));
    for (int round = 0; round < 2; round++) {
        OK(MPI_Startall(2, both));
        OK(MPI_Parrived(both[1], 0, &flag));
        CHECK(!flag);
        OK(MPI_Pready(0, both[0]));
        while (!flag) OK(MPI_Parrived(both[1], 0, &flag));
        OK(MPI_Waitall(2, both, MPI_STATUSES_IGNORE));
    }
    for (int i = 0; i < 2; i++) OK(MPI_Request_free(&both[i]));
}

static void partitions_pair_up_in_order_of_creation(void) {
    MPI_Request all[4];
    MPI_Status statuses[4];
    fill(8, 0);
    FAILS(MPI_Precv_init(in, 1, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_INFO_NULL, all), MPI_ERR_ARG);
    for (int i = 0; i < 2; i++) {
        OK(MPI_Psend_init(out + 4 * i, 4, 1, MPI_INT, right, 7, WORLD, MPI_INFO_NULL, &all[1 - i]));
        OK(MPI_Precv_init(in + 4 * i, 1, 4 - i, MPI_INT, left, 7, WORLD, MPI_INFO_NULL, &all[3 - i]));
    }
    OK(MPI_Startall(4, all));
    for (int i = 0; i < 2; i++) OK(MPI_Pready_list(4, ((int[]){3, 1, 0, 2}), all[i]));
    FAILS_WITH(MPI_Waitall(4, all, statuses), MPI_ERR_IN_STATUS, "");
    FAILS(statuses[2].MPI_ERROR, MPI_ERR_TRUNCATE);
    expect_data(7, 0);
    EQUAL(in[7], -1);
    for (int i = 0; i < 4; i++) OK(MPI_Request_free(&all[i]));
}

struct work {
    MPI_Request request;
    int frees, cancelled, outcome;
};

static int query(void *state, MPI_Status *status) {
    struct work *work = state;
    status->MPI_SOURCE = 1, status->MPI_TAG = 2;
    OK(MPI_Status_set_elements(status, MPI_INT, 3));
    OK(MPI_Status_set_cancelled(status, work->cancelled));
    return work->outcome;
}

static int count_free(void *state) { return ((struct work *)state)->frees++; }

static int cancel(void *state, int is_complete) {
    struct work *work = state;
    work->cancelled = !is_complete;
    return is_complete ? MPI_SUCCESS : MPI_Grequest_complete(work->request);
}

static void generalized(void) {
    struct work works[3] = {[2].outcome = MPI_ERR_IO};
    MPI_Request all[4] = {[3] = MPI_REQUEST_NULL};
    MPI_Status statuses[4];
    int flag, index, count, indices[4];
    for (int i = 0; i < 3; i++) {
        OK(MPI_Grequest_start(query, count_free, cancel, &works[i], &all[i]));
        works[i].request = all[i];
    }
    OK(MPI_Request_get_status_any(4, all, &index, &flag, statuses));
    CHECK(!flag && index == MPI_UNDEFINED);
    OK(MPI_Request_get_status_some(4, all, &count, indices, statuses));
    EQUAL(count, 0);
    OK(MPI_Request_free(&all[0]));
    EQUAL(works[0].frees, 0);
    OK(MPI_Grequest_complete(works[0].request));
    FAILS(MPI_Grequest_complete(works[0].request), MPI_ERR_REQUEST);

    OK(MPI_Cancel(&all[1]));
    OK(MPI_Request_get_status_all(4, all, &flag, statuses));
    CHECK(!flag);
    OK(MPI_Request_get_status_any(4, all, &index, &flag, statuses));
    CHECK(flag && index == 1);
    OK(MPI_Request_get_status_some(4, all, &count, indices, statuses));
    CHECK(count == 1 && indices[0] == 1);
    OK(MPI_Request_get_status_all(2, all, &flag, statuses));
    CHECK(flag && works[1].frees == 0);
    expect_status(&statuses[0], MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
    expect_status(&statuses[1], 1, 2, 3);
    OK(MPI_Waitany(4, all, &index, statuses));
    OK(MPI_Test_cancelled(statuses, &flag));
    CHECK(index == 1 && flag);

    OK(MPI_Grequest_complete(all[2]));
    FAILS(MPI_Wait(&all[2], IGNORE), MPI_ERR_IO);
    for (int i = 0; i < 3; i++) EQUAL(works[i].frees, 1);
    OK(MPI_Request_get_status_some(4, all, &count, indices, statuses));
    EQUAL(count, MPI_UNDEFINED);
}

int main(void) {
    start();
    left = (rank + size - 1) % size, right = (rank + 1) % size;
    buffered();
    flushed();
    for (int count = 6; count <= LONG; count += LONG - 6) {
        matched(count);
        paired(count);
        partitioned(count, 1);
        partitioned(count, 2);
    }
    an_empty_partition_arrives_once_it_is_ready();
    partitions_pair_up_in_order_of_creation();
    generalized();

    /* A buffered message is delivered even if its sender has reached MPI_Finalize. */
    fill(LONG, 8);
    OK(MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0));
    OK(MPI_Bsend(out, LONG, MPI_INT, right, 8, WORLD));
    if (rank == 0 && size > 1) FAILS_WITH(MPI_Probe(left, 9, WORLD, IGNORE), MPI_ERR_OTHER, "finished");
    OK(MPI_Recv(in, LONG, MPI_INT, left, 8, WORLD, IGNORE));
    expect_data(LONG, 8);
    return finish();
}

/* Point-to-point calls and their requests, around a ring. */

#include "check.h"

#define WORLD MPI_COMM_WORLD
enum { LONG = 50000 };
static int left, right, out[2 * LONG], in[2 * LONG];

static void expect_status(const MPI_Status *status, int source, int tag, int count) {
    int found;
    OK(MPI_Get_count(status, MPI_INT, &found));
    EQUAL(status->MPI_SOURCE, source);
    EQUAL(status->MPI_TAG, tag);
    EQUAL(found, count);
}

static void expect_empty(const MPI_Status *status) { expect_status(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0); }

static int irsend_and_wait(const void *from, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
    MPI_Request request;
    OK(MPI_Irsend(from, count, type, to, tag, comm, &request));
    CHECK(request != MPI_REQUEST_NULL);
    return MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void every_mode(int count) {
    int (*sends[])(const void *, int, MPI_Datatype, int, int, MPI_Comm) = {MPI_Send, MPI_Ssend, MPI_Rsend,
                                                                           irsend_and_wait};
    for (int mode = 0; mode < 4; mode++) {
        MPI_Request request;
        MPI_Status status;
        for (int i = 0; i <= count; i++) out[i] = rank + mode + i, in[i] = -1;
        OK(MPI_Irecv(in, count + 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request));
        OK(MPI_Barrier(WORLD));
        OK(sends[mode](out, count, MPI_INT, right, mode, WORLD));
        OK(MPI_Wait(&request, &status));
        CHECK(request == MPI_REQUEST_NULL);
        expect_status(&status, left, mode, count);
        for (int i = 0; i <= count; i++) EQUAL(in[i], i < count ? left + mode + i : -1);
    }
}

static void with_gaps(int count) {
    MPI_Datatype odd;
    MPI_Status status;
    OK(MPI_Type_vector(count, 1, 2, MPI_INT, &odd));
    OK(MPI_Type_commit(&odd));
    for (int i = 0; i < 2 * count; i++) out[i] = rank + i;
    MPI_Request request;
    OK(MPI_Isend(out + 1, 1, odd, right, 0, WORLD, &request));
    OK(MPI_Probe(left, 0, WORLD, &status));
    expect_status(&status, left, 0, count);
    OK(MPI_Recv_c(in, count, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    for (int i = 0; i < count; i++) EQUAL(in[i], left + 2 * i + 1);
    OK(MPI_Sendrecv_replace(out + 1, 1, odd, right, 1, left, 1, WORLD, &status));
    for (int i = 0; i < 2 * count; i++) EQUAL(out[i], (i % 2 ? left : rank) + i);
    OK(MPI_Type_free(&odd));
}

static void cut_short(int count) {
    MPI_Request requests[2];
    MPI_Status statuses[2];
    in[count - 1] = -1, out[0] = rank;
    OK(MPI_Isend(out, count, MPI_INT, right, 3, WORLD, requests));
    OK(MPI_Irecv(in, count - 1, MPI_INT, left, 3, WORLD, requests + 1));
    FAILS(MPI_Waitall(2, requests, statuses), MPI_ERR_IN_STATUS);
    EQUAL(statuses[0].MPI_ERROR, MPI_SUCCESS);
    FAILS_WITH(statuses[1].MPI_ERROR, MPI_ERR_TRUNCATE, "has room for");
    CHECK(in[0] == left && in[count - 1] == -1 && requests[1] == MPI_REQUEST_NULL);
}

static void persistent(void) {
    MPI_Request requests[2];
    MPI_Status status;
    int flag, index, got = -1, value;
    OK(MPI_Recv_init(&got, 1, MPI_INT, left, 4, WORLD, requests));
    OK(MPI_Ssend_init(&value, 1, MPI_INT, right, 4, WORLD, requests + 1));
    OK(MPI_Waitany(2, requests, &index, &status));
    EQUAL(index, MPI_UNDEFINED);
    expect_empty(&status);
    for (int run = 0; run < 3; run++) {
        value = 10 * run + rank;
        OK(MPI_Start(requests + 1));
        FAILS_WITH(MPI_Start(requests + 1), MPI_ERR_REQUEST, "is active");
        OK(MPI_Testall(2, requests, &flag, MPI_STATUSES_IGNORE));
        CHECK(!flag);
        OK(MPI_Barrier(WORLD));
        OK(MPI_Start(requests));
        do OK(MPI_Request_get_status(requests[0], &flag, &status));
        while (!flag);
        expect_status(&status, left, 4, 1);
        EQUAL(got, 10 * run + left);
        do OK(MPI_Testall(2, requests, &flag, MPI_STATUSES_IGNORE));
        while (!flag);
    }
    for (int i = 0; i < 2; i++) OK(MPI_Request_free(requests + i));
}

/* Only the request whose message has been sent may complete. */
static void any_and_some(void) {
    MPI_Request requests[4];
    MPI_Status statuses[4];
    int index, flag, count, indices[4];
    for (int tag = 0; tag < 4; tag++) OK(MPI_Irecv(in + tag, 1, MPI_INT, left, tag, WORLD, requests + tag));
    OK(MPI_Testsome(4, requests, &count, indices, statuses));
    EQUAL(count, 0);
    for (int tag = 3; tag >= 0; tag--) {
        OK(MPI_Barrier(WORLD));
        OK(MPI_Send(&tag, 1, MPI_INT, right, tag, WORLD));
        if (tag == 3) OK(MPI_Waitany(4, requests, &index, statuses));
        if (tag == 2) OK(MPI_Waitsome(4, requests, &count, indices, statuses));
        for (flag = tag != 1; !flag;) OK(MPI_Testany(4, requests, &index, &flag, statuses));
        for (count = tag != 0; !count;) OK(MPI_Testsome(4, requests, &count, indices, statuses));
        EQUAL(tag % 2 ? index : indices[0], tag);
        expect_status(statuses, left, tag, 1);
    }
    OK(MPI_Waitsome(4, requests, &count, indices, statuses));
    EQUAL(count, MPI_UNDEFINED);
    statuses->MPI_ERROR = MPI_ERR_OTHER;
    OK(MPI_Waitany(4, requests, &index, statuses));
    EQUAL(statuses->MPI_ERROR, MPI_SUCCESS);

    /* All that a rank has sent itself are reported at once. */
    for (int tag = 0; tag < 4; tag++) OK(MPI_Irecv(in + tag, 1, MPI_INT, 0, tag, MPI_COMM_SELF, requests + tag));
    for (int tag = 0; tag < 4; tag++) OK(MPI_Ssend(&tag, 1, MPI_INT, 0, tag, MPI_COMM_SELF));
    OK(MPI_Waitsome(4, requests, &count, indices, statuses));
    EQUAL(count, 4);
    OK(MPI_Barrier(WORLD));
}

static void cancelled_and_freed(void) {
    MPI_Request request;
    MPI_Status status;
    int flag;
    OK(MPI_Irecv(in, 1, MPI_INT, left, 5, WORLD, &request));
    OK(MPI_Cancel(&request));
    OK(MPI_Wait(&request, &status));
    OK(MPI_Test_cancelled(&status, &flag));
    CHECK(flag);
    OK(MPI_Iprobe(MPI_ANY_SOURCE, 5, WORLD, &flag, &status));
    CHECK(!flag);
    OK(MPI_Barrier(WORLD));
    out[LONG - 1] = rank;
    OK(MPI_Isend(out, LONG, MPI_INT, right, 5, WORLD, &request));
    OK(MPI_Request_free(&request));
    OK(MPI_Recv(in, LONG, MPI_INT, left, 5, WORLD, &status));
    OK(MPI_Test_cancelled(&status, &flag));
    CHECK(!flag && in[LONG - 1] == left);
    OK(MPI_Barrier(WORLD));
}

static void a_status_is_read_and_written_by_calls(void) {
    MPI_Status status;
    int source, tag, error;
    OK(MPI_Sendrecv(out, 3, MPI_INT, right, 6, in, 3, MPI_INT, left, 6, WORLD, &status));
    OK(MPI_Status_set_error(&status, MPI_ERR_IO));
    OK(MPI_Status_get_source(&status, &source));
    OK(MPI_Status_get_tag(&status, &tag));
    OK(MPI_Status_get_error(&status, &error));
    CHECK(source == left && tag == 6 && error == MPI_ERR_IO);
    OK(MPI_Status_set_source(&status, 41));
    OK(MPI_Status_set_tag(&status, 42));
    expect_status(&status, 41, 42, 3);
    EQUAL(status.MPI_ERROR, MPI_ERR_IO);
    FAILS(MPI_Status_get_tag(MPI_STATUS_IGNORE, &tag), MPI_ERR_ARG);
    FAILS(MPI_Status_set_tag(MPI_STATUS_IGNORE, 0), MPI_ERR_ARG);
}

static void nobody_and_nonsense(void) {
    MPI_Status status;
    OK(MPI_Sendrecv(out, 1, MPI_INT, MPI_PROC_NULL, 0, in, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &status));
    expect_status(&status, MPI_PROC_NULL, MPI_ANY_TAG, 0);
    FAILS_WITH(MPI_Send(out, 1, MPI_INT, size, 0, WORLD), MPI_ERR_RANK, "`dest`");
    FAILS(MPI_Send(out, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD), MPI_ERR_RANK);
    FAILS(MPI_Send(out, 1, MPI_INT, right, MPI_ANY_TAG, WORLD), MPI_ERR_TAG);
    FAILS(MPI_Send(out, -1, MPI_INT, right, 0, WORLD), MPI_ERR_COUNT);
    FAILS(MPI_Send_c(out, 1LL << 62, MPI_INT, right, 0, WORLD), MPI_ERR_COUNT);
    FAILS(MPI_Recv(NULL, 1, MPI_INT, left, 0, WORLD, &status), MPI_ERR_BUFFER);
    FAILS(MPI_Recv(in, 1, MPI_DATATYPE_NULL, left, 0, WORLD, &status), MPI_ERR_TYPE);
}

/* Programs count on this. At most one of the two ends has gaps. */
static void a_message_to_itself_is_copied_once_it_matches(int send_stride, int receive_stride) {
    MPI_Datatype types[2];
    MPI_Request requests[2];
    int flag;
    for (int i = 0; i < 2; i++) {
        OK(MPI_Type_vector(LONG, 1, i ? receive_stride : send_stride, MPI_INT, types + i));
        OK(MPI_Type_commit(types + i));
    }
    for (int i = 0; i < 2 * LONG; i++) out[i] = i, in[i] = -1;
    OK(MPI_Issend(out, 1, types[0], rank, 9, WORLD, requests));
    OK(MPI_Probe(rank, 9, WORLD, MPI_STATUS_IGNORE));
    OK(MPI_Irecv(in, 1, types[1], rank, 9, WORLD, requests + 1));
    for (int i = 0; i < 2; i++) OK(MPI_Type_free(types + i));
    OK(MPI_Test(requests + 1, &flag, MPI_STATUS_IGNORE));
    CHECK(flag);
    OK(MPI_Wait(requests, MPI_STATUS_IGNORE));
    for (int i = 0; i < LONG; i++) EQUAL(in[i * receive_stride], i * send_stride);
    EQUAL(in[2 * LONG - 1], -1);
}

/* No wait for a rank that has finished can end, so it fails. */
static void forsaken(void) {
    MPI_Request requests[2];
    int index;
    if (rank != 0 || size == 1) return;
    for (int tag = 0; tag < 2; tag++) OK(MPI_Irecv(in, 1, MPI_INT, 1, tag, WORLD, requests + tag));
    FAILS_WITH(MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE), MPI_ERR_OTHER, "rank 1 finished");
    FAILS_WITH(MPI_Wait(requests + 1, MPI_STATUS_IGNORE), MPI_ERR_OTHER, "rank 1 finished");
    FAILS_WITH(MPI_Ssend(out, 1, MPI_INT, 1, 0, WORLD), MPI_ERR_OTHER, "rank 1 finished");
}

int main(void) {
    start();
    left = (rank + size - 1) % size, right = (rank + 1) % size;
    every_mode(0), every_mode(3), every_mode(LONG);
    with_gaps(3), with_gaps(LONG);
    cut_short(3), cut_short(LONG);
    persistent();
    any_and_some();
    cancelled_and_freed();
    for (int gaps = 0; gaps < 3; gaps++) a_message_to_itself_is_copied_once_it_matches(1 + gaps % 2, 1 + gaps / 2);
    a_status_is_read_and_written_by_calls();
    nobody_and_nonsense();
    forsaken();
    return finish();
}

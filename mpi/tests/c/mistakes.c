/* Programs with one mistake each. The first argument names it; with a second, it is mended.
 * A rank that sees wrong data says so and exits with 1. Errors are fatal. */

#include "check.h"

#define WORLD MPI_COMM_WORLD
/* The library's thread may act between two statements, so one round could miss. */
#define ROUNDS 20

static int mended;
static long *own;
static MPI_Win win;

static void expect(long found, long due) {
    if (found != due) FAIL("wrong data: %ld, not %ld", found, due);
}

static void put(const long *from, int target, int at) {
    MPI_Put(from, 1, MPI_LONG, target, at, 1, MPI_LONG, win);
}

/* Rank 0 has done something to the first word of rank 1. */
static void expect_at_target(long due) {
    MPI_Barrier(WORLD);
    MPI_Win_sync(win);
    if (rank == 1) expect(own[0], due);
    MPI_Barrier(WORLD);
}

/* Mistakes in a passive epoch, which is open. */

static void no_flush(long round) {
    if (rank == 0) MPI_Put(&round, 1, MPI_LONG, 1, 0, 1, MPI_LONG, win);
    MPI_Win_flush_local(1, win); /* should be MPI_Win_flush */
    if (mended) MPI_Win_flush(1, win);
    expect_at_target(round);
}

static void no_flush_of_accumulate(long round) {
    long one = 1;
    if (rank == 0) MPI_Accumulate(&one, 1, MPI_LONG, 1, 0, 1, MPI_LONG, MPI_SUM, win);
    MPI_Win_flush(mended ? 1 : 0, win);
    expect_at_target(round);
}

static void no_wait_on_get(long round) {
    long found = -round;
    MPI_Request request;
    MPI_Rget(&found, 1, MPI_LONG, 1, 0, 1, MPI_LONG, win, &request);
    if (mended) MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect(found, 0);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void no_flush_of_fetch(long round) {
    long one = 1, found = -1;
    MPI_Fetch_and_op(&one, &found, MPI_LONG, 1, rank, MPI_SUM, win);
    if (mended) MPI_Win_flush_local(1, win);
    expect(found, round - 1);
    MPI_Win_flush(1, win);
}

static void put_buffer_reused(long round) {
    long value = round;
    if (rank == 0) put(&value, 1, 0);
    if (mended) MPI_Win_flush_local(1, win);
    value = -1;
    MPI_Win_flush(1, win);
    expect_at_target(round);
}

static void puts_in_order(long round) {
    long first = -1;
    if (rank == 0) put(&first, 1, 0);
    if (mended) MPI_Win_flush(1, win);
    if (rank == 0) put(&round, 1, 0);
    MPI_Win_flush(1, win);
    expect_at_target(round);
}

/* Messages. */

static void send_buffer_reused(long round) {
    long value = round;
    MPI_Request request;
    if (rank == 0) {
        MPI_Isend(&value, 1, MPI_LONG, 1, 5, WORLD, &request);
        if (mended) MPI_Wait(&request, MPI_STATUS_IGNORE);
        value = -1;
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else if (rank == 1) {
        MPI_Recv(&value, 1, MPI_LONG, 0, 5, WORLD, MPI_STATUS_IGNORE);
        expect(value, round);
    }
}

static void receive_buffer_read(long round) {
    long value = 0;
    MPI_Request request;
    if (rank == 0) {
        MPI_Send(&round, 1, MPI_LONG, 1, 0, WORLD);
        MPI_Send(NULL, 0, MPI_LONG, 1, 1, WORLD);
    } else if (rank == 1) {
        MPI_Irecv(&value, 1, MPI_LONG, 0, 0, WORLD, &request);
        MPI_Recv(NULL, 0, MPI_LONG, 0, 1, WORLD, MPI_STATUS_IGNORE);
        if (mended) MPI_Wait(&request, MPI_STATUS_IGNORE);
        expect(value, round);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

/* Active epochs: ranks 0 and 2 access rank 1. */

static void fenced_conflict(long round) {
    long found;
    MPI_Win_fence(0, win);
    if (rank == 0) put(&round, 1, 1);
    if (mended) MPI_Win_fence(0, win);
    if (rank == 2) MPI_Get(&found, 1, MPI_LONG, 1, 1, 1, MPI_LONG, win);
    MPI_Win_fence(0, win);
}

static void posted_conflict(long round) {
    MPI_Group all, peers;
    MPI_Comm_group(WORLD, &all);
    if (rank == 1) {
        MPI_Group_incl(all, 2, (int[]){0, 2}, &peers);
        MPI_Win_post(peers, 0, win);
        MPI_Win_wait(win);
    } else if (rank < 3) {
        MPI_Group_incl(all, 1, (int[]){1}, &peers);
        MPI_Win_start(peers, 0, win);
        put(&round, 1, mended ? rank : 0);
        MPI_Win_complete(win);
    }
}

/* Collectives, in which the last rank is the odd one. */

#define ODD (!mended && rank == size - 1)
static long in[8], out[8];

static void kind(long round) {
    if (ODD) MPI_Barrier(WORLD);
    else MPI_Allreduce(in, out, 1, MPI_LONG, MPI_SUM, WORLD);
}

/* The first round is right, so that the second would find its plan. */
static void root(long round) { MPI_Bcast(in, 1, MPI_LONG, ODD && round > 1, WORLD); }

static void count(long round) { MPI_Allreduce(in, out, ODD ? 4 : 3, MPI_LONG, MPI_SUM, WORLD); }

static void type(long round) { MPI_Bcast(in, 1, ODD ? MPI_DOUBLE : MPI_LONG, 0, WORLD); }

static void operation(long round) {
    MPI_Request request;
    MPI_Iallreduce(in, out, 1, MPI_LONG, ODD ? MPI_MAX : MPI_SUM, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void planned_root(long round) {
    MPI_Request request;
    MPI_Reduce_init(in, out, 1, MPI_LONG, MPI_SUM, ODD, WORLD, MPI_INFO_NULL, &request);
    MPI_Request_free(&request);
}

static void form(long round) {
    MPI_Request request = MPI_REQUEST_NULL;
    if (ODD) MPI_Ibarrier(WORLD, &request);
    else MPI_Barrier(WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void block(long round) {
    int counts[] = {1, 1, 1, 1}, starts[] = {0, 1, 2, 3};
    MPI_Gatherv(in, !ODD, MPI_LONG, out, counts, starts, MPI_LONG, 1, WORLD);
}

static void absence(long round) {
    if (!ODD) MPI_Barrier(WORLD);
}

static void input_changed(long round) {
    MPI_Request request;
    MPI_Allreduce_init(in, out, 1, MPI_LONG, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
    in[0] = round;
    MPI_Start(&request);
    if (ODD) in[0] = -1;
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
}

enum needs { NOTHING, WINDOW, LOCKS };
#define CASE(name, needs) {#name, name, needs}

static const struct {
    const char *name;
    void (*play)(long);
    enum needs needs;
} cases[] = {
    CASE(no_flush, LOCKS), CASE(no_flush_of_accumulate, LOCKS), CASE(no_wait_on_get, LOCKS),
    CASE(no_flush_of_fetch, LOCKS), CASE(put_buffer_reused, LOCKS), CASE(puts_in_order, LOCKS),
    CASE(send_buffer_reused, NOTHING), CASE(receive_buffer_read, NOTHING),
    CASE(fenced_conflict, WINDOW), CASE(posted_conflict, WINDOW), CASE(kind, NOTHING),
    CASE(root, NOTHING), CASE(count, NOTHING), CASE(type, NOTHING), CASE(operation, NOTHING),
    CASE(planned_root, NOTHING), CASE(form, NOTHING), CASE(block, NOTHING), CASE(absence, NOTHING),
    CASE(input_changed, NOTHING),
};

static void play(void (*each)(long), enum needs needs) {
    if (needs != NOTHING)
        MPI_Win_allocate(4 * sizeof *own, sizeof *own, MPI_INFO_NULL, WORLD, &own, &win);
    if (needs == LOCKS) {
        MPI_Win_lock_all(0, win);
        memset(own, 0, 4 * sizeof *own);
        MPI_Win_sync(win);
        MPI_Barrier(WORLD);
    }
    for (long round = 1; round <= ROUNDS; round++) each(round);
    if (needs == LOCKS) MPI_Win_unlock_all(win);
    if (needs != NOTHING) MPI_Win_free(&win);
}

int main(int argc, char **argv) {
    int played = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    CHECK(argc > 1 && size <= 4);
    mended = argc > 2;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        if (!strcmp(argv[1], "all") || !strcmp(argv[1], cases[i].name))
            play(cases[i].play, cases[i].needs), played++;
    CHECK(played > 0);
    return finish();
}

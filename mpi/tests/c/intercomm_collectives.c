/* Every collective between every third rank and the others, each group in falling order. */

#include "forms.h"
#include <mpix.h>

enum { RANKS_MAX = 8, LONG = 9002, BLANK = -1 };

static MPI_Comm inter;
static MPI_Op join;
/* This rank's group and place in it, and the sizes of the two groups. */
static int side, place, local, remote;
/* The ints in a block, or the most if blocks differ. */
static int len;
static int *out, *in;

/* What a rank of a side has at an index of its send buffer. */
static int value(int of_side, int of_place, int index) {
    return (of_side * RANKS_MAX + of_place + 1) * 1000003 + index * 7;
}

/* The ints that any buffer needs. */
static int room(void) { return (local + 1) * (remote + 1) * len + 1; }

static void prepare(void) {
    for (int i = 0; i < room(); i++) out[i] = value(side, place, i), in[i] = BLANK;
}

/* `count` ints at `in + at` are those of a remote rank from its index `first` on. */
static void expect(int at, int from, int first, int count) {
    for (int i = 0; i < count; i++) EQUAL(in[at + i], value(!side, from, first + i));
}

/* Composes maps x -> ax + b of 16 bits, which does not commute. */
static unsigned compose(unsigned left, unsigned right) {
    unsigned a = left >> 16 | 1, c = right >> 16 | 1;
    return a * c << 16 | ((a * (right & 0xffff) + left) & 0xffff);
}

static void join_all(void *left, void *total, int *count, MPI_Datatype *type) {
    unsigned *l = left, *t = total;
    for (int i = 0; i < *count; i++) t[i] = compose(l[i], t[i]);
}

/* `in` has just `count` ints of the other group's reduction, from index `first` on. */
static void expect_reduced(MPI_Op op, int first, int count) {
    for (int i = 0; i < count; i++) {
        unsigned total = value(!side, 0, first + i);
        for (int from = 1; from < remote; from++) {
            unsigned next = value(!side, from, first + i);
            total = op == MPI_SUM ? total + next : compose(total, next);
        }
        EQUAL((unsigned)in[i], total);
    }
    EQUAL(in[count], BLANK);
}

/* The length of an irregular block. Every third is empty. */
static int uneven(int one, int other) { return (one + other + 1) % 3 * len / 2; }

/* Blocks for the other group, in falling order and with gaps. Their lengths go by `own` too. */
static void lay_out(int *counts, int *displs, int own) {
    for (int i = 0; i < remote; i++) counts[i] = uneven(i, own), displs[i] = (remote - 1 - i) * len;
}

static void standing_by(void) {
    MPI_Datatype none = MPI_DATATYPE_NULL;
    RUN(Bcast, Ibcast, NULL, -1, none, MPI_PROC_NULL, inter);
    RUN(Gather, Igather, NULL, -1, none, NULL, -1, none, MPI_PROC_NULL, inter);
    RUN(Gatherv, Igatherv, NULL, -1, none, NULL, NULL, NULL, none, MPI_PROC_NULL, inter);
    RUN(Scatter, Iscatter, NULL, -1, none, NULL, -1, none, MPI_PROC_NULL, inter);
    RUN(Scatterv, Iscatterv, NULL, NULL, NULL, none, NULL, -1, none, MPI_PROC_NULL, inter);
    RUN(Reduce, Ireduce, NULL, NULL, -1, none, MPI_OP_NULL, MPI_PROC_NULL, inter);
}

static void as_root(void) {
    MPI_Datatype none = MPI_DATATYPE_NULL;
    int counts[RANKS_MAX], displs[RANKS_MAX];
    lay_out(counts, displs, 0);
    prepare();
    RUN(Bcast, Ibcast, out, len, MPI_INT, MPI_ROOT, inter);
    RUN(Gather, Igather, NULL, -1, none, in, len, MPI_INT, MPI_ROOT, inter);
    for (int i = 0; i < remote; i++) expect(i * len, i, 0, len);
    prepare();
    RUN(Gatherv, Igatherv, NULL, -1, none, in, counts, displs, MPI_INT, MPI_ROOT, inter);
    for (int i = 0; i < remote; i++) expect(displs[i], i, 0, counts[i]);
    RUN(Scatter, Iscatter, out, len, MPI_INT, NULL, -1, none, MPI_ROOT, inter);
    RUN(Scatterv, Iscatterv, out, counts, displs, MPI_INT, NULL, -1, none, MPI_ROOT, inter);
    prepare();
    RUN(Reduce, Ireduce, NULL, in, len, MPI_UNSIGNED, join, MPI_ROOT, inter);
    expect_reduced(join, 0, len);
}

static void facing(int root) {
    MPI_Datatype none = MPI_DATATYPE_NULL;
    int own = uneven(place, 0);
    prepare();
    RUN(Bcast, Ibcast, in, len, MPI_INT, root, inter);
    expect(0, root, 0, len);
    RUN(Gather, Igather, out, len, MPI_INT, NULL, -1, none, root, inter);
    RUN(Gatherv, Igatherv, out, own, MPI_INT, NULL, NULL, NULL, none, root, inter);
    prepare();
    RUN(Scatter, Iscatter, NULL, -1, none, in, len, MPI_INT, root, inter);
    expect(0, root, place * len, len);
    prepare();
    RUN(Scatterv, Iscatterv, NULL, NULL, NULL, none, in, own, MPI_INT, root, inter);
    expect(0, root, (local - 1 - place) * len, own);
    EQUAL(in[own], BLANK);
    RUN(Reduce, Ireduce, out, NULL, len, MPI_UNSIGNED, join, root, inter);
}

static void everyone(void) {
    int counts[RANKS_MAX], displs[RANKS_MAX], bytes[RANKS_MAX];
    MPI_Datatype ints[RANKS_MAX], spaced[RANKS_MAX], gapped = every_other(1);
    /* The two groups send blocks of different lengths. */
    int sent = side ? len : len / 2, due = side ? len / 2 : len;
    prepare();
    RUN(Allgather, Iallgather, out, sent, MPI_INT, in, due, MPI_INT, inter);
    for (int i = 0; i < remote; i++) expect(i * due, i, 0, due);
    prepare();
    RUN(Alltoall, Ialltoall, out, sent, MPI_INT, in, due, MPI_INT, inter);
    for (int i = 0; i < remote; i++) expect(i * due, i, place * due, due);
    prepare();
    lay_out(counts, displs, 0);
    RUN(Allgatherv, Iallgatherv, out, uneven(place, 0), MPI_INT, in, counts, displs, MPI_INT, inter);
    for (int i = 0; i < remote; i++) expect(displs[i], i, 0, counts[i]);
    prepare();
    lay_out(counts, displs, place);
    RUN(Alltoallv, Ialltoallv, out, counts, displs, MPI_INT, in, counts, displs, MPI_INT, inter);
    for (int i = 0; i < remote; i++) expect(displs[i], i, (local - 1 - place) * len, counts[i]);
    prepare();
    for (int i = 0; i < remote; i++) bytes[i] = 2 * i * len * sizeof(int), ints[i] = MPI_INT, spaced[i] = gapped;
    RUN(Alltoallw, Ialltoallw, out, counts, bytes, ints, in, counts, bytes, spaced, inter);
    for (int i = 0; i < remote; i++)
        for (int k = 0; k < counts[i]; k++) {
            expect(2 * (i * len + k), i, 2 * place * len + k, 1);
            EQUAL(in[2 * (i * len + k) + 1], BLANK);
        }
    OK(MPI_Type_free(&gapped));
}

static void reductions(MPI_Op op) {
    int counts[RANKS_MAX], block = remote * len, first = 0, left = local * block;
    prepare();
    RUN(Allreduce, Iallreduce, out, in, len, MPI_UNSIGNED, op, inter);
    expect_reduced(op, 0, len);
    prepare();
    RUN(Reduce_scatter_block, Ireduce_scatter_block, out, in, block, MPI_UNSIGNED, op, inter);
    expect_reduced(op, place * block, block);
    prepare();
    for (int i = 0; i < local; i++) {
        counts[i] = i + 1 == local ? left : uneven(i, 0);
        left -= counts[i], first += i < place ? counts[i] : 0;
    }
    RUN(Reduce_scatter, Ireduce_scatter, out, in, counts, MPI_UNSIGNED, op, inter);
    expect_reduced(op, first, counts[place]);
}

/* No rank of the other group gets past a barrier that rank 0 has yet to enter. */
static void barrier(void) {
    MPI_Request request;
    int flag = 0;
    RUN(Barrier, Ibarrier, inter);
    if (rank != 0) OK(MPI_Ibarrier(inter, &request));
    for (int i = 0; side && i < 100; i++) OK(MPI_Test(&request, &flag, MPI_STATUS_IGNORE));
    CHECK(!flag);
    OK(MPI_Barrier(WORLD));
    if (rank == 0) OK(MPI_Ibarrier(inter, &request));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
}

/* A plan runs more often than it has slots, each time on new data, and half the time in phases. */
static void repeat(int count) {
    static int mine[LONG], sum[LONG];
    MPI_Request request;
    OK(MPI_Allreduce_init(mine, sum, count, MPI_INT, MPI_SUM, inter, MPI_INFO_NULL, &request));
    for (int run = 0; run < 20; run++) {
        int is_split = (run + rank) % 2;
        if (is_split) OK(MPIX_Start_recv(&request));
        for (int i = 0; i < count; i++) mine[i] = run + side + i;
        OK(MPI_Start(&request));
        OK((is_split ? MPIX_Wait_recv : MPI_Wait)(&request, MPI_STATUS_IGNORE));
        for (int i = 0; i < count; i++) EQUAL(sum[i], remote * (run + !side + i));
        OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    }
    OK(MPI_Request_free(&request));
}

static void refusals(void) {
    int one = 1, other, many[RANKS_MAX];
    MPI_Request request;
    FAILS_WITH(MPI_Bcast(&one, 1, MPI_INT, remote, inter), MPI_ERR_ROOT, "the other group");
    FAILS(MPI_Bcast(&one, 1, MPI_INT, MPI_ROOT, WORLD), MPI_ERR_ROOT);
    FAILS(MPI_Allreduce(MPI_IN_PLACE, &one, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_BUFFER);
    FAILS(MPI_Allreduce(&one, &one, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_BUFFER);
    FAILS(MPI_Allgather(MPI_IN_PLACE, 1, MPI_INT, many, 1, MPI_INT, inter), MPI_ERR_BUFFER);
    FAILS(MPI_Allreduce(&one, &other, 1, MPI_FLOAT, MPI_BAND, inter), MPI_ERR_OP);
    FAILS(MPI_Scan(&one, &other, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_COMM);
    FAILS(MPI_Iexscan(&one, &other, 1, MPI_INT, MPI_SUM, inter, &request), MPI_ERR_COMM);
    if (local % remote)
        FAILS_WITH(MPI_Reduce_scatter_block(many, &one, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_ARG, "do not divide");
}

int main(void) {
    static const int lens[] = {0, 6, LONG};
    MPI_Comm own;
    start();
    side = rank % 3 != 0;
    int last[2] = {0, 1};
    for (int i = 0; i < size; i++) last[i % 3 != 0] = i;
    OK(MPI_Comm_split(WORLD, side, -rank, &own));
    OK(MPI_Intercomm_create(own, 0, WORLD, last[!side], 0, &inter));
    OK(MPI_Comm_rank(inter, &place));
    OK(MPI_Comm_size(inter, &local));
    OK(MPI_Comm_remote_size(inter, &remote));
    OK(MPI_Op_create(join_all, 0, &join));
    refusals();
    for (int turn = 0; turn < 3; turn++) {
        len = lens[turn];
        out = malloc(room() * sizeof(int)), in = malloc(room() * sizeof(int));
        for (form = 0; form < FORMS; form++) {
            for (int roots = 0; roots < 2; roots++) {
                int root = (form + turn) % (roots == side ? local : remote);
                roots != side ? facing(root) : root == place ? as_root() : standing_by();
            }
            everyone();
            reductions((form + turn) % 3 ? join : MPI_SUM);
            barrier();
        }
        free(out), free(in);
    }
    repeat(1), repeat(LONG);
    return finish();
}

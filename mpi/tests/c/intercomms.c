/* Intercommunicators between the odd ranks and the even ones, each in falling order. */

#include "check.h"

#define WORLD MPI_COMM_WORLD

static int world_rank(MPI_Comm comm, int (*side)(MPI_Comm, MPI_Group *), int place) {
    MPI_Group group, world;
    int found;
    OK(side(comm, &group));
    OK(MPI_Comm_group(WORLD, &world));
    OK(MPI_Group_translate_ranks(group, 1, &place, world, &found));
    OK(MPI_Group_free(&group));
    OK(MPI_Group_free(&world));
    return found;
}

/* Every rank sends to all of the other side, and must hear from each of them. */
static void exercise(MPI_Comm inter, int expected_size, int expected_remote) {
    int flag, place, local, remote, heard;
    MPI_Request sends[8];
    MPI_Status status;
    OK(MPI_Comm_test_inter(inter, &flag));
    OK(MPI_Comm_rank(inter, &place));
    OK(MPI_Comm_size(inter, &local));
    OK(MPI_Comm_remote_size(inter, &remote));
    CHECK(flag && local == expected_size && remote == expected_remote);
    EQUAL(world_rank(inter, MPI_Comm_group, place), rank);
    for (int i = 0; i < remote; i++) OK(MPI_Isend(&rank, 1, MPI_INT, i, i, inter, &sends[i]));
    for (int i = 0; i < remote; i++) {
        OK(MPI_Recv(&heard, 1, MPI_INT, i ? MPI_ANY_SOURCE : 0, place, inter, &status));
        EQUAL(heard, world_rank(inter, MPI_Comm_remote_group, status.MPI_SOURCE));
        CHECK(heard % 2 != rank % 2);
    }
    OK(MPI_Waitall(remote, sends, MPI_STATUSES_IGNORE));
    FAILS(MPI_Send(&rank, 1, MPI_INT, remote, 0, inter), MPI_ERR_RANK);
}

static void expect_likeness(MPI_Comm one, MPI_Comm other, int expected) {
    int found;
    OK(MPI_Comm_compare(one, other, &found));
    EQUAL(found, expected);
}

static void derived(MPI_Comm inter, int mine, int theirs) {
    MPI_Comm made;
    MPI_Group side, first;
    MPI_Request request;
    int place;
    OK(MPI_Comm_idup(inter, &made, &request));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    expect_likeness(inter, made, MPI_CONGRUENT);
    exercise(made, mine, theirs);
    OK(MPI_Comm_free(&made));

    OK(MPI_Comm_split(inter, 0, rank % 2 ? -rank : rank, &made));
    expect_likeness(inter, made, MPI_SIMILAR);
    exercise(made, mine, theirs);
    OK(MPI_Comm_free(&made));

    /* Ranks pair up by their places, and one without a partner is left out. */
    OK(MPI_Comm_rank(inter, &place));
    OK(MPI_Comm_split(inter, place, 0, &made));
    EQUAL(made == MPI_COMM_NULL, place >= theirs);
    if (made != MPI_COMM_NULL) exercise(made, 1, 1);

    OK(MPI_Comm_group(inter, &side));
    OK(MPI_Group_incl(side, 1, (int[]){0}, &first));
    OK(MPI_Comm_create(inter, rank % 2 ? side : first, &made));
    EQUAL(made == MPI_COMM_NULL, rank % 2 == 0 && place > 0);
    if (made != MPI_COMM_NULL) exercise(made, rank % 2 ? mine : 1, rank % 2 ? 1 : theirs);
    OK(MPI_Comm_create(inter, rank % 2 ? side : MPI_GROUP_EMPTY, &made));
    CHECK(made == MPI_COMM_NULL);

    for (int high = 0; high < 2; high++) {
        int merged, sum;
        OK(MPI_Intercomm_merge(inter, rank % 2 == high, &made));
        OK(MPI_Comm_rank(made, &merged));
        EQUAL(merged, place + (rank % 2 == high ? theirs : 0));
        OK(MPI_Allreduce(&merged, &sum, 1, MPI_INT, MPI_SUM, made));
        EQUAL(sum, size * (size - 1) / 2);
        OK(MPI_Comm_disconnect(&made));
    }
}

static void refusals(MPI_Comm half, MPI_Comm inter) {
    MPI_Comm made;
    int number;
    FAILS(MPI_Comm_remote_size(half, &number), MPI_ERR_COMM);
    FAILS(MPI_Intercomm_merge(half, 0, &made), MPI_ERR_COMM);
    FAILS(MPI_Intercomm_create(inter, 0, WORLD, 0, 0, &made), MPI_ERR_COMM);
    FAILS(MPI_Cart_create(inter, 1, (int[]){1}, (int[]){0}, 0, &made), MPI_ERR_COMM);
    expect_likeness(half, inter, MPI_UNEQUAL);
    /* A leader's error reaches its whole group. */
    OK(MPI_Comm_rank(half, &number));
    FAILS(MPI_Intercomm_create(half, 0, WORLD, size, 0, &made), number ? MPI_ERR_ARG : MPI_ERR_RANK);
    FAILS_WITH(MPI_Intercomm_create(WORLD, 0, WORLD, 0, 0, &made), MPI_ERR_ARG, "in both groups");
}

int main(void) {
    MPI_Comm half, inter, again;
    MPI_Group own, other;
    MPI_Request wildcard;
    int place, never;
    start();
    int mine = (size + 1 - rank % 2) / 2, theirs = size - mine;
    OK(MPI_Comm_split(WORLD, rank % 2, -rank, &half));
    OK(MPI_Comm_rank(half, &place));

    /* The leaders are world ranks 0 and 1, and only their last arguments count. */
    OK(MPI_Irecv(&never, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &wildcard));
    OK(MPI_Intercomm_create(half, mine - 1, rank < 2 ? WORLD : MPI_COMM_NULL, 1 - rank, 1 - rank / 2, &inter));
    OK(MPI_Cancel(&wildcard));
    OK(MPI_Wait(&wildcard, MPI_STATUS_IGNORE));
    exercise(inter, mine, theirs);

    OK(MPI_Comm_group(inter, &own));
    OK(MPI_Comm_remote_group(inter, &other));
    OK(MPI_Intercomm_create_from_groups(own, 0, place ? MPI_GROUP_NULL : other, 0, "halves",
                                        MPI_INFO_NULL, MPI_ERRORS_RETURN, &again));
    expect_likeness(inter, again, MPI_CONGRUENT);
    exercise(again, mine, theirs);

    derived(inter, mine, theirs);
    refusals(half, inter);
    return finish();
}

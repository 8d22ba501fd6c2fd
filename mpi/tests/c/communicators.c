/* Making communicators, in a world of four. */

#include "check.h"

/* Checks this rank's place, and how the communicator compares with the world. Then frees it. */
static void expect(MPI_Comm *comm, int place, int ranks, int likeness) {
    int found;
    OK(MPI_Comm_rank(*comm, &found));
    EQUAL(found, place);
    OK(MPI_Comm_size(*comm, &found));
    EQUAL(found, ranks);
    OK(MPI_Comm_compare(*comm, MPI_COMM_WORLD, &found));
    EQUAL(found, likeness);
    OK(MPI_Comm_test_inter(*comm, &found));
    CHECK(!found);
    OK(MPI_Comm_free(comm));
    CHECK(*comm == MPI_COMM_NULL);
}

static void by_splitting(void) {
    MPI_Comm made, half;
    OK(MPI_Comm_split(MPI_COMM_WORLD, 9, -rank, &made));
    expect(&made, 3 - rank, 4, MPI_SIMILAR);
    OK(MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, &half));
    OK(MPI_Comm_split(half, rank < 2 ? MPI_UNDEFINED : 0, 0, &made));
    expect(&half, rank / 2, 2, MPI_UNEQUAL);
    if (rank < 2) CHECK(made == MPI_COMM_NULL);
    else expect(&made, 0, 1, MPI_UNEQUAL);

    int node = getenv("FARSIDE_NODE_SIZE") ? atoi(getenv("FARSIDE_NODE_SIZE")) : size, ranks;
    OK(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &made));
    OK(MPI_Comm_size(made, &ranks));
    const char *lane = getenv("FARSIDE_TRANSPORT");
    if (!strcmp(lane, "shm") || !strcmp(lane, "auto")) EQUAL(ranks, node);
    expect(&made, rank % ranks, ranks, ranks == size ? MPI_CONGRUENT : MPI_UNEQUAL);
    OK(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_UNDEFINED, 0, MPI_INFO_NULL, &made));
    CHECK(made == MPI_COMM_NULL);

    FAILS(MPI_Comm_split(MPI_COMM_WORLD, -2, 0, &made), MPI_ERR_ARG);
    FAILS(MPI_Comm_split_type(MPI_COMM_WORLD, 5, 0, MPI_INFO_NULL, &made), MPI_ERR_ARG);
}

static void from_groups(void) {
    MPI_Group world, pair;
    MPI_Comm made;
    OK(MPI_Comm_group(MPI_COMM_WORLD, &world));
    OK(MPI_Group_incl(world, 2, (int[]){3, 1}, &pair));
    OK(MPI_Comm_create(MPI_COMM_WORLD, pair, &made));
    if (rank % 2) {
        expect(&made, rank == 1, 2, MPI_UNEQUAL);
        OK(MPI_Comm_create_group(MPI_COMM_WORLD, pair, 7, &made));
        expect(&made, rank == 1, 2, MPI_UNEQUAL);
    }
    CHECK(made == MPI_COMM_NULL);
    FAILS(MPI_Comm_create(MPI_COMM_SELF, world, &made), MPI_ERR_GROUP);
    FAILS(MPI_Comm_create_group(MPI_COMM_WORLD, world, MPI_ANY_TAG, &made), MPI_ERR_TAG);
}

static void with_hints(void) {
    MPI_Info info, used;
    MPI_Comm made;
    char value[16];
    int found;
    OK(MPI_Info_create(&info));
    OK(MPI_Info_set(info, "mpi_assert_no_any_tag", "true"));
    OK(MPI_Info_set(info, "colour", "blue"));
    OK(MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &made));
    OK(MPI_Comm_get_info(made, &used));
    OK(MPI_Info_get(used, "mpi_assert_no_any_tag", 7, value, &found));
    CHECK(found && !strcmp(value, "true"));
    OK(MPI_Info_get(used, "mpi_assert_no_any_source", 7, value, &found));
    CHECK(found && !strcmp(value, "false"));
    OK(MPI_Info_get(used, "mpi_memory_alloc_kinds", 15, value, &found));
    CHECK(found && !strcmp(value, "mpi,system"));
    OK(MPI_Info_get(used, "colour", 7, value, &found));
    CHECK(!found);
    expect(&made, rank, 4, MPI_CONGRUENT);
}

static int asserts(MPI_Comm comm, const char *key) {
    MPI_Info used;
    char value[8];
    int found;
    OK(MPI_Comm_get_info(comm, &used));
    OK(MPI_Info_get(used, key, 7, value, &found));
    OK(MPI_Info_free(&used));
    return found && !strcmp(value, "true");
}

/* Hints are read during the call, and those that it does not name stay as they are. */
static void hints_change(void) {
    const char *no_tag = "mpi_assert_no_any_tag", *no_source = "mpi_assert_no_any_source";
    MPI_Info info;
    MPI_Comm made;
    MPI_Request request;
    OK(MPI_Info_create(&info));
    OK(MPI_Info_set(info, no_tag, "true"));
    OK(MPI_Comm_idup_with_info(MPI_COMM_WORLD, info, &made, &request));
    OK(MPI_Info_delete(info, no_tag));
    OK(MPI_Info_set(info, no_source, "true"));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK(asserts(made, no_tag) && !asserts(made, no_source));
    OK(MPI_Comm_set_info(made, info));
    CHECK(asserts(made, no_tag) && asserts(made, no_source));
    OK(MPI_Info_set(info, no_tag, "false"));
    OK(MPI_Comm_set_info(made, info));
    OK(MPI_Info_free(&info));
    CHECK(!asserts(made, no_tag) && asserts(made, no_source) && !asserts(MPI_COMM_WORLD, no_source));
    expect(&made, rank, 4, MPI_CONGRUENT);
}

int main(void) {
    MPI_Comm made, predefined = MPI_COMM_WORLD;
    int likeness;
    start();
    OK(MPI_Comm_compare(MPI_COMM_WORLD, MPI_COMM_WORLD, &likeness));
    EQUAL(likeness, MPI_IDENT);
    OK(MPI_Comm_dup(MPI_COMM_SELF, &made));
    expect(&made, 0, 1, MPI_UNEQUAL);
    by_splitting();
    from_groups();
    with_hints();
    hints_change();
    FAILS_WITH(MPI_Comm_free(&predefined), MPI_ERR_COMM, "predefined");
    return finish();
}

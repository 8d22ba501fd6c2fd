/* Groups, in a world of four. */

#include "check.h"

static MPI_Group world;

/* Checks that the digits of `expected` are the members' ranks in the world, and frees the group. */
static void expect(MPI_Group *group, const char *expected) {
    int ranks[] = {0, 1, 2, 3}, members[4], count, own;
    char digits[5] = {0};
    OK(MPI_Group_size(*group, &count));
    OK(MPI_Group_translate_ranks(*group, count, ranks, world, members));
    for (int i = 0; i < count; i++) digits[i] = '0' + members[i];
    if (strcmp(digits, expected)) FAIL("the group is %s, not %s", digits, expected);
    OK(MPI_Group_rank(*group, &own));
    const char *place = strchr(expected, '0' + rank);
    EQUAL(own, place ? place - expected : MPI_UNDEFINED);
    EQUAL(*group == MPI_GROUP_EMPTY, count == 0);
    OK(MPI_Group_free(group));
    CHECK(*group == MPI_GROUP_NULL);
}

static int compare(MPI_Group one, MPI_Group other) {
    int result;
    OK(MPI_Group_compare(one, other, &result));
    return result;
}

int main(void) {
    MPI_Group a, b, made;
    start();
    OK(MPI_Comm_group(MPI_COMM_WORLD, &world));
    OK(MPI_Group_incl(world, 3, (int[]){3, 0, 1}, &a));
    OK(MPI_Group_excl(world, 1, (int[]){0}, &b));

    OK(MPI_Group_union(a, b, &made));
    EQUAL(compare(made, world), MPI_SIMILAR);
    expect(&made, "3012");
    OK(MPI_Group_intersection(a, b, &made));
    expect(&made, "31");
    OK(MPI_Group_difference(a, b, &made));
    expect(&made, "0");
    OK(MPI_Group_difference(a, world, &made));
    expect(&made, "");
    OK(MPI_Group_range_incl(world, 2, (int[][3]){{3, 0, -2}, {0, 0, 5}}, &made));
    expect(&made, "310");
    OK(MPI_Group_range_excl(world, 1, (int[][3]){{0, 3, 2}}, &made));
    expect(&made, "13");
    EQUAL(compare(a, a), MPI_IDENT);
    EQUAL(compare(a, b), MPI_UNEQUAL);

    int found[3];
    OK(MPI_Group_translate_ranks(a, 3, (int[]){0, 1, MPI_PROC_NULL}, b, found));
    CHECK(found[0] == 2 && found[1] == MPI_UNDEFINED && found[2] == MPI_PROC_NULL);

    FAILS(MPI_Group_translate_ranks(a, 1, (int[]){3}, b, found), MPI_ERR_RANK);
    FAILS(MPI_Group_incl(world, 2, (int[]){1, 1}, &made), MPI_ERR_RANK);
    FAILS(MPI_Group_excl(world, 1, (int[]){-1}, &made), MPI_ERR_RANK);
    FAILS(MPI_Group_range_incl(world, 1, (int[][3]){{0, 2000000000, 1}}, &made), MPI_ERR_RANK);
    FAILS(MPI_Group_range_incl(world, 1, (int[][3]){{0, 3, 0}}, &made), MPI_ERR_ARG);
    FAILS(MPI_Group_size(MPI_GROUP_NULL, found), MPI_ERR_GROUP);
    return finish();
}

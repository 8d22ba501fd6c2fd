/* Grids and graphs, in a world of four. */

#include "check.h"

static int kind_of(MPI_Comm comm) {
    int kind;
    OK(MPI_Topo_test(comm, &kind));
    return kind;
}

static void dimensions_are_balanced(void) {
    int dims[] = {0, 3, 0};
    OK(MPI_Dims_create(36, 3, dims));
    CHECK(dims[0] == 4 && dims[1] == 3 && dims[2] == 3);
    OK(MPI_Dims_create(1, 0, NULL));
    FAILS(MPI_Dims_create(7, 2, (int[]){2, 0}), MPI_ERR_DIMS);
    FAILS(MPI_Dims_create(4, 2, (int[]){-2, 0}), MPI_ERR_DIMS);
}

static void grids(void) {
    MPI_Comm grid, copy, part;
    int dims[2], periods[2], at[2], from, to, number;
    OK(MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){2, 2}, (int[]){0, 5}, 1, &grid));
    OK(MPI_Comm_dup(grid, &copy));
    EQUAL(kind_of(copy), MPI_CART);
    OK(MPI_Cart_get(copy, 2, dims, periods, at));
    CHECK(dims[0] == 2 && dims[1] == 2 && !periods[0] && periods[1]);
    CHECK(at[0] == rank / 2 && at[1] == rank % 2);
    OK(MPI_Cart_coords(grid, 2, 2, at));
    CHECK(at[0] == 1 && at[1] == 0);
    OK(MPI_Cart_rank(grid, (int[]){1, -3}, &number));
    EQUAL(number, 3);
    OK(MPI_Cart_shift(grid, 0, 1, &from, &to));
    EQUAL(from, rank < 2 ? MPI_PROC_NULL : rank - 2);
    EQUAL(to, rank < 2 ? rank + 2 : MPI_PROC_NULL);

    for (int kept = 0; kept < 2; kept++) {
        OK(MPI_Cart_sub(grid, (int[]){kept, 0}, &part));
        OK(MPI_Cartdim_get(part, &number));
        EQUAL(number, kept);
        OK(MPI_Comm_rank(part, &number));
        EQUAL(number, kept * rank / 2);
    }

    FAILS(MPI_Cart_rank(grid, (int[]){2, 0}, &number), MPI_ERR_ARG);
    FAILS(MPI_Cart_coords(grid, 4, 2, at), MPI_ERR_RANK);
    FAILS(MPI_Cart_get(grid, 1, dims, periods, at), MPI_ERR_ARG);
    FAILS(MPI_Cart_shift(grid, 2, 1, &from, &to), MPI_ERR_ARG);
    FAILS(MPI_Cartdim_get(MPI_COMM_WORLD, &number), MPI_ERR_TOPOLOGY);
    FAILS(MPI_Cart_create(MPI_COMM_WORLD, 1, (int[]){5}, periods, 0, &part), MPI_ERR_DIMS);

    OK(MPI_Cart_create(MPI_COMM_WORLD, 1, (int[]){3}, periods, 0, &part));
    EQUAL(part == MPI_COMM_NULL, rank == 3);
    OK(MPI_Cart_map(MPI_COMM_WORLD, 1, (int[]){3}, periods, &number));
    EQUAL(number, rank < 3 ? rank : MPI_UNDEFINED);
}

/* Each rank has an edge to the next, whose weight is 10 more than the rank. */
static void expect_ring(MPI_Comm ring, int weighted) {
    int in, out, flag, source, destination, weights[2] = {-1, -1};
    EQUAL(kind_of(ring), MPI_DIST_GRAPH);
    OK(MPI_Dist_graph_neighbors_count(ring, &in, &out, &flag));
    CHECK(in == 1 && out == 1 && flag == weighted);
    OK(MPI_Dist_graph_neighbors(ring, 1, &source, &weights[0], 1, &destination, &weights[1]));
    CHECK(source == (rank + 3) % 4 && destination == (rank + 1) % 4);
    EQUAL(weights[0], weighted ? 10 + source : -1);
    EQUAL(weights[1], weighted ? 10 + rank : -1);
    OK(MPI_Dist_graph_neighbors(ring, 1, &source, MPI_UNWEIGHTED, 0, NULL, MPI_UNWEIGHTED));
    OK(MPI_Comm_free(&ring));
}

static void graphs(void) {
    MPI_Comm world = MPI_COMM_WORLD, ring;
    MPI_Info none = MPI_INFO_NULL;
    int before = (rank + 3) % 4, after = (rank + 1) % 4, in = 10 + before, out = 10 + rank;
    OK(MPI_Dist_graph_create_adjacent(world, 1, &before, &in, 1, &after, &out, none, 0, &ring));
    expect_ring(ring, 1);
    OK(MPI_Dist_graph_create(world, 1, &rank, (int[]){1}, &after, MPI_UNWEIGHTED, none, 0, &ring));
    expect_ring(ring, 0);

    /* One rank names every edge. */
    int sources[] = {0, 1, 2, 3}, degrees[] = {1, 1, 1, 1}, ends[] = {1, 2, 3, 0};
    int *weights = rank == 2 ? (int[]){10, 11, 12, 13} : MPI_WEIGHTS_EMPTY;
    OK(MPI_Dist_graph_create(world, rank == 2 ? 4 : 0, sources, degrees, ends, weights, none, 0,
                             &ring));
    expect_ring(ring, 1);

    /* Half a loop is an error only when data would go round it. */
    OK(MPI_Dist_graph_create_adjacent(world, 1, &rank, &in, 0, NULL, MPI_WEIGHTS_EMPTY, none, 0, &ring));
    FAILS_WITH(MPI_Neighbor_alltoall(&out, 1, MPI_INT, &in, 1, MPI_INT, ring), MPI_ERR_TOPOLOGY, "loop");

    FAILS(MPI_Dist_graph_create_adjacent(world, 1, &size, &in, 1, &after, &out, none, 0, &ring),
          MPI_ERR_RANK);
    FAILS(MPI_Dist_graph_create_adjacent(world, 1, &before, MPI_WEIGHTS_EMPTY, 1, &after, &out,
                                         none, 0, &ring), MPI_ERR_ARG);
}

int main(void) {
    start();
    EQUAL(kind_of(MPI_COMM_WORLD), MPI_UNDEFINED);
    dimensions_are_balanced();
    grids();
    graphs();
    return finish();
}

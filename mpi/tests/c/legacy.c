/* What MPI-1 had and later versions replaced: whole graphs, and the first names for attributes. */

#include "check.h"

#define WORLD MPI_COMM_WORLD

/* A path of three ranks, whose first edge is double. */
static void graphs(void) {
    int index[] = {2, 5, 6}, edges[] = {1, 1, 0, 2, 0, 1}, found[6], ends[3], nodes, count;
    MPI_Comm graph;
    FAILS(MPI_Graph_create(WORLD, 2, index, edges, 0, &graph), MPI_ERR_RANK);
    FAILS(MPI_Graph_create(WORLD, 3, ((int[]){2, 1, 2}), edges, 0, &graph), MPI_ERR_ARG);
    FAILS(MPI_Graph_create(MPI_COMM_SELF, 3, index, edges, 0, &graph), MPI_ERR_ARG);
    FAILS(MPI_Graphdims_get(WORLD, &nodes, &count), MPI_ERR_TOPOLOGY);
    OK(MPI_Graph_create(WORLD, 0, NULL, NULL, 0, &graph));
    CHECK(graph == MPI_COMM_NULL);
    OK(MPI_Graph_map(WORLD, 3, index, edges, &count));
    EQUAL(count, rank < 3 ? rank : MPI_UNDEFINED);
    OK(MPI_Graph_create(WORLD, 3, index, edges, 1, &graph));
    EQUAL(graph == MPI_COMM_NULL, rank >= 3);
    if (graph == MPI_COMM_NULL) return;

    OK(MPI_Topo_test(graph, &count));
    EQUAL(count, MPI_GRAPH);
    OK(MPI_Graphdims_get(graph, &nodes, &count));
    OK(MPI_Graph_get(graph, nodes, count, ends, found));
    CHECK(!memcmp(ends, index, sizeof index) && !memcmp(found, edges, sizeof edges));
    OK(MPI_Graph_neighbors_count(graph, 1, &count));
    OK(MPI_Graph_neighbors(graph, 1, count, found));
    CHECK(count == 3 && !memcmp(found, edges + 2, 3 * sizeof(int)));

    int first = rank ? index[rank - 1] : 0, mine[] = {rank, rank, rank};
    OK(MPI_Neighbor_alltoall(mine, 1, MPI_INT, found, 1, MPI_INT, graph));
    CHECK(!memcmp(found, edges + first, (index[rank] - first) * sizeof(int)));
    OK(MPI_Comm_free(&graph));
}

static void attributes(void) {
    MPI_Comm copy;
    int key, flag, *value;
    OK(MPI_Keyval_create(MPI_DUP_FN, MPI_NULL_DELETE_FN, &key, NULL));
    OK(MPI_Attr_put(WORLD, key, &size));
    OK(MPI_Comm_dup(WORLD, &copy));
    OK(MPI_Attr_delete(WORLD, key));
    OK(MPI_Attr_get(WORLD, key, &value, &flag));
    CHECK(!flag);
    OK(MPI_Attr_get(copy, key, &value, &flag));
    CHECK(flag && value == &size);
    OK(MPI_Keyval_free(&key));
    EQUAL(key, MPI_KEYVAL_INVALID);
}

int main(void) {
    start();
    graphs();
    attributes();
    return finish();
}

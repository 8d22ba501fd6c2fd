/* Strings, and arrays of handles. */

#include "binding.h"

#include <stdio.h>
#include <string.h>

void *allocate(size_t bytes) {
    void *memory = malloc(bytes);
    if (!memory) {
        fprintf(stderr, "farside: there is no memory for %zu bytes of a Fortran call's arguments\n", bytes);
        PMPI_Abort(MPI_COMM_WORLD, MPI_ERR_NO_MEM);
    }
    return memory;
}

void *take_scratch(Scratch *scratch, MPI_Count count, size_t each) {
    size_t words = count > 0 ? (count * each + sizeof(void *) - 1) / sizeof(void *) : 0;
    if (words <= sizeof scratch->room / sizeof(void *) - scratch->used) {
        scratch->used += words;
        return scratch->room + scratch->used - words;
    }
    void **link = allocate((1 + words) * sizeof(void *));
    *link = scratch->chain, scratch->chain = link;
    return link + 1;
}

void close_scratch(Scratch *scratch) {
    while (scratch->chain) {
        void **link = scratch->chain;
        scratch->chain = *link;
        free(link);
    }
}

char *string_of(Scratch *scratch, const char *text, size_t length, bool keeps_indent) {
    while (length && text[length - 1] == ' ') length--;
    while (length && *text == ' ' && !keeps_indent) text++, length--;
    char *string = memcpy(take_scratch(scratch, length + 1, 1), text, length);
    string[length] = 0;
    return string;
}

void give_string(char *into, size_t length, const char *text) {
    size_t used = strnlen(text, length);
    memcpy(into, text, used);
    memset(into + used, ' ', length - used);
}

void count_from_one(int indices[], int count) {
    for (int i = 0; i < count; i++) indices[i] += indices[i] != MPI_UNDEFINED;
}

int count_peers(MPI_Comm comm) {
    int is_inter = 0, size = 0;
    if (PMPI_Comm_test_inter(comm, &is_inter)) return 0;
    (is_inter ? PMPI_Comm_remote_size : PMPI_Comm_size)(comm, &size);
    return size;
}

static int count_neighbours(MPI_Comm comm, bool wants_sources) {
    int topology = MPI_UNDEFINED, sources = 0, destinations = 0, other;
    PMPI_Topo_test(comm, &topology);
    switch (topology) {
    case MPI_CART:
        PMPI_Cartdim_get(comm, &other);
        return 2 * other;
    case MPI_GRAPH:
        PMPI_Comm_rank(comm, &other);
        PMPI_Graph_neighbors_count(comm, other, &sources);
        return sources;
    case MPI_DIST_GRAPH:
        PMPI_Dist_graph_neighbors_count(comm, &sources, &destinations, &other);
    }
    return wants_sources ? sources : destinations;
}

int count_indegree(MPI_Comm comm) { return count_neighbours(comm, true); }

int count_outdegree(MPI_Comm comm) { return count_neighbours(comm, false); }

/* MPI_Alloc_mem. */

#include "check.h"

/* Counts this process's mappings, and checks that `address` is in one that peers can share. */
static int mappings(void *address) {
    char line[4096];
    unsigned long from, to, at = (unsigned long)address;
    int count = 0, shared = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    for (; fgets(line, sizeof line, maps); count++)
        if (sscanf(line, "%lx-%lx", &from, &to) == 2 && from <= at && at < to)
            shared = strstr(line, "memfd:farside") != NULL;
    fclose(maps);
    CHECK(shared);
    return count;
}

static void many_blocks_are_distinct_and_take_few_mappings(void) {
    enum { BLOCKS = 70000 };
    static unsigned char *blocks[BLOCKS];
    for (int i = 0; i < BLOCKS; i++) {
        OK(MPI_Alloc_mem(i % 300, MPI_INFO_NULL, &blocks[i]));
        memset(blocks[i], i % 251, i % 300);
    }
    CHECK(mappings(blocks[BLOCKS - 1]) < 500);
    for (int i = 0; i < BLOCKS; i++) {
        for (int j = 0; j < i % 300; j++) EQUAL(blocks[i][j], i % 251);
        OK(MPI_Free_mem(blocks[i]));
    }
    FAILS(MPI_Free_mem(blocks[0]), MPI_ERR_BASE);
}

static void alignment_is_honoured(void) {
    char *block;
    MPI_Info info;
    OK(MPI_Info_create(&info));
    OK(MPI_Info_set(info, "mpi_minimum_memory_alignment", " 65536\r"));
    for (MPI_Aint bytes = 1; bytes < 8 << 20; bytes *= 5) {
        OK(MPI_Alloc_mem(bytes, info, &block));
        EQUAL((uintptr_t)block % 65536, 0);
        memset(block, 1, bytes);
        mappings(block + bytes - 1);
        OK(MPI_Free_mem(block));
    }
    OK(MPI_Info_set(info, "mpi_minimum_memory_alignment", "48"));
    FAILS_WITH(MPI_Alloc_mem(8, info, &block), MPI_ERR_INFO_VALUE, "power of two");
}

int main(void) {
    void *block;
    start();
    many_blocks_are_distinct_and_take_few_mappings();
    alignment_is_honoured();
    FAILS(MPI_Alloc_mem(-1, MPI_INFO_NULL, &block), MPI_ERR_SIZE);
    FAILS(MPI_Alloc_mem(INTPTR_MAX, MPI_INFO_NULL, &block), MPI_ERR_NO_MEM);
    FAILS(MPI_Free_mem(&block), MPI_ERR_BASE);
    return finish();
}

/* Pages of a large allocation cost memory only once they are touched, unless overcommit is strict. */

#include "check.h"
#include <sys/mman.h>
#include <unistd.h>

enum { BYTES = 64 << 20 };

static void pages_come_when_touched(char *base) {
    static unsigned char resident[BYTES / 4096];
    long pages = BYTES / sysconf(_SC_PAGESIZE), count = 0;
    base[BYTES / 2] = 1;
    EQUAL(mincore(base, BYTES, resident), 0);
    for (long page = 0; page < pages; page++) count += resident[page] & 1;
    CHECK(count > 0 && count < pages / 4);
    EQUAL(base[BYTES - 1], 0);
}

/* What the rank's shared file holds. Pages that are allocated and untouched count here, too. */
static long shared_bytes(void) {
    char command[128];
    long blocks = 0, one;
    snprintf(command, sizeof command, "find /proc/%d/fd -lname '/memfd:farside*' -exec stat -Lc %%b {} +", getpid());
    FILE *listing = popen(command, "r");
    while (fscanf(listing, "%ld", &one) == 1) blocks = one > blocks ? one : blocks;
    pclose(listing);
    CHECK(blocks > 0);
    return 512 * blocks;
}

int main(void) {
    char *memory, *window, *neighbourly;
    MPI_Win allocated, shared;
    start();
    FILE *policy = fopen("/proc/sys/vm/overcommit_memory", "r");
    int is_strict = fgetc(policy) == '2';
    fclose(policy);
    OK(MPI_Alloc_mem(BYTES, MPI_INFO_NULL, &memory));
    OK(MPI_Win_allocate(BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window, &allocated));
    OK(MPI_Win_allocate_shared(BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &neighbourly, &shared));
    EQUAL(shared_bytes() >= BYTES, is_strict);
    OK(MPI_Barrier(MPI_COMM_WORLD));
    pages_come_when_touched(memory), pages_come_when_touched(window);
    FAILS(MPI_Alloc_mem((MPI_Aint)1 << 46, MPI_INFO_NULL, &neighbourly), MPI_ERR_NO_MEM);
    OK(MPI_Win_free(&shared));
    OK(MPI_Win_free(&allocated));
    OK(MPI_Free_mem(memory));
    return finish();
}

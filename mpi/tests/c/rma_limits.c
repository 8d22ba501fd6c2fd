/* Windows on a machine that sets limits, or kills the job. The argument says which. */

#include "window.h"

#include <linux/capability.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Each rank fills the window of the next, and finds its own full. */
static void fill_each_other(MPI_Aint bytes) {
    int next = (rank + 1) % size;
    char *ones = memset(malloc(bytes), 1, bytes);
    OK(MPI_Win_fence(0, win));
    OK(MPI_Put(ones, bytes, MPI_CHAR, next, at(next, 0), bytes, MPI_CHAR, win));
    OK(MPI_Win_fence(0, win));
    CHECK(!memcmp(base, ones, bytes));
    free(ones);
}

/* No memlock limit binds root until this. It must come before the device is opened. */
static void drop_privileges(void) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct none[2] = {0};
    EQUAL(syscall(SYS_capset, &header, none), 0);
}

/* Counts what this process has mapped that would outlive it: files under /dev/shm, and segments. */
static int lasting_mappings(void) {
    char line[4096];
    int count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps)) count += strstr(line, " /dev/shm") || strstr(line, " /SYSV");
    fclose(maps);
    return count;
}

/* Takes all but a few hundred of the mappings that the library would allow itself. */
static void use_up_mappings(void) {
    long limit, page = sysconf(_SC_PAGESIZE);
    FILE *setting = fopen("/proc/sys/vm/max_map_count", "r");
    EQUAL(fscanf(setting, "%ld", &limit), 1);
    fclose(setting);
    long pages = limit - limit / 16 - 1000;
    /* Some systems set no limit that could be reached. */
    if (limit > 1 << 21) pages = 2;
    char *all = mmap(NULL, pages * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(all != MAP_FAILED);
    for (long i = 0; i < pages; i += 2) EQUAL(mprotect(all + i * page, page, PROT_READ), 0);
}

/* The windows that were made all work, and the program can still map memory. */
static int windows_until_refused(void) {
    enum { MOST = 3000 };
    static MPI_Win windows[MOST];
    static long *cells[MOST];
    int made = 0, code = MPI_SUCCESS;
    use_up_mappings();
    while (made < MOST && !code) {
        code = MPI_Win_allocate(8, 8, MPI_INFO_NULL, MPI_COMM_WORLD, cells + made, windows + made);
        made += !code;
    }
    if (made < MOST) FAILS_WITH(code, MPI_ERR_NO_MEM, "vm.max_map_count");
    CHECK(made > 100);
    for (int i = 0; i < 500; i++)
        CHECK(mmap(NULL, 1, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    for (long i = 0; i < made; i++) {
        OK(MPI_Win_fence(0, windows[i]));
        OK(MPI_Put(&i, 1, MPI_LONG, (rank + 1) % size, 0, 1, MPI_LONG, windows[i]));
        OK(MPI_Win_fence(0, windows[i]));
        EQUAL(*cells[i], i);
        OK(MPI_Win_free(windows + i));
    }
    return finish();
}

int main(int argc, char **argv) {
    int is_large = !strcmp(argv[1], "large");
    MPI_Aint bytes = is_large ? 128 << 20 : 1 << 20;
    struct rlimit limit = {64 << 10, 64 << 10};
    drop_privileges();
    start();
    if (!strcmp(argv[1], "mappings")) return windows_until_refused();
    if (!strcmp(argv[1], "memlock")) EQUAL(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
    style.flavor = is_large ? MPI_WIN_FLAVOR_SHARED : MPI_WIN_FLAVOR_ALLOCATE;
    open_window(bytes);
    fill_each_other(bytes);
    EQUAL(lasting_mappings(), 0);
    barrier();
    if (!strcmp(argv[1], "killed")) raise(SIGKILL);
    /* It goes on once its input ends. */
    if (!strcmp(argv[1], "waiting") && rank == 0) puts("ready"), fflush(stdout), getchar();
    fill_each_other(bytes);
    close_window();
    return finish();
}

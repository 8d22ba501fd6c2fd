/* What the programs share: starting the job, checking results, and timing one case.
 *
 * Usage: PROGRAM [PREFIX...]   runs the cases whose names start with a PREFIX (all, if none).
 * Prints "name nanoseconds" per case: the median over batches of the slowest rank's time per
 * operation. Inputs change on every iteration. Names end in the payload size.
 *
 * YARDSTICK_SECONDS   is the time per case (0.25).
 * YARDSTICK_DISTANCE  ends each line with the distance between the cores before and after its case.
 *                     It needs two ranks, with a core each.
 * YARDSTICK_THREADS   asks for MPI_THREAD_MULTIPLE, as mpi4py does.
 */
#define _GNU_SOURCE
#include "timing.h"
#include <fcntl.h>
#include <mpi.h>
#include <sys/mman.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
enum { MAX_BATCHES = 501 };

static int me, ranks;
static long n, issued;   /* doubles per payload; operations issued so far in this case */
static double *in, *out; /* `in` holds value(me) in its first `n` doubles, new for every call */
static const char *running;

static void expect(double got, double want) {
    if (got == want) return;
    fprintf(stderr, "%s: rank %d got %.17g, expected %.17g\n", running, me, got, want);
    MPI_Abort(WORLD, 1);
}

static double value(int rank) { return (double)issued + rank; }
static double total(void) { return (double)issued * ranks + ranks * (ranks - 1) / 2; }
static void checked_inline(void) {}

static void refill(void) {
    double v = (issued++, value(me));
    for (long i = 0; i < n; i++) in[i] = v;
}

/* The first refill is outside the clock, so a batch of one times the operation alone. */
static double batch(void (*op)(void), void (*check)(void), long count) {
    refill();
    MPI_Barrier(WORLD);
    double start = now();
    op();
    for (long i = 1; i < count; i++) refill(), op();
    double mine = now() - start, slowest;
    check();
    MPI_Allreduce(&mine, &slowest, 1, MPI_DOUBLE, MPI_MAX, WORLD);
    return slowest / count;
}

/* For the distance between the two ranks' cores. */
static struct line *lines;

static void share_lines(void) {
    int owner[2] = {getpid(), memfd_create("yardstick", 0)};
    if (ftruncate(owner[1], 4096)) perror("ftruncate"), MPI_Abort(WORLD, 1);
    MPI_Bcast(owner, 2, MPI_INT, 0, WORLD);
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", owner[0], owner[1]);
    lines = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, open(path, O_RDWR), 0);
    if (lines == MAP_FAILED) perror(path), MPI_Abort(WORLD, 1);
}

static double distance_now(void) {
    if (!lines) return 0;
    MPI_Barrier(WORLD);
    return distance(lines, me);
}

/* Times the running case, whose `op` is `per` operations, and prints its line. However slow a short
 * operation is, a batch has `fewest` of them, to outweigh the skew of the barrier before it. */
static void measure(void (*op)(void), void (*check)(void), int per, long fewest) {
    static double times[MAX_BATCHES];
    const char *seconds = getenv("YARDSTICK_SECONDS");
    double budget = 1e9 * (seconds ? atof(seconds) : 0.25);
    batch(op, check, 1), batch(op, check, 1);
    long count = n * 8 > K ? 1 : fewest + (long)(2e5 / (batch(op, check, fewest < 8 ? 4 : fewest / 2) + 1));
    int done = 0;
    double before = distance_now();
    for (double spent = 0; done < 5 || (done < MAX_BATCHES && spent < budget); done++)
        spent += count * (times[done] = batch(op, check, count));
    double after = distance_now();
    if (me) return;
    printf("%s %.1f", running, median(times, done) / per);
    if (lines) printf(" %.1f %.1f", before, after);
    puts(""), fflush(stdout);
}

static void start_job(int *argc, char ***argv) {
    int granted;
    MPI_Init_thread(argc, argv, getenv("YARDSTICK_THREADS") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &granted);
    MPI_Comm_rank(WORLD, &me);
    MPI_Comm_size(WORLD, &ranks);
    if (ranks == 2 && getenv("YARDSTICK_DISTANCE")) share_lines();
}

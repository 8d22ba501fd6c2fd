/* Times a collective write and read of a 3-D subarray, beside plain pwrite and pread of as many bytes.
 *
 *   mpicc -O2 benches/file_io.c -o file_io && mpiexec -n 2 ./file_io FILE [MIB_PER_RANK [KEY VALUE]...]
 *
 * It uses only standard MPI, so any library can build it. The ranks divide the array's fastest
 * dimension, whose share is the `run` of each line. Times are the best of some rounds, in milliseconds.
 * The file stays in the page cache, and every value is checked. KEY and VALUE are a hint. */

#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { ROUNDS = 4, PLAIN_WRITE = 0, PLAIN_READ, WRITE, READ, KINDS };

static int rank, size;

static void require(int condition, const char *what) {
    if (condition) return;
    fprintf(stderr, "rank %d: %s failed\n", rank, what);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static double together(void) {
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Wtime();
}

/* The place in the whole array of a rank's value number `index`. */
static double place(long index, long run) { return (index / run * size + rank) * run + index % run; }

static void measure(const char *name, MPI_Info hints, double *values, long count, int run) {
    int rows = 16, planes = count / run / rows, descriptor;
    long bytes = count * sizeof(double);
    double best[KINDS] = {1e9, 1e9, 1e9, 1e9};
    MPI_Datatype box;
    MPI_File file;
    MPI_Type_create_subarray(3, (int[]){planes, rows, run * size}, (int[]){planes, rows, run},
                             (int[]){0, 0, run * rank}, MPI_ORDER_C, MPI_DOUBLE, &box);
    MPI_Type_commit(&box);
    MPI_File_open(MPI_COMM_WORLD, name, MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                  hints, &file);
    MPI_File_set_view(file, 0, MPI_DOUBLE, box, "native", hints);
    require((descriptor = open(name, O_RDWR)) >= 0, "open");
    for (long i = 0; i < count; i++) values[i] = place(i, run);
    for (int step = 0; step < ROUNDS * KINDS; step++) {
        int kind = step % KINDS;
        if (kind == PLAIN_WRITE || kind == WRITE) MPI_File_set_size(file, 0);
        else for (long i = 0; i < count; i++) values[i] = -1;
        double began = together();
        if (kind == PLAIN_WRITE) require(pwrite(descriptor, values, bytes, rank * bytes) == bytes, "pwrite");
        if (kind == PLAIN_READ) require(pread(descriptor, values, bytes, rank * bytes) == bytes, "pread");
        if (kind == WRITE) MPI_File_write_at_all(file, 0, values, count, MPI_DOUBLE, MPI_STATUS_IGNORE);
        if (kind == READ) MPI_File_read_at_all(file, 0, values, count, MPI_DOUBLE, MPI_STATUS_IGNORE);
        double time = 1e3 * (together() - began);
        best[kind] = time < best[kind] ? time : best[kind];
    }
    for (long i = 0; i < count; i++) require(values[i] == place(i, run), "reading back");
    require(pread(descriptor, values, bytes, rank * bytes) == bytes, "pread");
    for (long i = 0; i < count; i++) require(values[i] == rank * count + i, "the check of the file");
    if (rank == 0)
        printf("%9d %9.1f %9.1f %9.1f %9.1f\n", 8 * run, best[WRITE], best[PLAIN_WRITE], best[READ],
               best[PLAIN_READ]);
    close(descriptor);
    MPI_File_close(&file);
    MPI_Type_free(&box);
}

int main(int argc, char **argv) {
    MPI_Info hints;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    long mib = argc > 2 ? atol(argv[2]) : 32, count = mib << 17;
    require(argc > 1 && mib > 0 && mib % 16 == 0 && mib < 2048, "reading FILE and a multiple of 16 MiB");
    MPI_Info_create(&hints);
    for (int i = 3; i + 1 < argc; i += 2) MPI_Info_set(hints, argv[i], argv[i + 1]);
    double *values = malloc(count * sizeof(double));
    require(values != NULL, "malloc");
    if (rank == 0) printf("%9s %9s %9s %9s %9s\n", "run", "write", "pwrite", "read", "pread");
    int runs[] = {1, 8, 64, 512, 2048, 8192, 131072};
    for (size_t i = 0; i < sizeof runs / sizeof *runs; i++) measure(argv[1], hints, values, count, runs[i]);
    free(values);
    MPI_Info_free(&hints);
    return MPI_Finalize();
}

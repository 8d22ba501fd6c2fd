/* What the receive phase gains in a halo exchange on a ring.
 *
 *     mpicc -O2 split_phase.c -o split_phase && mpiexec -n 2 ./split_phase [BYTES_AN_EDGE...]
 *
 * A step is: start_recv, pack, start, work, wait_recv, unpack, wait. It is timed against plain start
 * and wait, and against MPI_Irecv and MPI_Isend. Ranks that are "idle" pack at once. Others compute
 * first: all of them if they are "balanced", and the even ones if "uneven".
 * The three take turns, and each figure is the best round's time for a step, in nanoseconds.
 */

#include <mpix.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SPLIT, PLAIN, MESSAGES, STYLES, ROUNDS = 40 };
enum { IDLE, BALANCED, UNEVEN, LOADS };
static int rank, neighbours[2];
static MPI_Comm ring;

struct halo {
    int bytes; /* of an edge */
    char *grid, *send, *recv;
    MPI_Request plan;
    double before, during; /* seconds of computing */
};

/* It is work, not a deadline, which would hide the time that the library's thread takes from it. */
static double turns_a_second = 1e9;

static void compute(double seconds) {
    volatile double state = 0;
    double x = state;
    for (long turns = seconds * turns_a_second; turns > 0; turns--) x = x * 0.5 + 1;
    state = x;
}

static void calibrate(void) {
    double best = 1e9;
    for (int try = 0; try < 20; try++) {
        double start = MPI_Wtime();
        compute(1e-4);
        double time = MPI_Wtime() - start;
        if (time < best) best = time;
    }
    turns_a_second *= 1e-4 / best;
}

static void step(struct halo *h, int style, char mark) {
    MPI_Request recvs[2], sends[2];
    if (style == SPLIT) MPIX_Start_recv(&h->plan);
    for (int side = 0; style == MESSAGES && side < 2; side++)
        MPI_Irecv(h->recv + side * h->bytes, h->bytes, MPI_BYTE, neighbours[side], !side, ring, recvs + side);
    compute(h->before);
    memset(h->send, mark, 2 * h->bytes);
    if (style != MESSAGES) MPI_Start(&h->plan);
    for (int side = 0; style == MESSAGES && side < 2; side++)
        MPI_Isend(h->send + side * h->bytes, h->bytes, MPI_BYTE, neighbours[side], side, ring, sends + side);
    compute(h->during);
    if (style == SPLIT) MPIX_Wait_recv(&h->plan, MPI_STATUS_IGNORE);
    if (style == PLAIN) MPI_Wait(&h->plan, MPI_STATUS_IGNORE);
    if (style == MESSAGES) MPI_Waitall(2, recvs, MPI_STATUSES_IGNORE);
    memcpy(h->grid, h->recv, 2 * h->bytes);
    if (style == SPLIT) MPI_Wait(&h->plan, MPI_STATUS_IGNORE);
    if (style == MESSAGES) MPI_Waitall(2, sends, MPI_STATUSES_IGNORE);
    if (h->grid[0] != mark || h->grid[2 * h->bytes - 1] != mark) {
        fprintf(stderr, "split_phase: rank %d received the wrong bytes\n", rank);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

static double seconds_a_step(struct halo *h, int style) {
    int steps = 4 + (2 << 20) / (h->bytes + 8192);
    step(h, style, 0);
    MPI_Barrier(ring);
    double time = MPI_Wtime();
    for (int i = 1; i <= steps; i++) step(h, style, i);
    time = (MPI_Wtime() - time) / steps;
    MPI_Allreduce(MPI_IN_PLACE, &time, 1, MPI_DOUBLE, MPI_MAX, ring);
    return time;
}

static void compare(int bytes, int in_library, int load) {
    struct halo h = {.bytes = bytes, .grid = malloc(2L * bytes), .during = bytes / 20e9};
    h.before = load == BALANCED || (load == UNEVEN && rank % 2 == 0) ? 1e-6 + 8 * h.during : 0;
    if (in_library) MPI_Alloc_mem(4L * bytes, MPI_INFO_NULL, &h.send);
    else h.send = malloc(4L * bytes);
    h.recv = h.send + 2L * bytes;
    MPI_Neighbor_alltoall_init(h.send, bytes, MPI_BYTE, h.recv, bytes, MPI_BYTE, ring, MPI_INFO_NULL, &h.plan);
    double best[STYLES] = {1e9, 1e9, 1e9};
    for (int turn = 0; turn < ROUNDS * STYLES; turn++) {
        double time = seconds_a_step(&h, turn % STYLES) * 1e9;
        if (time < best[turn % STYLES]) best[turn % STYLES] = time;
    }
    if (rank == 0)
        printf("%9d %9s %9s %9.0f %9.0f %9.0f %9.2f %9.2f\n", bytes, in_library ? "library" : "malloc",
               (char *[]){"idle", "balanced", "uneven"}[load], best[SPLIT], best[PLAIN], best[MESSAGES],
               best[PLAIN] / best[SPLIT], best[MESSAGES] / best[SPLIT]);
    MPI_Request_free(&h.plan);
    if (in_library) MPI_Free_mem(h.send);
    else free(h.send);
    free(h.grid);
}

int main(int argc, char **argv) {
    int size, periodic = 1, usual[] = {64, 1 << 10, 16 << 10, 64 << 10, 256 << 10, 1 << 20};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Cart_create(MPI_COMM_WORLD, 1, &size, &periodic, 0, &ring);
    MPI_Cart_shift(ring, 0, 1, neighbours, neighbours + 1);
    calibrate();
    if (rank == 0)
        printf("%9s %9s %9s %9s %9s %9s %9s %9s\n", "bytes", "memory", "ranks", "split", "plain",
               "messages", "x plain", "x msgs");
    for (int i = 0; i < (argc > 1 ? argc - 1 : (int)(sizeof usual / sizeof *usual)); i++) {
        char *end = "";
        long bytes = argc > 1 ? strtol(argv[i + 1], &end, 10) : usual[i];
        if (*end || bytes < 1 || bytes > 1 << 28) {
            fprintf(stderr, "split_phase: give sizes from 1 to %d, not \"%s\"\n", 1 << 28, argv[i + 1]);
            MPI_Abort(MPI_COMM_WORLD, 2);
        }
        for (int kind = 0; kind < 2 * LOADS; kind++) compare(bytes, kind < LOADS, kind % LOADS);
    }
    return MPI_Finalize();
}

/* Steady heat flow in a square plate with one hot edge, by Jacobi iteration.
 *
 * Each rank owns some rows. Its halo is a persistent collective on the grid itself, with a separate
 * receive phase. At the end every rank compares its rows with a serial run.
 *
 *     mpicc heat.c -o heat -lm && mpiexec -n 4 ./heat
 */

#include <math.h>
#include <mpix.h>
#include <stdio.h>
#include <stdlib.h>

enum { POINTS = 96, WIDTH = POINTS + 2 };
static const double HOT = 100, TOLERANCE = 0.05;
typedef double Row[WIDTH];

/* Two grids of `height` rows, each with a border of one point. Library memory needs no staging. */
static void make_grids(Row *grids[2], int height, int is_top) {
    for (int which = 0; which < 2; which++) {
        MPI_Alloc_mem((height + 2) * sizeof(Row), MPI_INFO_NULL, &grids[which]);
        for (int row = 0; row < height + 2; row++)
            for (int i = 0; i < WIDTH; i++) grids[which][row][i] = is_top && row == 0 ? HOT : 0;
    }
}

/* Computes rows `first` to `last` of the next grid, and returns the largest change. */
static double sweep(Row *now, Row *next, int first, int last) {
    double largest = 0;
    for (int row = first; row <= last; row++)
        for (int i = 1; i <= POINTS; i++) {
            next[row][i] = 0.25 * (now[row - 1][i] + now[row + 1][i] + now[row][i - 1] + now[row][i + 1]);
            largest = fmax(largest, fabs(next[row][i] - now[row][i]));
        }
    return largest;
}

/* Sends a grid's first and last row, and receives the rows beyond them. */
static MPI_Request plan_halo(Row *grid, int height, MPI_Comm line) {
    int counts[2] = {WIDTH, WIDTH};
    int sent[2] = {WIDTH, height * WIDTH}, received[2] = {0, (height + 1) * WIDTH};
    MPI_Request halo;
    MPI_Neighbor_alltoallv_init(grid, counts, sent, MPI_DOUBLE, grid, counts, received, MPI_DOUBLE,
                                line, MPI_INFO_NULL, &halo);
    return halo;
}

/* Returns the number of steps. The result is in `grids[steps % 2]`. */
static int solve(Row *grids[2], int height, MPI_Comm line) {
    double change = 0;
    MPI_Request halos[2] = {plan_halo(grids[0], height, line), plan_halo(grids[1], height, line)};
    MPI_Request largest;
    MPI_Allreduce_init(MPI_IN_PLACE, &change, 1, MPI_DOUBLE, MPI_MAX, line, MPI_INFO_NULL, &largest);
    int steps = 0;
    do {
        int now = steps % 2, next = ++steps % 2;
        MPI_Start(&halos[now]);
        MPIX_Start_recv(&halos[next]); /* neighbours may write the next step's halo from here on */
        change = sweep(grids[now], grids[next], 2, height - 1);
        MPIX_Wait_recv(&halos[now], MPI_STATUS_IGNORE); /* sends may still be in flight */
        change = fmax(change, sweep(grids[now], grids[next], 1, 1));
        change = fmax(change, sweep(grids[now], grids[next], height, height));
        MPI_Wait(&halos[now], MPI_STATUS_IGNORE);
        MPI_Start(&largest);
        MPI_Wait(&largest, MPI_STATUS_IGNORE);
    } while (change >= TOLERANCE);
    for (int which = 0; which < 2; which++) MPI_Request_free(&halos[which]);
    MPI_Request_free(&largest);
    return steps;
}

int main(int argc, char **argv) {
    int rank, size, open = 0;
    MPI_Comm line;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size > POINTS) {
        fprintf(stderr, "heat: use at most %d ranks\n", POINTS);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    MPI_Cart_create(MPI_COMM_WORLD, 1, &size, &open, 0, &line);
    int top = rank * POINTS / size, height = (rank + 1) * POINTS / size - top;
    Row *grids[2], *plates[2];
    make_grids(grids, height, rank == 0);
    int steps = solve(grids, height, line);

    /* The arithmetic at each point is the same, so the two must agree to the last bit. */
    int serial = 0, wrong = 0;
    make_grids(plates, POINTS, 1);
    do serial++;
    while (sweep(plates[(serial - 1) % 2], plates[serial % 2], 1, POINTS) >= TOLERANCE);
    for (int row = 1; row <= height; row++)
        for (int i = 1; i <= POINTS; i++) wrong += grids[steps % 2][row][i] != plates[serial % 2][top + row][i];
    MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_SUM, line);
    int failed = wrong || steps != serial;
    if (rank == 0) {
        printf("heat: %d x %d points on %d ranks, %d steps\n", POINTS, POINTS, size, steps);
        printf("check: %s the serial run\n", failed ? "FAILED, different from" : "passed, identical to");
    }
    MPI_Finalize();
    return failed;
}

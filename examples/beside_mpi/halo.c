/* Heat spreading on a torus, in a program that keeps its MPI.
 *
 * MPI lays the ranks out. farside swaps the halo, straight from and into the faces of each rank's
 * tile, and finds the hottest point. At the end every rank compares its tile with a serial run.
 */

#include <farside_mpi.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { N = 24, STEPS = 40 };
typedef double Tile[N + 2][N + 2]; /* with a halo of one point */

static double at_first(int row, int column) { return (row * 7 + column * 13) % 101; }

static double mean(double up, double down, double left, double right) {
    return 0.25 * (up + down + left + right);
}

/* Computes the points on the tile's rim, or else the others, and returns the hottest. */
static double sweep(Tile now, Tile next, int rim) {
    double hottest = 0;
    for (int i = 1; i <= N; i++)
        for (int j = 1; j <= N; j++)
            if ((i == 1 || i == N || j == 1 || j == N) == rim) {
                next[i][j] = mean(now[i - 1][j], now[i + 1][j], now[i][j - 1], now[i][j + 1]);
                hottest = fmax(hottest, next[i][j]);
            }
    return hottest;
}

/* The row (axis 0) or the column (axis 1) at `index`, as a subarray. */
static farside_block face(Tile tile, int axis, int index) {
    int64_t sizes[2] = {N + 2, N + 2}, subsizes[2] = {N, N}, starts[2] = {1, 1};
    subsizes[axis] = 1, starts[axis] = index;
    farside_block block = {tile, 1, NULL};
    farside_check(farside_type_subarray(2, sizes, subsizes, starts, FARSIDE_ROW_MAJOR,
                                        FARSIDE_DOUBLE, &block.datatype));
    return block;
}

/* A face's tag is the way that it travels, since one rank may be the neighbour on both sides. */
static farside_plan plan_halo(farside_team team, MPI_Comm torus, Tile tile) {
    farside_edge sends[4], recvs[4];
    for (int way = 0; way < 4; way++) {
        int axis = way / 2, forwards = way % 2, from, to;
        MPI_Cart_shift(torus, axis, forwards ? 1 : -1, &from, &to);
        sends[way] = (farside_edge){to, way, face(tile, axis, forwards ? N : 1)};
        recvs[way] = (farside_edge){from, way, face(tile, axis, forwards ? 0 : N + 1)};
    }
    farside_plan halo;
    farside_check(farside_plan_exchange(team, 4, sends, 4, recvs, &halo));
    for (int way = 0; way < 4; way++) {
        farside_check(farside_type_free(&sends[way].block.datatype));
        farside_check(farside_type_free(&recvs[way].block.datatype));
    }
    return halo;
}

/* Leaves the result in `tiles[STEPS % 2]`, and returns the hottest point of all ranks. */
static double solve(farside_team team, MPI_Comm torus, Tile tiles[2]) {
    double hottest;
    farside_plan halos[2], maximum;
    for (int which = 0; which < 2; which++) halos[which] = plan_halo(team, torus, tiles[which]);
    farside_check(
        farside_plan_allreduce(team, &hottest, &hottest, 1, FARSIDE_DOUBLE, FARSIDE_MAX, &maximum));
    for (int step = 0; step < STEPS; step++) {
        int now = step % 2, next = 1 - now;
        farside_check(farside_start(halos[now]));
        farside_check(farside_start_recv(halos[next])); /* the next halo may land from here on */
        hottest = sweep(tiles[now], tiles[next], 0);
        farside_check(farside_wait_recv(halos[now])); /* sends may still be in flight */
        hottest = fmax(hottest, sweep(tiles[now], tiles[next], 1));
        farside_check(farside_wait(halos[now]));
        farside_check(farside_start(maximum));
        farside_check(farside_wait(maximum));
    }
    for (int which = 0; which < 2; which++) farside_check(farside_plan_free(&halos[which]));
    farside_check(farside_plan_free(&maximum));
    return hottest;
}

/* The arithmetic at each point is the same, so a serial run must agree to the last bit. */
static int differs(Tile tile, double hottest, const int dims[2], const int place[2]) {
    int rows = N * dims[0], columns = N * dims[1], wrong = 0;
    double(*all)[rows][columns] = malloc(2 * sizeof *all), serial = 0;
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < columns; j++) all[0][i][j] = at_first(i, j);
    for (int step = 0; step < STEPS; step++) {
        double(*now)[columns] = all[step % 2], (*next)[columns] = all[1 - step % 2];
        serial = 0;
        for (int i = 0; i < rows; i++)
            for (int j = 0; j < columns; j++) {
                next[i][j] = mean(now[(i + rows - 1) % rows][j], now[(i + 1) % rows][j],
                                  now[i][(j + columns - 1) % columns], now[i][(j + 1) % columns]);
                serial = fmax(serial, next[i][j]);
            }
    }
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++)
            wrong |= tile[i + 1][j + 1] != all[STEPS % 2][N * place[0] + i][N * place[1] + j];
    free(all);
    return wrong || hottest != serial;
}

int main(int argc, char **argv) {
    int rank, size, dims[2] = {0, 0}, periodic[2] = {1, 1}, place[2];
    MPI_Comm torus;
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Dims_create(size, 2, dims);
    MPI_Cart_create(MPI_COMM_WORLD, 2, dims, periodic, 1, &torus);
    MPI_Comm_rank(torus, &rank);
    MPI_Cart_coords(torus, rank, 2, place);

    farside_team team;
    farside_check(farside_init_mpi(torus, &team));
    static Tile tiles[2];
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++) tiles[0][i + 1][j + 1] = at_first(N * place[0] + i, N * place[1] + j);
    double hottest = solve(team, torus, tiles);
    farside_check(farside_finalize(&team));

    int wrong = differs(tiles[STEPS % 2], hottest, dims, place);
    MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_LOR, torus);
    if (rank == 0) {
        printf("halo: %d x %d ranks, %d steps, hottest point %.3f\n", dims[0], dims[1], STEPS, hottest);
        printf("check: %s the serial run\n", wrong ? "FAILED, different from" : "passed, identical to");
    }
    MPI_Finalize();
    return wrong;
}

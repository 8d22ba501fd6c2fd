/* The smallest program that uses farside beside its MPI: ten sums by one plan. */

#include <farside_mpi.h>

int main(int argc, char **argv) {
    farside_team world;
    farside_plan sum;
    double own, total;
    MPI_Init(&argc, &argv);
    farside_check(farside_init_mpi(MPI_COMM_WORLD, &world));
    farside_check(farside_plan_allreduce(world, &own, &total, 1, FARSIDE_DOUBLE, FARSIDE_SUM, &sum));
    for (int step = 0; step < 10; step++) {
        own = step;
        farside_check(farside_start(sum));
        farside_check(farside_wait(sum));
    }
    farside_check(farside_plan_free(&sum));
    farside_check(farside_finalize(&world));
    return MPI_Finalize();
}

/* Versions, the host, the clock and addresses, all without MPI_Init. */

#define _GNU_SOURCE
#include "check.h"
#include <sched.h>
#include <unistd.h>

int main(void) {
    char text[MPI_MAX_LIBRARY_VERSION_STRING], host[MPI_MAX_PROCESSOR_NAME];
    int major, minor, length, flag;

    OK(MPI_Get_version(&major, &minor));
    CHECK(major == 5 && minor == 0);
    OK(MPI_Abi_get_version(&major, &minor));
    CHECK(major == 1 && minor == 0);
    OK(MPI_Get_library_version(text, &length));
    CHECK(strstr(text, "farside ") == text && length == (int)strlen(text));

    MPI_Info info;
    OK(MPI_Abi_get_info(&info));
    OK(MPI_Info_get(info, "mpi_aint_size", 9, text, &flag));
    CHECK(flag && atoi(text) == sizeof(MPI_Aint));
    OK(MPI_Info_free(&info));

    OK(MPI_Abi_get_fortran_info(&info));
    OK(MPI_Info_get(info, "mpi_double_precision_size", 9, text, &flag));
    CHECK(flag && atoi(text) == 8);
    OK(MPI_Info_free(&info));
    short truth[3] = {7, 7, 7};
    OK(MPI_Abi_get_fortran_booleans(sizeof(short), &truth[0], &truth[1], &flag));
    CHECK(flag && truth[0] == 1 && truth[1] == 0 && truth[2] == 7);
    OK(MPI_Get_hw_resource_info(&info));
    OK(MPI_Info_get(info, "hwloc://Machine", 9, text, &flag));
    CHECK(flag && !strcmp(text, "true"));
    cpu_set_t cpus;
    CHECK(sched_getaffinity(0, sizeof cpus, &cpus) == 0);
    OK(MPI_Info_get(info, "hwloc://PU", 9, text, &flag));
    CHECK(flag && !strcmp(text, CPU_COUNT(&cpus) == 1 ? "true" : "false"));
    OK(MPI_Info_free(&info));

    CHECK(gethostname(host, sizeof host) == 0);
    OK(MPI_Get_processor_name(text, &length));
    CHECK(!strcmp(text, host) && length == (int)strlen(host));

    double before = MPI_Wtime();
    usleep(20000);
    CHECK(MPI_Wtime() - before > 0.019);
    CHECK(MPI_Wtick() > 0 && MPI_Wtick() <= 0.01);

    EQUAL(MPI_Aint_add((MPI_Aint)&text[9], -4), &text[5]);
    EQUAL(MPI_Aint_diff((MPI_Aint)&text[2], (MPI_Aint)&text[9]), -7);
    OK(MPI_Pcontrol(1, "more", 2.0));
}

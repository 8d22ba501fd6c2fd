/* Bad handles, and handles as integers. */

#include "check.h"

static void bad_handles_are_told_apart(void) {
    MPI_Info info, stale, reused;
    int number;
    OK(MPI_Info_create(&info));
    FAILS_WITH(MPI_Comm_size(MPI_COMM_NULL, &number), MPI_ERR_COMM, "`comm` is MPI_COMM_NULL");
    MPI_Comm others[] = {NULL, (MPI_Comm)info, (MPI_Comm)MPI_INT, (MPI_Comm)-1, (MPI_Comm)0xffffff};
    for (int i = 0; i < 5; i++)
        FAILS_WITH(MPI_Comm_size(others[i], &number), MPI_ERR_COMM, "is no MPI_Comm");
    FAILS(MPI_Comm_size((MPI_Comm)&number, &number), MPI_ERR_COMM);

    stale = info;
    OK(MPI_Info_free(&info));
    OK(MPI_Info_create(&reused));
    FAILS_WITH(MPI_Info_get_nkeys(stale, &number), MPI_ERR_INFO, "has been freed");
    FAILS(MPI_Info_free(&stale), MPI_ERR_INFO);
    FAILS(MPI_Info_free(&info), MPI_ERR_INFO);
    OK(MPI_Info_free(&reused));

    MPI_Op damaged = (MPI_Op)((uintptr_t)MPI_SUM | (uintptr_t)1 << 63);
    FAILS(MPI_Op_free(&damaged), MPI_ERR_OP);
}

static void integers_convert_back(void) {
    enum { MANY = 3000 };
    static MPI_Info infos[MANY];
    for (int i = 0; i < MANY; i++) OK(MPI_Info_create(&infos[i]));
    for (int i = 0; i < MANY; i++) {
        CHECK(MPI_Info_toint(infos[i]) > 4095);
        CHECK(MPI_Info_fromint(MPI_Info_toint(infos[i])) == infos[i]);
        OK(MPI_Info_free(&infos[i]));
    }
    EQUAL(MPI_Comm_toint(MPI_COMM_WORLD), MPI_COMM_WORLD);
    CHECK(MPI_Comm_fromint(MPI_Comm_toint(MPI_COMM_SELF)) == MPI_COMM_SELF);
    CHECK(MPI_Comm_fromint(MPI_Comm_toint(MPI_COMM_NULL)) == MPI_COMM_NULL);
    CHECK(MPI_Group_fromint(MPI_Group_toint(MPI_GROUP_EMPTY)) == MPI_GROUP_EMPTY);
    CHECK(MPI_Errhandler_fromint(MPI_Errhandler_toint(MPI_ERRORS_ABORT)) == MPI_ERRORS_ABORT);
    FAILS(MPI_Info_set(MPI_Info_fromint(-7), "key", "value"), MPI_ERR_INFO);
}

/* The conversions that a program with Fortran in it uses. */
static void fortran_forms(void) {
    MPI_Info info;
    MPI_Status status = {.MPI_SOURCE = 3, .MPI_TAG = 4}, back;
    MPI_F08_status modern;
    MPI_Fint old[MPI_F_STATUS_SIZE];
    int count;
    for (int reuse = 0; reuse < 3; reuse++) {
        OK(MPI_Info_create(&info));
        CHECK(MPI_Info_f2c(MPI_Info_c2f(info)) == info);
        OK(MPI_Info_free(&info));
    }
    OK(MPI_Barrier(MPI_Comm_f2c(MPI_Comm_c2f(MPI_COMM_WORLD))));
    OK(MPI_Status_set_elements(&status, MPI_INT, 5));
    OK(MPI_Status_c2f(&status, old));
    CHECK(old[MPI_F_SOURCE] == 3 && old[MPI_F_TAG] == 4);
    OK(MPI_Status_f2f08(old, &modern));
    OK(MPI_Status_f082c(&modern, &back));
    OK(MPI_Get_count(&back, MPI_INT, &count));
    EQUAL(count, 5);
    FAILS(MPI_Status_c2f(MPI_STATUS_IGNORE, old), MPI_ERR_ARG);
}

int main(void) {
    start();
    bad_handles_are_told_apart();
    integers_convert_back();
    fortran_forms();
    return finish();
}

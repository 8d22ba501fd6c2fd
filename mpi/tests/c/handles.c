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

int main(void) {
    start();
    bad_handles_are_told_apart();
    integers_convert_back();
    return finish();
}

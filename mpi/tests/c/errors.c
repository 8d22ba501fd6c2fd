/* Error codes and handlers. */

#include "check.h"

static int calls, last_code;
static MPI_Comm last_comm;

static void note(MPI_Comm *comm, int *code, ...) {
    calls++, last_comm = *comm, last_code = *code;
}

static void every_class_has_a_string(void) {
    for (int class = MPI_SUCCESS; class <= MPI_ERR_ABI; class++) FAILS_WITH(class, class, "MPI_");
    FAILS_WITH(MPI_ERR_TRUNCATE, MPI_ERR_TRUNCATE, "truncated");
}

static void a_code_keeps_its_message(void) {
    int number, first = MPI_Comm_rank(MPI_COMM_WORLD, NULL);
    FAILS_WITH(MPI_Comm_size(MPI_COMM_WORLD, NULL), MPI_ERR_ARG, "MPI_Comm_size: `size` is a null");
    FAILS_WITH(first, MPI_ERR_ARG, "MPI_Comm_rank: `rank` is a null");
    for (int i = 0; i < 600; i++) CHECK(MPI_Comm_rank(MPI_COMM_NULL, &number) < MPI_ERR_LASTCODE);
    FAILS_WITH(first, MPI_ERR_ARG, "MPI_Comm_rank");
    FAILS(MPI_Error_class(-5, &number), MPI_ERR_ARG);
}

static void handlers_get_their_own_errors(void) {
    MPI_Errhandler handler, same, got;
    MPI_Comm child;
    int number;
    OK(MPI_Comm_create_errhandler(note, &handler));
    OK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, same = handler));
    OK(MPI_Errhandler_free(&handler));
    CHECK(handler == MPI_ERRHANDLER_NULL);
    OK(MPI_Comm_dup(MPI_COMM_WORLD, &child));
    OK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));

    int code = MPI_Comm_rank(child, NULL);
    CHECK(calls == 1 && last_comm == child && last_code == code);
    OK(MPI_Comm_call_errhandler(child, MPI_ERR_IO));
    CHECK(calls == 2 && last_code == MPI_ERR_IO);

    OK(MPI_Comm_get_errhandler(child, &got));
    CHECK(got == same);
    OK(MPI_Comm_free(&child));
    OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, got));
    OK(MPI_Errhandler_free(&got));
    FAILS(MPI_Comm_rank(MPI_COMM_NULL, &number), MPI_ERR_COMM);
    CHECK(calls == 3 && last_comm == MPI_COMM_SELF);

    OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
    FAILS_WITH(MPI_Comm_set_errhandler(MPI_COMM_WORLD, same), MPI_ERR_ERRHANDLER, "freed");
    OK(MPI_Comm_get_errhandler(MPI_COMM_WORLD, &got));
    CHECK(got == MPI_ERRORS_RETURN);
    OK(MPI_Errhandler_free(&got));
}

static void a_program_adds_and_removes_its_own(void) {
    int class, code, *last, found;
    OK(MPI_Add_error_class(&class));
    OK(MPI_Add_error_code(class, &code));
    CHECK(class > MPI_ERR_LASTCODE && code != class);
    OK(MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, &last, &found));
    EQUAL(*last, class);
    OK(MPI_Add_error_string(code, "the mesh is tangled"));
    FAILS_WITH(code, class, "the mesh is tangled");
    FAILS(MPI_Add_error_string(MPI_ERR_ARG, "mine"), MPI_ERR_ARG);
    FAILS(MPI_Add_error_code(code, &found), MPI_ERR_ARG);

    FAILS_WITH(MPI_Remove_error_class(class), MPI_ERR_ARG, "still has codes");
    FAILS_WITH(MPI_Remove_error_code(code), MPI_ERR_ARG, "still has a string");
    OK(MPI_Remove_error_string(code));
    FAILS(MPI_Remove_error_class(code), MPI_ERR_ARG);
    OK(MPI_Remove_error_code(code));
    OK(MPI_Remove_error_class(class));
    FAILS(MPI_Error_class(code, &found), MPI_ERR_ARG);
    EQUAL(*last, MPI_ERR_LASTCODE);
}

int main(void) {
    every_class_has_a_string();
    start();
    a_code_keeps_its_message();
    handlers_get_their_own_errors();
    a_program_adds_and_removes_its_own();
    return finish();
}

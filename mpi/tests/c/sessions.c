/* Sessions: alone, or with the argument "world" around MPI_Init and MPI_Finalize. */

#include "check.h"

static int handled;

static void count_error(MPI_Session *session, int *code, ...) { handled++; }

static void expect_info(MPI_Info info, const char *key, const char *expected) {
    char value[64];
    int found;
    OK(MPI_Info_get(info, key, sizeof value - 1, value, &found));
    CHECK(found && !strcmp(value, expected));
    OK(MPI_Info_free(&info));
}

static MPI_Session open_session(void) {
    MPI_Session session;
    MPI_Info info;
    FAILS(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, NULL), MPI_ERR_ARG);
    OK(MPI_Info_create(&info));
    OK(MPI_Info_set(info, "thread_level", "many"));
    FAILS_WITH(MPI_Session_init(info, MPI_ERRORS_RETURN, &session), MPI_ERR_INFO_VALUE, "one of");
    OK(MPI_Info_set(info, "thread_level", " mpi_thread_multiple\r"));
    OK(MPI_Session_init(info, MPI_ERRORS_RETURN, &session));
    OK(MPI_Info_free(&info));
    OK(MPI_Session_get_info(session, &info));
    expect_info(info, "thread_level", "MPI_THREAD_MULTIPLE");
    CHECK(MPI_Session_fromint(MPI_Session_toint(session)) == session);
    return session;
}

static void process_sets(MPI_Session session) {
    MPI_Errhandler counter, found;
    MPI_Group group;
    MPI_Info info;
    char name[16];
    int count, length = 0;
    OK(MPI_Session_get_num_psets(session, MPI_INFO_NULL, &count));
    OK(MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 1, &length, NULL));
    OK(MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 1, &length, name));
    CHECK(count == 2 && length == sizeof "mpi://SELF" && !strcmp(name, "mpi://SELF"));
    OK(MPI_Session_get_pset_info(session, name, &info));
    expect_info(info, "mpi_size", "1");

    OK(MPI_Session_create_errhandler(count_error, &counter));
    OK(MPI_Session_set_errhandler(session, counter));
    OK(MPI_Session_get_errhandler(session, &found));
    CHECK(found == counter);
    FAILS_WITH(MPI_Group_from_session_pset(session, "mpi://NONE", &group), MPI_ERR_ARG, "mpi://WORLD");
    FAILS(MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 2, &length, name), MPI_ERR_ARG);
    OK(MPI_Session_call_errhandler(session, MPI_ERR_OTHER));
    EQUAL(handled, 3);
}

/* A ring of buffered sends, on a communicator that is two steps from the session. */
static void communicate(MPI_Session session) {
    MPI_Group all, same, others;
    MPI_Comm first, comm;
    MPI_Request flush;
    MPI_Count bytes;
    void *address;
    int heard, sum;
    OK(MPI_Group_from_session_pset(session, "mpi://WORLD", &all));
    OK(MPI_Group_rank(all, &rank));
    OK(MPI_Group_size(all, &size));
    OK(MPI_Group_union(MPI_GROUP_EMPTY, all, &same));
    OK(MPI_Comm_create_from_group(same, "ring", MPI_INFO_NULL, MPI_ERRORS_RETURN, &first));
    OK(MPI_Comm_dup(first, &comm));
    OK(MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm));
    EQUAL(sum, size * (size - 1) / 2);

    FAILS(MPI_Bsend(&rank, 1, MPI_INT, 0, 0, comm), MPI_ERR_BUFFER);
    OK(MPI_Session_attach_buffer(session, MPI_BUFFER_AUTOMATIC, 0));
    OK(MPI_Bsend(&rank, 1, MPI_INT, (rank + 1) % size, 0, comm));
    OK(MPI_Session_iflush_buffer(session, &flush));
    OK(MPI_Recv(&heard, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE));
    EQUAL(heard, (rank + size - 1) % size);
    OK(MPI_Wait(&flush, MPI_STATUS_IGNORE));
    OK(MPI_Session_flush_buffer(session));
    OK(MPI_Session_detach_buffer_c(session, &address, &bytes));
    CHECK(address == MPI_BUFFER_AUTOMATIC);
    OK(MPI_Comm_free(&comm));
    OK(MPI_Comm_free(&first));

    OK(MPI_Group_excl(all, 1, &rank, &others));
    FAILS(MPI_Comm_create_from_group(others, "", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm),
          size > 1 ? MPI_ERR_GROUP : MPI_SUCCESS);
    FAILS(MPI_Comm_create_from_group(MPI_GROUP_NULL, "", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm), MPI_ERR_GROUP);
    FAILS(MPI_Comm_create_from_group(all, "", MPI_INFO_NULL, MPI_ERRORS_RETURN, NULL), MPI_ERR_ARG);
}

int main(int argc, char **argv) {
    MPI_Session session = open_session();
    int flag;
    OK(MPI_Initialized(&flag));
    CHECK(!flag);
    process_sets(session);
    communicate(session);
    OK(MPI_Session_finalize(&session));
    CHECK(session == MPI_SESSION_NULL);

    session = open_session();
    if (argc > 1) {
        start();
        OK(MPI_Barrier(MPI_COMM_WORLD));
        finish();
    }
    communicate(session);
    OK(MPI_Session_finalize(&session));

    session = open_session();
    communicate(session);
    OK(MPI_Session_finalize(&session));
    return 0;
}

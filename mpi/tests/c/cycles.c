/* Making and freeing an object, again and again, does not grow the heap. */

#include "check.h"

#include <malloc.h>
#include <mpix.h>

#define WORLD MPI_COMM_WORLD
enum { WARM = 600, ROUNDS = 3000, SLACK = 8 * ROUNDS };

/* Each round has a number of its own, for tags, sizes and names. */
static int turn, in[4], out[4];
static MPI_Request requests[2];

static void add(void *in, void *inout, int *count, MPI_Datatype *type) {}
static void ignore(MPI_Comm *comm, int *code, ...) {}

static void datatypes(void) {
    MPI_Datatype vector, copy, part;
    int numbers[3];
    OK(MPI_Type_vector(2, 1, turn + 1, MPI_INT, &vector));
    OK(MPI_Type_commit(&vector));
    OK(MPI_Type_dup(vector, &copy));
    OK(MPI_Type_set_name(copy, "copy"));
    OK(MPI_Type_get_contents(copy, 3, 0, 1, numbers, NULL, &part));
    OK(MPI_Type_free(&vector));
    OK(MPI_Type_free(&copy));
    OK(MPI_Type_free(&part));
}

static void groups_and_infos(void) {
    MPI_Group all, rest;
    MPI_Info info;
    OK(MPI_Comm_group(WORLD, &all));
    OK(MPI_Group_excl(all, 1, &(int){turn % size}, &rest));
    OK(MPI_Group_free(&all));
    OK(MPI_Group_free(&rest));
    OK(MPI_Info_create_env(0, NULL, &info));
    OK(MPI_Info_free(&info));
}

static void operations(void) {
    MPI_Op op;
    MPI_Datatype type;
    OK(MPI_Op_create(add, 1, &op));
    OK(MPI_Type_vector(2, 1, 2, MPI_INT, &type));
    OK(MPI_Type_commit(&type));
    OK(MPI_Allreduce(in, out, 1, type, op, WORLD));
    OK(MPI_Type_free(&type));
    OK(MPI_Op_free(&op));
}

static void errors(void) {
    MPI_Errhandler handler;
    int class, code;
    OK(MPI_Comm_create_errhandler(ignore, &handler));
    OK(MPI_Comm_set_errhandler(WORLD, handler));
    OK(MPI_Errhandler_free(&handler));
    FAILS(MPI_Comm_size(WORLD, NULL), MPI_ERR_ARG);
    OK(MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN));
    OK(MPI_Add_error_class(&class));
    OK(MPI_Add_error_code(class, &code));
    OK(MPI_Add_error_string(code, "words"));
    OK(MPI_Remove_error_string(code));
    OK(MPI_Remove_error_code(code));
    OK(MPI_Remove_error_class(class));
}

static void attributes(void) {
    int key, same;
    OK(MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL));
    OK(MPI_Comm_set_attr(WORLD, same = key, in));
    OK(MPI_Comm_free_keyval(&key));
    OK(MPI_Comm_delete_attr(WORLD, same));
}

static void sessions(void) {
    MPI_Session session;
    MPI_Group group;
    OK(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session));
    OK(MPI_Group_from_session_pset(session, "mpi://WORLD", &group));
    OK(MPI_Group_free(&group));
    OK(MPI_Session_finalize(&session));
}

static void messages(void) {
    MPI_Message message;
    int peer = size - 1 - rank;
    OK(MPI_Issend(in, 1, MPI_INT, peer, turn, WORLD, requests));
    OK(MPI_Request_free(requests));
    OK(MPI_Mprobe(peer, turn, WORLD, &message, MPI_STATUS_IGNORE));
    OK(MPI_Mrecv(out, 1, MPI_INT, &message, MPI_STATUS_IGNORE));
    OK(MPI_Irecv(out, 1, MPI_INT, peer, turn, WORLD, requests));
    OK(MPI_Cancel(requests));
    OK(MPI_Wait(requests, MPI_STATUS_IGNORE));
}

static void buffers(void) {
    static char room[1024];
    void *block;
    OK(MPI_Buffer_attach(room, sizeof room));
    OK(MPI_Bsend(in, 1, MPI_INT, rank, turn, WORLD));
    OK(MPI_Recv(out, 1, MPI_INT, rank, turn, WORLD, MPI_STATUS_IGNORE));
    OK(MPI_Buffer_detach(&block, &(int){0}));
    OK(MPI_Alloc_mem(1 + turn % 500, MPI_INFO_NULL, &block));
    OK(MPI_Free_mem(block));
}

static void run_and_free(int count) {
    OK(MPI_Waitall(count, requests, MPI_STATUSES_IGNORE));
    for (int i = 0; i < count; i++) OK(MPI_Request_free(requests + i));
}

static void persistent_messages(void) {
    OK(MPI_Send_init(in, 1, MPI_INT, size - 1 - rank, turn, WORLD, requests));
    OK(MPI_Recv_init(out, 1, MPI_INT, size - 1 - rank, turn, WORLD, requests + 1));
    OK(MPI_Startall(2, requests));
    run_and_free(2);
}

static void partitioned_messages(void) {
    OK(MPI_Psend_init(in, 2, 1, MPI_INT, size - 1 - rank, turn, WORLD, MPI_INFO_NULL, requests));
    OK(MPI_Precv_init(out, 2, 1, MPI_INT, size - 1 - rank, turn, WORLD, MPI_INFO_NULL, requests + 1));
    OK(MPI_Startall(2, requests));
    OK(MPI_Pready_range(0, 1, requests[0]));
    run_and_free(2);
}

static void collectives(void) {
    OK(MPI_Ibarrier(WORLD, requests));
    OK(MPI_Wait(requests, MPI_STATUS_IGNORE));
    OK(MPI_Allreduce_init(in, out, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, requests));
    OK(MPI_Start(requests));
    run_and_free(1);
}

static void generalized_requests(void) {
    OK(MPI_Grequest_start(NULL, NULL, NULL, NULL, requests));
    OK(MPI_Grequest_complete(requests[0]));
    OK(MPI_Wait(requests, MPI_STATUS_IGNORE));
}

static void regions(void) {
    MPIX_Region region;
    MPIX_Remote remote;
    MPIX_Key key;
    OK(MPIX_Region_expose(in, sizeof in, MPIX_ACCESS_WRITE, &region));
    OK(MPIX_Region_key(region, &key));
    OK(MPIX_Remote_attach(&key, &remote));
    OK(MPIX_Remote_detach(&remote));
    OK(MPIX_Region_revoke(&region));
}

static long heap(void) {
    struct mallinfo2 now = mallinfo2();
    return now.uordblks + now.hblkhd;
}

#define IS_FLAT(cycle) is_flat(cycle, #cycle)

/* The most that any rank's heap grows by in that many rounds. */
static long growth_in(int rounds, void cycle(void)) {
    long growth = -heap();
    for (int end = turn + rounds; turn < end; turn++) cycle();
    growth += heap();
    OK(MPI_Allreduce(MPI_IN_PLACE, &growth, 1, MPI_LONG, MPI_MAX, WORLD));
    return growth;
}

static int is_flat(void cycle(void), const char *name) {
    turn = 0;
    growth_in(WARM, cycle);
    long growth = growth_in(ROUNDS, cycle);
    /* Something that is allocated only once may have come late. A leak goes on. */
    if (growth >= SLACK) growth = growth_in(2 * ROUNDS, cycle);
    if (growth >= SLACK) fprintf(stderr, "%s: the heap grew by %ld bytes\n", name, growth);
    return growth < SLACK;
}

int main(void) {
    start();
    CHECK(IS_FLAT(datatypes) & IS_FLAT(groups_and_infos) & IS_FLAT(operations) & IS_FLAT(errors) &
          IS_FLAT(attributes) & IS_FLAT(sessions) & IS_FLAT(messages) & IS_FLAT(buffers) &
          IS_FLAT(persistent_messages) & IS_FLAT(partitioned_messages) & IS_FLAT(collectives) &
          IS_FLAT(generalized_requests) & IS_FLAT(regions));
    return finish();
}

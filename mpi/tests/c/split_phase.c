/* Persistent collectives: many runs of one plan, and the receive phase. */

#include "check.h"
#include <mpix.h>

#define WORLD MPI_COMM_WORLD
enum { LONG = 20000, PLANS = 2 };

static void input_is_read_at_each_start(void) {
    MPI_Request gather;
    int own = 99, all[8];
    OK(MPI_Gather_init(&own, 1, MPI_INT, all, 1, MPI_INT, 0, WORLD, MPI_INFO_NULL, &gather));
    for (int run = 1; run <= 2; run++) {
        own = 10 * run + rank;
        OK(MPI_Start(&gather));
        OK(MPI_Wait(&gather, MPI_STATUS_IGNORE));
        for (int r = 0; rank == 0 && r < size; r++) EQUAL(all[r], 10 * run + r);
    }
    OK(MPI_Request_free(&gather));
}

static void plans_start_in_any_order(void) {
    MPI_Request plans[2];
    int value = rank + 1, expected = size * (size + 1) / 2, index;
    OK(MPI_Allreduce_init_c(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, plans));
    OK(MPI_Barrier_init(WORLD, MPI_INFO_NULL, plans + 1));
    for (int run = 0; run < 3; run++, expected *= size) {
        for (int i = 0; i < 2; i++) OK(MPI_Start(plans + (i + rank) % 2));
        FAILS(MPI_Request_free(plans), MPI_ERR_REQUEST);
        for (int i = 0; i < 3; i++) OK(MPI_Waitany(2, plans, &index, MPI_STATUS_IGNORE));
        EQUAL(index, MPI_UNDEFINED);
        EQUAL(value, expected);
    }
    for (int i = 0; i < 2; i++) OK(MPI_Request_free(plans + i));
}

static void check_empty(MPI_Status *status) {
    int count, cancelled;
    OK(MPI_Get_count(status, MPI_INT, &count));
    OK(MPI_Test_cancelled(status, &cancelled));
    CHECK(status->MPI_SOURCE == MPI_ANY_SOURCE && status->MPI_TAG == MPI_ANY_TAG);
    CHECK(count == 0 && !cancelled);
    memset(status, 1, sizeof *status);
}

static void an_idle_plan_is_complete(void) {
    MPI_Request barrier;
    MPI_Status status;
    OK(MPI_Barrier_init(WORLD, MPI_INFO_NULL, &barrier));
    for (int run = 0, flag, index; run < 2; run++) {
        OK(MPI_Wait(&barrier, &status));
        check_empty(&status);
        OK(MPI_Test(&barrier, &flag, &status));
        check_empty(&status);
        OK(MPI_Waitany(1, &barrier, &index, &status));
        check_empty(&status);
        CHECK(flag && index == MPI_UNDEFINED && barrier != MPI_REQUEST_NULL);
        OK(MPI_Start(&barrier));
        OK(MPI_Wait(&barrier, MPI_STATUS_IGNORE));
    }
    OK(MPI_Request_free(&barrier));
    CHECK(barrier == MPI_REQUEST_NULL);
}

static void check_gathered(int *all, int run) {
    for (int i = 0; i < size * LONG; i++) EQUAL(all[i], run + i);
    memset(all, 0, size * LONG * sizeof *all);
}

/* Two plans send the same buffer. Each rank takes another way through the phases in each run. */
static void styles_mix(int *memory) {
    MPI_Request plans[PLANS + 1] = {[PLANS] = MPI_REQUEST_NULL};
    MPI_Status statuses[PLANS + 1];
    int *own = memory, *all[PLANS] = {memory + LONG, memory + (1 + size) * LONG}, flag = 0, index;
    for (int i = 0; i < PLANS; i++)
        OK(MPI_Allgather_init(own, LONG, MPI_INT, all[i], LONG, MPI_INT, WORLD, MPI_INFO_NULL, plans + i));
    for (int run = 0; run < 5; run++) {
        int style = (run + rank) % 5;
        if (style % 2) OK(MPIX_Startall_recv(PLANS, plans));
        if (style == 2) OK(MPIX_Start_recv(plans + 1));
        for (int i = 0; i < LONG; i++) own[i] = run + rank * LONG + i;
        OK(MPI_Startall(PLANS, plans));
        if (style == 0) OK(MPI_Waitall(PLANS, plans, MPI_STATUSES_IGNORE));
        if (style == 1) OK(MPIX_Waitall_recv(PLANS + 1, plans, statuses));
        for (flag = 0; style == 2 && !flag;) OK(MPIX_Testall_recv(PLANS + 1, plans, &flag, statuses));
        for (flag = 0; style == 3 && !flag;) OK(MPIX_Test_recv(plans, &flag, MPI_STATUS_IGNORE));
        if (style == 3) OK(MPIX_Wait_recv(plans + 1, statuses + 1));
        if (style % 4) check_empty(statuses + 1);
        for (int i = 0; i < PLANS; i++) {
            if (style == 4) OK(MPIX_Waitany_recv(PLANS + 1, plans, &index, MPI_STATUS_IGNORE));
            check_gathered(all[style == 4 ? index : i], run);
        }
        OK(MPIX_Waitany_recv(PLANS + 1, plans, &index, MPI_STATUS_IGNORE));
        EQUAL(index, MPI_UNDEFINED);
        OK(MPI_Waitall(PLANS, plans, MPI_STATUSES_IGNORE));
        for (int i = 0; i < PLANS * size * LONG; i++) EQUAL(all[0][i], 0);
    }
    for (int i = 0; i < PLANS; i++) OK(MPI_Request_free(plans + i));
}

static void the_wrong_phase_changes_nothing(void) {
    MPI_Request plans[2], message;
    int value = 1, sum, flag, index;
    OK(MPI_Barrier_init(WORLD, MPI_INFO_NULL, plans));
    OK(MPI_Allreduce_init(&value, &sum, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, plans + 1));
    FAILS_WITH(MPIX_Wait_recv(plans + 1, MPI_STATUS_IGNORE), MPI_ERR_REQUEST, "start");
    OK(MPIX_Start_recv(plans + 1));
    FAILS(MPIX_Start_recv(plans + 1), MPI_ERR_REQUEST);
    FAILS(MPIX_Startall_recv(2, plans), MPI_ERR_REQUEST);
    FAILS(MPIX_Wait_recv(plans + 1, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
    FAILS(MPIX_Waitany_recv(2, plans, &index, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
    FAILS(MPI_Wait(plans + 1, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
    OK(MPIX_Test_recv(plans + 1, &flag, MPI_STATUS_IGNORE));
    CHECK(!flag);
    OK(MPIX_Start_recv(plans));
    OK(MPI_Startall(2, plans));
    FAILS(MPIX_Start_recv(plans + 1), MPI_ERR_REQUEST);
    OK(MPIX_Wait_recv(plans + 1, MPI_STATUS_IGNORE));
    EQUAL(sum, size);
    FAILS(MPI_Start(plans + 1), MPI_ERR_REQUEST);
    FAILS(MPI_Request_free(plans + 1), MPI_ERR_REQUEST);
    OK(MPI_Waitall(2, plans, MPI_STATUSES_IGNORE));
    for (int i = 0; i < 2; i++) OK(MPI_Request_free(plans + i));

    OK(MPI_Recv_init(&value, 1, MPI_INT, 0, 0, WORLD, &message));
    FAILS_WITH(MPIX_Start_recv(&message), MPI_ERR_REQUEST, "persistent collective");
    OK(MPI_Request_free(&message));
}

/* A loop that opens each run early has one opened too many when it ends. */
static void freeing_withdraws_the_permission(int *memory) {
    MPI_Request plan;
    OK(MPI_Bcast_init(memory, LONG, MPI_INT, 0, WORLD, MPI_INFO_NULL, &plan));
    OK(MPIX_Start_recv(&plan));
    OK(MPI_Request_free(&plan));
    memory[0] = rank;
    OK(MPI_Barrier(WORLD));
    EQUAL(memory[0], rank);
}

int main(void) {
    start();
    input_is_read_at_each_start();
    plans_start_in_any_order();
    an_idle_plan_is_complete();
    the_wrong_phase_changes_nothing();
    size_t bytes = (1 + PLANS * size) * LONG * sizeof(int);
    int *memories[2] = {malloc(bytes)};
    OK(MPI_Alloc_mem(bytes, MPI_INFO_NULL, memories + 1));
    for (int i = 0; i < 3; i++) {
        int *memory = memories[i == 2 ? rank % 2 : i];
        styles_mix(memory), freeing_withdraws_the_permission(memory);
    }
    free(memories[0]);
    OK(MPI_Free_mem(memories[1]));
    return finish();
}

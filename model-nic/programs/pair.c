#include "pair.h"
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { ACCESS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC };

int me, rail_count;
struct rail rails[MAX_RAILS];
char *memory;
static struct { _Alignas(128) atomic_long turn; uint64_t values[2]; } *sides;

void pair_fail(const char *file, int line, const char *condition) {
    fprintf(stderr, "%s:%d: process %d: not true: %s\n", file, line, me, condition);
    if (me) kill(getppid(), SIGTERM);
    exit(1);
}

double nanoseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

uint64_t pair_swap(uint64_t value) {
    static long turn;
    sides[me].values[++turn % 2] = value;
    atomic_store_explicit(&sides[me].turn, turn, memory_order_release);
    while (atomic_load_explicit(&sides[!me].turn, memory_order_acquire) < turn) {}
    return sides[!me].values[turn % 2];
}

static void take_a_core(void) {
    cpu_set_t allowed, mine;
    REQUIRE(!sched_getaffinity(0, sizeof allowed, &allowed) && CPU_COUNT(&allowed) >= 2);
    CPU_ZERO(&mine);
    for (int cpu = 0, seen = 0; !CPU_COUNT(&mine); cpu++)
        if (CPU_ISSET(cpu, &allowed) && seen++ == me) CPU_SET(cpu, &mine);
    REQUIRE(!sched_setaffinity(0, sizeof mine, &mine));
}

void pair_connect(struct rail *rail) {
    if (rail->qp) REQUIRE(!ibv_destroy_qp(rail->qp));
    struct ibv_qp_init_attr_ex wanted = {
        .send_cq = rail->cq, .recv_cq = rail->cq, .srq = rail->srq, .qp_type = IBV_QPT_RC,
        .cap = {.max_send_wr = DEPTH, .max_send_sge = 4, .max_inline_data = 64},
        .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS, .pd = rail->pd,
        .send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD,
    };
    REQUIRE(rail->qp = ibv_create_qp_ex(rail->context, &wanted));
    struct ibv_qp_attr to = {
        .qp_state = IBV_QPS_INIT, .port_num = 1, .qp_access_flags = ACCESS, .path_mtu = IBV_MTU_4096,
        .ah_attr = {.dlid = rail->peer_lid, .port_num = 1}, .dest_qp_num = pair_swap(rail->qp->qp_num),
        .max_rd_atomic = 16, .max_dest_rd_atomic = 16, .min_rnr_timer = 12, .timeout = 10, .retry_cnt = 6, .rnr_retry = 7,
    };
    REQUIRE(!ibv_modify_qp(rail->qp, &to, IBV_QP_STATE | IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS));
    to.qp_state = IBV_QPS_RTR;
    REQUIRE(!ibv_modify_qp(rail->qp, &to, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                                              IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER));
    to.qp_state = IBV_QPS_RTS;
    REQUIRE(!ibv_modify_qp(rail->qp, &to, IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT |
                                              IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY));
    pair_swap(0);
}

static void open_rail(struct rail *rail, struct ibv_device *device) {
    struct ibv_port_attr port;
    struct ibv_srq_init_attr receives = {.attr = {.max_wr = DEPTH, .max_sge = 1}};
    REQUIRE(rail->context = ibv_open_device(device));
    REQUIRE(!ibv_query_port(rail->context, 1, &port));
    REQUIRE(rail->pd = ibv_alloc_pd(rail->context));
    REQUIRE(rail->mr = ibv_reg_mr(rail->pd, memory, MEMORY, ACCESS));
    REQUIRE(rail->channel = ibv_create_comp_channel(rail->context));
    REQUIRE(rail->cq = ibv_create_cq(rail->context, 2 * DEPTH, NULL, rail->channel, 0));
    REQUIRE(rail->srq = ibv_create_srq(rail->pd, &receives));
    rail->peer_lid = pair_swap(port.lid), rail->peer_key = pair_swap(rail->mr->rkey);
    pair_connect(rail);
}

void pair_start(void) {
    sides = mmap(NULL, 2 * sizeof *sides, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    memory = mmap(NULL, MEMORY, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(sides != MAP_FAILED && memory != MAP_FAILED);
    pid_t child = fork();
    REQUIRE(child >= 0);
    if ((me = !child)) prctl(PR_SET_PDEATHSIG, SIGKILL);
    take_a_core();
    struct ibv_device **devices = ibv_get_device_list(&rail_count);
    REQUIRE(devices && rail_count >= 1 && rail_count <= MAX_RAILS);
    for (int i = 0; i < rail_count; i++) open_rail(&rails[i], devices[i]);
    ibv_free_device_list(devices);
}

int pair_end(void) {
    int status = 0;
    if (!me) wait(&status);
    return status != 0;
}

struct ibv_sge piece(const struct rail *rail, long offset, long length) {
    return (struct ibv_sge){(uintptr_t)memory + offset, length, rail->mr->lkey};
}

/* An atomic adds one, or swaps a one for a zero. */
static void fill(struct ibv_send_wr *wr, const struct rail *rail, enum ibv_wr_opcode opcode, long remote, int flags) {
    uint64_t address = (uintptr_t)memory + remote;
    wr->opcode = opcode, wr->send_flags = flags;
    if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || opcode == IBV_WR_ATOMIC_CMP_AND_SWP)
        wr->wr.atomic.remote_addr = address, wr->wr.atomic.rkey = rail->peer_key, wr->wr.atomic.compare_add = 1;
    else
        wr->wr.rdma.remote_addr = address, wr->wr.rdma.rkey = rail->peer_key;
}

struct ibv_send_wr request(const struct rail *rail, enum ibv_wr_opcode opcode, struct ibv_sge *list, long remote,
                           int flags) {
    struct ibv_send_wr wr = {.sg_list = list, .num_sge = 1};
    fill(&wr, rail, opcode, remote, flags);
    return wr;
}

/* It keeps one work request, because clearing one takes long enough to show in a floor. */
void post(struct rail *rail, enum ibv_wr_opcode opcode, long local, long remote, long length, int flags) {
    static struct ibv_sge list;
    static struct ibv_send_wr wr = {.sg_list = &list, .num_sge = 1}, *bad;
    list = piece(rail, local, length);
    fill(&wr, rail, opcode, remote, flags);
    REQUIRE(!ibv_post_send(rail->qp, &wr, &bad));
}

void post_receive(struct rail *rail, long offset, long length) {
    struct ibv_sge list = piece(rail, offset, length);
    struct ibv_recv_wr wr = {.wr_id = offset, .sg_list = &list, .num_sge = 1}, *bad;
    REQUIRE(!ibv_post_srq_recv(rail->srq, &wr, &bad));
}

struct ibv_wc next_completion(struct rail *rail) {
    struct ibv_wc wc;
    while (!ibv_poll_cq(rail->cq, 1, &wc)) {}
    return wc;
}

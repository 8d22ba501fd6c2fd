/* Checks that the model behaves as verbs do. Process 0 requests. Process 1 waits in pair_swap,
 * where it makes no verbs call, so the fallback thread is what serves it. */
#include "pair.h"
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct rail *const rail = rails;

static void expect(enum ibv_wc_status status) { REQUIRE(next_completion(rail).status == status); }
static void submit(struct ibv_qp *qp, struct ibv_send_wr *wr) { REQUIRE(!ibv_post_send(qp, wr, &wr)); }
static bool has_event(int ms) { return poll(&(struct pollfd){rail->channel->fd, POLLIN, 0}, 1, ms) == 1; }

static void expect_nothing(void) {
    struct ibv_wc wc;
    for (double end = nanoseconds() + 2e7; nanoseconds() < end;) REQUIRE(!ibv_poll_cq(rail->cq, 1, &wc));
}

static void gathers_and_scatters_more_than_a_ring(void) {
    if (me) return;
    for (long i = 0; i < 4 * M; i++) memory[i] = i % 251;
    struct ibv_sge out[] = {piece(rail, 3 * M, 5), piece(rail, 0, 0), piece(rail, 7, 2 * M)};
    struct ibv_sge in[] = {piece(rail, 8 * M, 4099), piece(rail, 8 * M + 4099, 2 * M + 5 - 4099)};
    struct ibv_send_wr write = request(rail, IBV_WR_RDMA_WRITE, out, 1, 0);
    struct ibv_send_wr read = request(rail, IBV_WR_RDMA_READ, in, 1, SIGNALED);
    write.num_sge = 3, read.num_sge = 2, write.next = &read;
    submit(rail->qp, &write), expect(IBV_WC_SUCCESS), expect_nothing();
    REQUIRE(!memcmp(memory + 8 * M, memory + 3 * M, 5) && !memcmp(memory + 8 * M + 5, memory + 7, 2 * M));
}

static void a_fence_waits_for_atomics(void) {
    uint64_t *words = (uint64_t *)memory;
    if (me) words[0] = 1;
    pair_swap(0);
    if (!me) {
        post(rail, IBV_WR_ATOMIC_CMP_AND_SWP, 0, 0, 8, 0);
        for (int i = 0; i < 40; i++) post(rail, IBV_WR_ATOMIC_FETCH_AND_ADD, 8, 0, 8, 0);
        post(rail, IBV_WR_RDMA_WRITE, 0, 8, 16, SIGNALED | IBV_SEND_FENCE), expect(IBV_WC_SUCCESS);
    }
    pair_swap(0);
    if (me) REQUIRE(words[0] == 40 && words[1] == 1 && words[2] == 39);
}

static void a_message_waits_for_its_receive(void) {
    if (!me) {
        struct ibv_sge list = piece(rail, 0, 9000);
        struct ibv_send_wr write = request(rail, IBV_WR_RDMA_WRITE_WITH_IMM, &list, M, SIGNALED);
        write.imm_data = 77;
        post(rail, IBV_WR_SEND, 0, 0, 10000, SIGNALED), submit(rail->qp, &write), expect_nothing();
    }
    pair_swap(0);
    if (!me) { expect(IBV_WC_SUCCESS), expect(IBV_WC_SUCCESS); return; }
    post_receive(rail, 0, 10000), post_receive(rail, 0, 0);
    struct ibv_wc first = next_completion(rail), second = next_completion(rail);
    REQUIRE(first.opcode == IBV_WC_RECV && first.byte_len == 10000 && !memcmp(memory, memory + M, 9000));
    REQUIRE(second.opcode == IBV_WC_RECV_RDMA_WITH_IMM && second.imm_data == 77 && second.byte_len == 9000);
}

static void only_a_solicited_message_wakes(void) {
    if (me) post_receive(rail, 0, 8), post_receive(rail, 0, 8), REQUIRE(!ibv_req_notify_cq(rail->cq, 1));
    pair_swap(0);
    if (me) REQUIRE(!has_event(50));
    else post(rail, IBV_WR_SEND, 0, 0, 8, SIGNALED), expect(IBV_WC_SUCCESS);
    pair_swap(0);
    if (!me) { post(rail, IBV_WR_SEND, 0, 0, 8, IBV_SEND_SOLICITED); return; }
    struct ibv_cq *cq;
    REQUIRE(has_event(5000) && !ibv_get_cq_event(rail->channel, &cq, &(void *){0}) && cq == rail->cq);
    ibv_ack_cq_events(cq, 1), expect(IBV_WC_SUCCESS), expect(IBV_WC_SUCCESS);
}

static void a_datagram_needs_the_key(void) {
    struct ibv_qp_init_attr wanted = {.send_cq = rail->cq, .recv_cq = rail->cq, .qp_type = IBV_QPT_UD,
                                      .cap = {2, 2, 1, 1, 0}};
    struct ibv_qp *qp = ibv_create_qp(rail->pd, &wanted);
    struct ibv_qp_attr to = {.port_num = 1, .qkey = 5};
    const int masks[] = {0, IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_QKEY, 0, IBV_QP_SQ_PSN};
    while (to.qp_state++ < IBV_QPS_RTS) REQUIRE(!ibv_modify_qp(qp, &to, IBV_QP_STATE | masks[to.qp_state]));
    struct ibv_sge list = piece(rail, 0, 100);
    REQUIRE(!ibv_post_recv(qp, &(struct ibv_recv_wr){.sg_list = &list, .num_sge = 1}, &(struct ibv_recv_wr *){0}));
    struct ibv_send_wr wr = {.sg_list = &list, .num_sge = 1, .opcode = IBV_WR_SEND};
    wr.wr.ud.ah = ibv_create_ah(rail->pd, &(struct ibv_ah_attr){.dlid = rail->peer_lid, .port_num = 1});
    wr.wr.ud.remote_qpn = pair_swap(qp->qp_num);
    for (int key = 4; key <= 5 && !me; key++) wr.wr.ud.remote_qkey = list.length = key, submit(qp, &wr);
    if (me) REQUIRE(next_completion(rail).byte_len == 40 + 5);
    pair_swap(0);
    REQUIRE(!ibv_destroy_qp(qp) && !ibv_destroy_ah(wr.wr.ud.ah));
}

static void a_built_batch_is_posted_whole_or_not_at_all(void) {
    uint64_t *words = (uint64_t *)memory, there = (uintptr_t)memory;
    words[0] = words[1] = words[2] = 0;
    pair_swap(0);
    if (me) return;
    struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(rail->qp);
    enum { ABORTED, REFUSED, POSTED };
    for (uint64_t fate = ABORTED; fate <= POSTED; fate++) {
        uint64_t value = 7;
        ibv_wr_start(qp);
        qp->wr_flags = 0;
        ibv_wr_rdma_write(qp, rail->peer_key, there + 8), ibv_wr_set_inline_data(qp, &value, sizeof value);
        value = 0;
        ibv_wr_atomic_fetch_add(qp, rail->peer_key, there, 5), ibv_wr_set_sge(qp, rail->mr->lkey, there + 16, 8);
        if (fate == REFUSED) ibv_wr_send(qp), ibv_wr_set_sge_list(qp, 0, NULL); /* it was not declared */
        qp->wr_id = fate, qp->wr_flags = SIGNALED | IBV_SEND_FENCE;
        ibv_wr_rdma_read(qp, rail->peer_key, there), ibv_wr_set_sge(qp, rail->mr->lkey, there, 16);
        if (fate == ABORTED) ibv_wr_abort(qp);
        else REQUIRE(ibv_wr_complete(qp) == (fate == REFUSED ? EINVAL : 0));
    }
    REQUIRE(next_completion(rail).wr_id == POSTED && words[0] == 5 && words[1] == 7 && words[2] == 0);
}

/* Writes of every length and alignment land whole, and a reader that goes down through one never
 * finds a byte older than the one above it, if the device says so. */
static void a_write_lands_in_the_order_that_is_promised(void) {
    const char *setting = getenv("MODEL_NIC_IN_ORDER");
    bool in_order = ibv_query_qp_data_in_order(rail->qp, IBV_WR_RDMA_WRITE, 0);
    REQUIRE(in_order == (!setting || !*setting || atoi(setting)));
    const volatile unsigned char *landed = (unsigned char *)memory + M;
    memset(memory + M, 0, M);
    for (long round = 1, start = 0, length; round < 200; round++, start += length + 1) {
        length = round % 2 ? round : round * 47;
        pair_swap(0);
        if (!me) {
            memset(memory, round, length);
            post(rail, IBV_WR_RDMA_WRITE, 0, M + start, length, SIGNALED), expect(IBV_WC_SUCCESS);
        }
        if (!in_order) pair_swap(0);
        if (!me) continue;
        while (!landed[start + length - 1]) {}
        for (long at = start + length; at-- > start;) REQUIRE(landed[at] == round);
        REQUIRE(!landed[start + length] && (!start || !landed[start - 1]));
    }
}

static void expect_failure(struct ibv_send_wr wr, enum ibv_wc_status status) {
    if (!me) {
        post(rail, IBV_WR_RDMA_WRITE, 0, 0, 8, SIGNALED), submit(rail->qp, &wr), post(rail, IBV_WR_RDMA_WRITE, 0, 0, 8, 0);
        expect(IBV_WC_SUCCESS), expect(status), expect(IBV_WC_WR_FLUSH_ERR);
    }
    pair_swap(0);
    pair_connect(rail);
}

static void keys_and_bounds_hold(void) {
    struct ibv_sge list = piece(rail, 0, 8), outside = piece(rail, MEMORY - 7, 8);
    expect_failure(request(rail, IBV_WR_RDMA_WRITE, &list, MEMORY - 7, 0), IBV_WC_REM_ACCESS_ERR);
    expect_failure(request(rail, IBV_WR_RDMA_READ, &list, -1, 0), IBV_WC_REM_ACCESS_ERR);
    expect_failure(request(rail, IBV_WR_RDMA_WRITE, &outside, 0, 0), IBV_WC_LOC_PROT_ERR);
    expect_failure(request(rail, IBV_WR_RDMA_READ, &outside, 0, 0), IBV_WC_LOC_PROT_ERR);
    expect_failure(request(rail, IBV_WR_ATOMIC_FETCH_AND_ADD, &list, 4, 0), IBV_WC_REM_INV_REQ_ERR);

    struct ibv_mr *readable = ibv_reg_mr(rail->pd, memory, 8, IBV_ACCESS_REMOTE_READ);
    struct ibv_send_wr write = request(rail, IBV_WR_RDMA_WRITE, &list, 0, 0);
    struct ibv_send_wr read = request(rail, IBV_WR_RDMA_READ, &list, 0, 0);
    write.wr.rdma.rkey = read.wr.rdma.rkey = pair_swap(readable->rkey);
    expect_failure(write, IBV_WC_REM_ACCESS_ERR);
    REQUIRE(!ibv_dereg_mr(readable));
    pair_swap(0);
    expect_failure(read, IBV_WC_REM_ACCESS_ERR);
    REQUIRE(!ibv_reg_mr(rail->pd, NULL, 8, 0) && errno == EFAULT);

    if (me) post_receive(rail, 0, 7);
    expect_failure(request(rail, IBV_WR_SEND, &list, 0, 0), IBV_WC_REM_INV_REQ_ERR);
    if (me) expect(IBV_WC_LOC_LEN_ERR);
}

static void a_dead_peer_times_out(void) {
    if (me) _exit(0);
    REQUIRE(!pair_end());
    post(rail, IBV_WR_RDMA_WRITE, 0, 0, 8, SIGNALED), expect(IBV_WC_RETRY_EXC_ERR);
}

int main(void) {
    pair_start();
#define CHECK(name) pair_swap(0), name(), me || puts("ok " #name)
    CHECK(gathers_and_scatters_more_than_a_ring);
    CHECK(a_fence_waits_for_atomics);
    CHECK(a_message_waits_for_its_receive);
    CHECK(only_a_solicited_message_wakes);
    CHECK(a_datagram_needs_the_key);
    CHECK(a_built_batch_is_posted_whole_or_not_at_all);
    CHECK(a_write_lands_in_the_order_that_is_promised);
    CHECK(keys_and_bounds_hold);
    CHECK(a_dead_peer_times_out);
}

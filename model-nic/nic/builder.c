/* ibv_create_qp_ex, and the ibv_wr_* calls that build work requests in place of ibv_post_send.
 *
 * The lock is held from ibv_wr_start to ibv_wr_complete or ibv_wr_abort, as a provider holds its
 * send queue's. So one batch is open in a process at a time, and nothing of it leaves early. */
#include "nic.h"

enum {
    OPERATIONS = IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM | IBV_QP_EX_WITH_SEND |
                 IBV_QP_EX_WITH_SEND_WITH_IMM | IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |
                 IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD,
    DATAGRAM_OPERATIONS = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM,
};

static struct {
    uint64_t rung;  /* when its doorbell has been paid for */
    unsigned tail;  /* of the send queue, before it */
    int cause;      /* of its first failure */
    bool is_open;   /* `wr` has been begun, and may still get its data */
    struct ibv_send_wr wr;
    struct ibv_sge list[MAX_SGE];
    char inlined[MAX_INLINE + LINE];
} batch;

static void fail(int cause) { if (!batch.cause) batch.cause = cause; }

static void close_request(struct qp *qp) {
    if (batch.is_open && !batch.cause) batch.cause = requester_enqueue(qp, &batch.wr, batch.rung);
    batch.is_open = false;
}

static struct ibv_send_wr *begin(struct ibv_qp_ex *extended, enum ibv_wr_opcode opcode, uint64_t declared_as) {
    struct qp *qp = (struct qp *)extended;
    close_request(qp);
    if (!(qp->operations & declared_as)) fail(EINVAL);
    batch.is_open = true;
    batch.wr.wr_id = extended->wr_id, batch.wr.opcode = opcode, batch.wr.sg_list = batch.list, batch.wr.num_sge = 0;
    batch.wr.send_flags = extended->wr_flags & ~IBV_SEND_INLINE; /* the setter of the data decides */
    return &batch.wr;
}

static void aim(struct ibv_send_wr *wr, uint32_t key, uint64_t address) {
    wr->wr.rdma.rkey = key, wr->wr.rdma.remote_addr = address;
}

static void aim_atomic(struct ibv_send_wr *wr, uint32_t key, uint64_t address, uint64_t compare_add, uint64_t swap) {
    wr->wr.atomic.rkey = key, wr->wr.atomic.remote_addr = address;
    wr->wr.atomic.compare_add = compare_add, wr->wr.atomic.swap = swap;
}

static void send_message(struct ibv_qp_ex *qp) { begin(qp, IBV_WR_SEND, IBV_QP_EX_WITH_SEND); }

static void send_immediate(struct ibv_qp_ex *qp, __be32 immediate) {
    begin(qp, IBV_WR_SEND_WITH_IMM, IBV_QP_EX_WITH_SEND_WITH_IMM)->imm_data = immediate;
}

static void rdma_write(struct ibv_qp_ex *qp, uint32_t key, uint64_t address) {
    aim(begin(qp, IBV_WR_RDMA_WRITE, IBV_QP_EX_WITH_RDMA_WRITE), key, address);
}

static void rdma_write_immediate(struct ibv_qp_ex *qp, uint32_t key, uint64_t address, __be32 immediate) {
    aim(begin(qp, IBV_WR_RDMA_WRITE_WITH_IMM, IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM), key, address);
    batch.wr.imm_data = immediate;
}

static void rdma_read(struct ibv_qp_ex *qp, uint32_t key, uint64_t address) {
    aim(begin(qp, IBV_WR_RDMA_READ, IBV_QP_EX_WITH_RDMA_READ), key, address);
}

static void fetch_add(struct ibv_qp_ex *qp, uint32_t key, uint64_t address, uint64_t amount) {
    aim_atomic(begin(qp, IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD), key, address, amount, 0);
}

static void compare_swap(struct ibv_qp_ex *qp, uint32_t key, uint64_t address, uint64_t expected, uint64_t new) {
    aim_atomic(begin(qp, IBV_WR_ATOMIC_CMP_AND_SWP, IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP), key, address, expected, new);
}

static void set_destination(struct ibv_qp_ex *qp, struct ibv_ah *ah, uint32_t number, uint32_t key) {
    (void)qp;
    batch.wr.wr.ud.ah = ah, batch.wr.wr.ud.remote_qpn = number, batch.wr.wr.ud.remote_qkey = key;
}

static void set_pieces(struct ibv_qp_ex *qp, size_t count, const struct ibv_sge *list) {
    if (count > ((struct qp *)qp)->requests.max_sge) { fail(ENOMEM); return; }
    for (size_t i = 0; i < count; i++) batch.list[i] = list[i];
    batch.wr.num_sge = count;
}

static void set_piece(struct ibv_qp_ex *qp, uint32_t key, uint64_t address, uint32_t length) {
    set_pieces(qp, 1, &(struct ibv_sge){address, length, key});
}

/* The caller may reuse its buffers as soon as this returns. */
static void set_inline_list(struct ibv_qp_ex *qp, size_t count, const struct ibv_data_buf *list) {
    size_t total = 0, room = ((struct qp *)qp)->attr.cap.max_inline_data;
    for (size_t i = 0; i < count; total += list[i++].length) {
        if (list[i].length > room - total) { fail(ENOMEM); return; }
        memcpy(batch.inlined + total, list[i].addr, list[i].length);
    }
    batch.list[0] = (struct ibv_sge){(uintptr_t)batch.inlined, total, 0};
    batch.wr.num_sge = 1, batch.wr.send_flags |= IBV_SEND_INLINE;
}

static void set_inline(struct ibv_qp_ex *qp, void *bytes, size_t length) {
    set_inline_list(qp, 1, &(struct ibv_data_buf){bytes, length});
}

static void start(struct ibv_qp_ex *qp) {
    uint64_t rung = requester_open();
    batch.rung = rung, batch.tail = ((struct qp *)qp)->requests.tail, batch.cause = 0, batch.is_open = false;
}

static void discard(struct ibv_qp_ex *qp) {
    ((struct qp *)qp)->requests.tail = batch.tail;
    unlock();
}

/* A batch is posted whole or not at all. One that took long to build leaves when it is finished. */
static int finish(struct ibv_qp_ex *extended) {
    struct qp *qp = (struct qp *)extended;
    close_request(qp);
    int cause = batch.cause;
    if (cause) return discard(extended), cause;
    uint64_t rung = later(batch.rung, now());
    for (unsigned at = batch.tail; at != qp->requests.tail; at++) ((struct request *)entry(&qp->requests, at))->posted = rung;
    requester_ring(qp, rung);
    return 0;
}

struct ibv_qp *create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *wanted) {
    (void)context;
    bool builds = wanted->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
    uint64_t operations = builds ? wanted->send_ops_flags : 0;
    if (!(wanted->comp_mask & IBV_QP_INIT_ATTR_PD)) return failure(EINVAL);
    if (wanted->comp_mask & ~(IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) ||
        operations & ~(wanted->qp_type == IBV_QPT_UD ? DATAGRAM_OPERATIONS : OPERATIONS))
        return failure(EOPNOTSUPP);
    /* The extended attributes begin with the plain ones. */
    struct qp *qp = (struct qp *)ibv_create_qp(wanted->pd, (struct ibv_qp_init_attr *)wanted);
    if (!qp || !builds) return (struct ibv_qp *)qp;
    qp->operations = operations;
    qp->extended = (struct ibv_qp_ex){
        .qp_base = qp->verbs, .wr_start = start, .wr_complete = finish, .wr_abort = discard,
        .wr_send = send_message, .wr_send_imm = send_immediate, .wr_rdma_read = rdma_read,
        .wr_rdma_write = rdma_write, .wr_rdma_write_imm = rdma_write_immediate,
        .wr_atomic_fetch_add = fetch_add, .wr_atomic_cmp_swp = compare_swap, .wr_set_ud_addr = set_destination,
        .wr_set_sge = set_piece, .wr_set_sge_list = set_pieces,
        .wr_set_inline_data = set_inline, .wr_set_inline_data_list = set_inline_list,
    };
    return &qp->verbs;
}

struct ibv_qp_ex *ibv_qp_to_qp_ex(struct ibv_qp *verbs) {
    struct ibv_qp_ex *extended = &((struct qp *)verbs)->extended;
    return extended->wr_start ? extended : NULL;
}

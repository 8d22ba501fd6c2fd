/* The send queue: takes work requests, cuts them into packets, and completes them. */
#include "nic.h"

static bool fetches(const struct request *request) {
    return request->is.kind == READ || request->is.kind == FETCH_ADD || request->is.kind == COMPARE_SWAP;
}

/* Frees the oldest request. */
static void retire(struct qp *qp, enum ibv_wc_status status, uint64_t due) {
    static const enum ibv_wc_opcode opcodes[] = {
        [SEND] = IBV_WC_SEND, [WRITE] = IBV_WC_RDMA_WRITE, [READ] = IBV_WC_RDMA_READ,
        [FETCH_ADD] = IBV_WC_FETCH_ADD, [COMPARE_SWAP] = IBV_WC_COMP_SWAP, [DATAGRAM] = IBV_WC_SEND,
    };
    const struct request *request = entry(&qp->requests, qp->requests.head++);
    if (!request->signalled && !status) return;
    struct ibv_wc wc = {.wr_id = request->id, .status = status, .opcode = opcodes[request->is.kind],
                        .byte_len = request->is.total, .qp_num = qp->verbs.qp_num};
    complete(qp->verbs.send_cq, &wc, due, false);
}

void requester_flush(struct qp *qp) {
    while (qp->requests.head != qp->requests.tail) retire(qp, IBV_WC_WR_FLUSH_ERR, 0);
    qp->unsent = qp->requests.tail, qp->fetches = 0, qp->stalled = false;
}

/* Fills in the next packet of a request. */
static struct header cut(struct qp *qp, struct request *request, struct outbox *route, char *payload) {
    struct header is = request->is;
    uint64_t ready = later(request->posted, qp->ready_at);
    if (fetches(request)) {
        is.length = is.kind == READ ? 0 : sizeof request->operands;
        memcpy(payload, request->operands, is.length);
        is.flags |= LAST;
    } else {
        is.length = least(MTU, is.total - is.offset);
        if (request->inlined) memcpy(payload, request->list, is.length);
        else if (!gather(qp->verbs.pd, request->list, is.offset, payload, is.length)) is.kind = FAULT, is.length = 0;
        if (!request->inlined && is.total) ready += model.fetch;
        if ((request->is.offset += is.length) == is.total) is.flags |= LAST;
    }
    is.due = fabric_carry(route, qp->device, ready, is.length);
    return is;
}

/* These two return whether the next request may follow. */
static bool transmit_datagram(struct qp *qp, struct request *request) {
    struct outbox *route = fabric_route(qp->device, request->lid);
    if (route && !PEEK(route->peer->gone)) {
        struct packet *packet = outbox_slot(route);
        if (!packet) return qp->stalled = true, false;
        struct header is = cut(qp, request, route, packet->payload);
        if (is.kind == FAULT) return retire(qp, IBV_WC_LOC_PROT_ERR, 0), fail_qp(qp), false;
        outbox_publish(route, packet, is);
    }
    retire(qp, IBV_WC_SUCCESS, request->posted + model.latency);
    return true;
}

static bool transmit_reliably(struct qp *qp, struct request *request) {
    bool throttled = fetches(request) && qp->fetches >= later(qp->attr.max_rd_atomic, 1);
    if (throttled || (request->fenced && qp->fetches)) return request->held_back = true, false;
    if (request->held_back || request->fenced) qp->ready_at = qp->fetched_at;
    for (struct header is = {0}; !(is.flags & LAST);) {
        struct packet *packet = outbox_slot(qp->route);
        if (!packet) return qp->stalled = true, false;
        is = cut(qp, request, qp->route, packet->payload);
        outbox_publish(qp->route, packet, is);
        if (is.kind == FAULT) return qp->faulted = true, false;
    }
    qp->fetches += fetches(request);
    return true;
}

void requester_transmit(struct qp *qp) {
    qp->stalled = false;
    while (qp->unsent != qp->requests.tail && !qp->faulted) {
        struct request *request = entry(&qp->requests, qp->unsent);
        if (!(request->is.kind == DATAGRAM ? transmit_datagram : transmit_reliably)(qp, request)) break;
        qp->unsent++;
    }
    if (qp->stalled) POKE(fabric.self->stalled, true);
}

/* A response is taken as soon as it is seen. Only its completion waits for its time. */
void requester_take(const struct packet *response) {
    const struct header *is = &response->is;
    struct qp *qp = find_qp(is->to);
    if (!qp || is->sequence - qp->requests.head >= qp->requests.tail - qp->requests.head) return;
    if (is->kind == REFUSAL) { qp->refused = true; return; }
    uint64_t due = qp->acked_at = later(qp->acked_at, is->due);
    while (qp->requests.head != is->sequence) retire(qp, IBV_WC_SUCCESS, due);

    const struct request *request = entry(&qp->requests, is->sequence);
    enum ibv_wc_status status = is->status;
    if (!scatter(qp->verbs.pd, request->list, is->offset, response->payload, is->length)) status = IBV_WC_LOC_PROT_ERR;
    if (!status && !(is->flags & LAST)) return;
    retire(qp, status, due);
    if (status) {
        fail_qp(qp);
    } else if (fetches(request)) {
        qp->fetches--, qp->fetched_at = due;
        requester_transmit(qp);
    }
}

void requester_check_timeout(struct qp *qp, uint64_t time) {
    if (!qp->route || qp->requests.head == qp->requests.tail || !qp->attr.timeout) return;
    if (!qp->refused && !PEEK(qp->route->peer->gone)) return;
    if (!qp->deadline) qp->deadline = time + ticks(4096.0 * (1ull << qp->attr.timeout % 32) * (qp->attr.retry_cnt + 1));
    if (time >= qp->deadline) retire(qp, IBV_WC_RETRY_EXC_ERR, 0), fail_qp(qp);
}

/* Translates what depends on the opcode, or returns false. */
static bool address(struct request *request, const struct qp *qp, const struct ibv_send_wr *wr) {
    struct header *is = &request->is;
    if (wr->opcode == IBV_WR_SEND_WITH_IMM || wr->opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
        is->flags |= IMMEDIATE, is->immediate = wr->imm_data;
    bool send = wr->opcode == IBV_WR_SEND || wr->opcode == IBV_WR_SEND_WITH_IMM;
    if (qp->verbs.qp_type == IBV_QPT_UD) {
        if (!send || is->total > MTU) return false;
        is->kind = DATAGRAM, is->to = wr->wr.ud.remote_qpn, is->key = wr->wr.ud.remote_qkey;
        request->lid = ((struct ah *)wr->wr.ud.ah)->lid;
        return counts.datagrams++, true;
    }
    switch (wr->opcode) {
    case IBV_WR_RDMA_WRITE:
    case IBV_WR_RDMA_WRITE_WITH_IMM:
        is->kind = WRITE, is->address = wr->wr.rdma.remote_addr, is->key = wr->wr.rdma.rkey;
        return counts.writes++, true;
    case IBV_WR_RDMA_READ:
        is->kind = READ, is->address = wr->wr.rdma.remote_addr, is->key = wr->wr.rdma.rkey;
        return counts.reads++, !request->inlined;
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
    case IBV_WR_ATOMIC_CMP_AND_SWP:
        is->kind = wr->opcode == IBV_WR_ATOMIC_CMP_AND_SWP ? COMPARE_SWAP : FETCH_ADD;
        is->address = wr->wr.atomic.remote_addr, is->key = wr->wr.atomic.rkey;
        request->operands[0] = wr->wr.atomic.compare_add, request->operands[1] = wr->wr.atomic.swap;
        return counts.atomics++, !request->inlined && is->total == sizeof(uint64_t);
    default:
        is->kind = SEND;
        return counts.sends += send, send;
    }
}

int requester_enqueue(struct qp *qp, const struct ibv_send_wr *wr, uint64_t posted) {
    struct queue *queue = &qp->requests;
    if (qp->attr.qp_state != IBV_QPS_RTS && qp->attr.qp_state != IBV_QPS_ERR) return EINVAL;
    if (queue->tail - queue->head == queue->depth || (unsigned)wr->num_sge > queue->max_sge) return ENOMEM;
    uint64_t total = 0;
    for (int i = 0; i < wr->num_sge; i++) total += wr->sg_list[i].length;
    bool inlined = wr->send_flags & IBV_SEND_INLINE, signalled = qp->signal_all || wr->send_flags & IBV_SEND_SIGNALED;
    if (total > (inlined ? qp->attr.cap.max_inline_data : MAX_MESSAGE)) return ENOMEM;

    struct request *request = entry(queue, queue->tail);
    *request = (struct request){
        .id = wr->wr_id, .posted = posted, .signalled = signalled, .inlined = inlined,
        .fenced = wr->send_flags & IBV_SEND_FENCE,
        .is = {.to = qp->attr.dest_qp_num, .from = qp->verbs.qp_num, .sequence = queue->tail, .total = total,
               .flags = (signalled ? WANTS_ACK : 0) | (wr->send_flags & IBV_SEND_SOLICITED ? SOLICITED : 0)},
    };
    if (!address(request, qp, wr)) return EINVAL;
    char *bytes = (char *)request->list;
    for (int i = 0; i < wr->num_sge; i++) {
        struct ibv_sge piece = wr->sg_list[i];
        if (!inlined) request->list[i] = piece;
        else if (piece.length) bytes = mempcpy(bytes, (void *)(uintptr_t)piece.addr, piece.length);
    }
    queue->tail++;
    counts.work_requests++, counts.bytes += total;
    counts.signalled += signalled, counts.inlined += inlined, counts.fenced += request->fenced;
    return 0;
}

/* Takes the lock, and returns when the doorbell will have been paid for. Its price includes the time
 * that the model takes. The fence keeps the processor from reading the clock while the caller's own
 * work is still under way. */
uint64_t requester_open(void) {
    _mm_lfence();
    uint64_t rung = now() + model.doorbell;
    lock();
    return rung;
}

/* Sends what was enqueued, frees the lock, and spins until the doorbell is paid for. */
void requester_ring(struct qp *qp, uint64_t rung) {
    counts.doorbells++, nic.served_in_a_row = 0;
    if (qp->attr.qp_state == IBV_QPS_ERR) requester_flush(qp);
    else requester_transmit(qp);
    unlock();
    spin_until(rung - model.reading);
}

int post_send(struct ibv_qp *verbs, struct ibv_send_wr *wr, struct ibv_send_wr **bad) {
    struct qp *qp = (struct qp *)verbs;
    uint64_t rung = requester_open();
    int cause = 0;
    while (wr && !(cause = requester_enqueue(qp, wr, rung))) wr = wr->next;
    if (cause) *bad = wr;
    requester_ring(qp, rung);
    return cause;
}

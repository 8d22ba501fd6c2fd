/* Executes the requests of peers.
 *
 * A write, read or atomic waits in its ring until it is due. A message goes to its buffer as soon
 * as it is seen, because nobody may look there before its completion, which does wait. Either way
 * the response is stamped as if the request had been executed exactly on time. */
#include "nic.h"

/* A request that has left its ring to wait for a receive, or for its queue pair to be connected. */
struct held {
    struct packet packet;
    struct inbox *from;
    struct held *next;
};

/* They are never freed: a client may hook free() to deregister memory, and the lock is ours. */
static struct held *spare;

static bool has_receive(const struct qp *qp) { return qp->receives->head != qp->receives->tail; }

static void take_receive(struct qp *qp) {
    const struct receive *receive = entry(qp->receives, qp->receives->head++);
    *qp->receive = *receive;
    for (int i = 0; i < receive->pieces; i++) qp->receive->list[i] = receive->list[i];
    qp->receiving = true;
}

static void fail_receive(struct qp *qp, enum ibv_wc_status status) {
    struct ibv_wc wc = {.wr_id = qp->receive->id, .status = status, .opcode = IBV_WC_RECV, .qp_num = qp->verbs.qp_num};
    qp->receiving = false;
    complete(qp->verbs.recv_cq, &wc, 0, false);
}

static void finish_receive(struct qp *qp, const struct inbox *in, const struct header *is, uint32_t length) {
    struct ibv_wc wc = {
        .wr_id = qp->receive->id, .opcode = is->kind == WRITE ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV,
        .byte_len = length, .imm_data = is->immediate, .wc_flags = is->flags & IMMEDIATE ? IBV_WC_WITH_IMM : 0,
        .qp_num = qp->verbs.qp_num, .src_qp = is->from, .slid = in->lid,
    };
    qp->receiving = false;
    complete(qp->verbs.recv_cq, &wc, is->due, is->flags & SOLICITED);
}

/* Copies a packet of a message to its receive, `skip` bytes in, or fails that receive. */
static bool deliver(struct qp *qp, const struct inbox *in, const struct packet *packet, uint32_t skip) {
    const struct header *is = &packet->is;
    const struct ibv_pd *pd = qp->verbs.srq ? qp->verbs.srq->pd : qp->verbs.pd;
    if (!qp->receiving) take_receive(qp);
    if (skip + is->total > qp->receive->room) return fail_receive(qp, IBV_WC_LOC_LEN_ERR), false;
    if (!scatter(pd, qp->receive->list, skip + is->offset, packet->payload, is->length))
        return fail_receive(qp, IBV_WC_LOC_PROT_ERR), false;
    if (is->flags & LAST) finish_receive(qp, in, is, skip + is->total);
    return true;
}

static struct header response_to(const struct header *is, enum kind kind, enum ibv_wc_status status) {
    return (struct header){.kind = kind, .flags = LAST, .status = status, .to = is->from,
                           .sequence = is->sequence, .due = is->due + model.latency};
}

static void answer(struct inbox *in, const struct header *is, enum kind kind, enum ibv_wc_status status) {
    outbox_publish(in->replies, outbox_slot(in->replies), response_to(is, kind, status));
}

static void answer_with(struct qp *qp, struct inbox *in, const struct header *is, const void *bytes,
                        uint32_t offset, uint32_t length) {
    struct packet *packet = outbox_slot(in->replies);
    struct header response = response_to(is, ACK, IBV_WC_SUCCESS);
    memcpy(packet->payload, (const char *)bytes + offset, length);
    response.offset = offset, response.length = length, response.flags = offset + length == is->total ? LAST : 0;
    response.due = fabric_carry(in->replies, qp->device, is->due + model.fetch, length);
    outbox_publish(in->replies, packet, response);
}

/* The memory of a one-sided request. An empty one needs no key. */
static char *target(const struct qp *qp, const struct header *is) {
    static char nothing;
    unsigned access = is->kind == WRITE  ? IBV_ACCESS_REMOTE_WRITE
                      : is->kind == READ ? IBV_ACCESS_REMOTE_READ
                                         : IBV_ACCESS_REMOTE_ATOMIC;
    if (!(qp->attr.qp_access_flags & access)) return NULL;
    return is->total ? locate(qp->verbs.pd, is->key, is->address, is->total, access) : &nothing;
}

/* Stores the widest aligned unit that fits, and returns its length. x86-64 shows stores in the order
 * of the program, which memcpy does not keep to. */
static inline uint32_t store_unit(char *to, const char *from, uint32_t left) {
#define TRY(type)                                                     \
    if (left >= sizeof(type) && (uintptr_t)to % sizeof(type) == 0) { \
        type unit;                                                    \
        memcpy(&unit, from, sizeof unit);                             \
        return *(volatile type *)to = unit, sizeof unit;              \
    }
    TRY(__m128i) TRY(uint64_t) TRY(uint32_t) TRY(uint16_t)
    return *(volatile char *)to = *from, 1;
}

static void place_rising(char *to, const char *from, uint32_t length) {
    uint32_t at = 0;
    while (at < length && (uintptr_t)(to + at) % sizeof(__m128i)) at += store_unit(to + at, from + at, length - at);
    for (; length - at >= LINE; at += LINE) {
#pragma GCC unroll 4
        for (uint32_t part = 0; part < LINE; part += sizeof(__m128i))
            *(volatile __m128i *)(to + at + part) = _mm_loadu_si128((const __m128i *)(from + at + part));
    }
    while (at < length) at += store_unit(to + at, from + at, length - at);
}

/* With no promise of order, a packet's last line lands first, to catch a receiver that polls it. */
static void place(char *to, const char *from, uint32_t length) {
    uint32_t into_line = (uintptr_t)(to + length - 1) % LINE + 1;
    uint32_t late = model.in_order || length <= into_line ? 0 : length - into_line;
    place_rising(to + late, from + late, length - late);
    place_rising(to, from, late);
}

/* Only writes keep an order. With the flag that asks for capabilities, 3 means that both a whole
 * message and each aligned 128 bytes do. */
int ibv_query_qp_data_in_order(struct ibv_qp *qp, enum ibv_wr_opcode opcode, uint32_t flags) {
    bool writes = opcode == IBV_WR_RDMA_WRITE || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
    if (!model.in_order || !writes || qp->qp_type != IBV_QPT_RC || flags > 1) return 0;
    return flags ? 3 : 1;
}

static uint64_t apply_atomic(uint64_t *word, const struct packet *packet) {
    uint64_t operands[2];
    memcpy(operands, packet->payload, sizeof operands);
    if (packet->is.kind == FETCH_ADD) return __sync_fetch_and_add(word, operands[0]);
    return __sync_val_compare_and_swap(word, operands[0], operands[1]);
}

static bool reject(struct qp *qp, struct inbox *in, const struct header *is, enum ibv_wc_status status) {
    answer(in, is, ACK, status);
    fail_qp(qp);
    return true;
}

/* There is room for one response. Returns false if a read needs more. */
static bool execute(struct qp *qp, struct inbox *in, const struct packet *packet) {
    const struct header *is = &packet->is;
    if (qp->attr.dest_qp_num != is->from || qp->attr.ah_attr.dlid != in->lid) return answer(in, is, REFUSAL, 0), true;
    if (is->kind == FAULT) return answer(in, is, ACK, IBV_WC_LOC_PROT_ERR), true;
    char *memory = NULL;
    if (is->kind != SEND && !(memory = target(qp, is))) return reject(qp, in, is, IBV_WC_REM_ACCESS_ERR);
    switch (is->kind) {
    case SEND:
        if (!deliver(qp, in, packet, 0)) return reject(qp, in, is, IBV_WC_REM_INV_REQ_ERR);
        break;
    case WRITE:
        place(memory + is->offset, packet->payload, is->length);
        if (is->flags & LAST && is->flags & IMMEDIATE) take_receive(qp), finish_receive(qp, in, is, is->total);
        break;
    case READ:
        do {
            if (!outbox_slot(in->replies)) return false;
            uint32_t length = least(MTU, is->total - qp->read_so_far);
            answer_with(qp, in, is, memory, qp->read_so_far, length);
            qp->read_so_far += length;
        } while (qp->read_so_far < is->total);
        return qp->read_so_far = 0, true;
    default:
        if (is->address % sizeof(uint64_t)) return reject(qp, in, is, IBV_WC_REM_INV_REQ_ERR);
        uint64_t before = apply_atomic((uint64_t *)memory, packet);
        return answer_with(qp, in, is, &before, 0, sizeof before), true;
    }
    if (is->flags & LAST && is->flags & WANTS_ACK) answer(in, is, ACK, IBV_WC_SUCCESS);
    return true;
}

static bool is_ready_for(const struct qp *qp, const struct header *is) {
    bool takes_receive = is->kind == SEND ? !qp->receiving : is->flags & IMMEDIATE && is->flags & LAST;
    return qp->attr.qp_state != IBV_QPS_INIT && (!takes_receive || has_receive(qp));
}

static void hold(struct qp *qp, struct inbox *in, const struct packet *packet) {
    struct held *held = spare;
    if (held) spare = held->next;
    else if (!(held = aligned_alloc(_Alignof(struct held), sizeof *held))) die("out of memory");
    held->packet.is = packet->is, held->from = in, held->next = NULL;
    memcpy(held->packet.payload, packet->payload, packet->is.length);
    counts.not_ready += !qp->held;
    *(qp->held ? &qp->last_held->next : &qp->held) = held;
    qp->last_held = held;
    POKE(fabric.self->stalled, true);
}

static void release_first_held(struct qp *qp) {
    struct held *held = qp->held;
    if (!held) return;
    qp->held = held->next, held->next = spare, spare = held;
}

void responder_drop_held(struct qp *qp) { while (qp->held) release_first_held(qp); }

void responder_resume(struct qp *qp, uint64_t time) {
    for (struct held *held; (held = qp->held); release_first_held(qp)) {
        held->packet.is.due = time;
        if (!is_ready_for(qp, &held->packet.is) || !outbox_slot(held->from->replies)) break;
        if (!execute(qp, held->from, &held->packet)) break;
    }
    if (qp->held) POKE(fabric.self->stalled, true);
}

void responder_flush(struct qp *qp) {
    responder_drop_held(qp);
    if (qp->receiving) fail_receive(qp, IBV_WC_WR_FLUSH_ERR);
    while (!qp->verbs.srq && has_receive(qp)) take_receive(qp), fail_receive(qp, IBV_WC_WR_FLUSH_ERR);
}

static bool take_datagram(struct qp *qp, struct inbox *in, const struct packet *packet, bool due) {
    if (!qp || qp->verbs.qp_type != IBV_QPT_UD || qp->attr.qkey != packet->is.key) return true;
    if (qp->attr.qp_state != IBV_QPS_RTR && qp->attr.qp_state != IBV_QPS_RTS) return true;
    if (!has_receive(qp)) return counts.not_ready += due, due;
    deliver(qp, in, packet, GRH_LENGTH);
    return true;
}

/* Returns whether the packet is done with. */
bool responder_take(struct inbox *in, const struct packet *packet, uint64_t time) {
    const struct header *is = &packet->is;
    struct qp *qp = find_qp(is->to);
    bool due = time >= is->due, one_sided = is->kind != SEND;
    if (is->kind == DATAGRAM) return take_datagram(qp, in, packet, due);
    if (one_sided && !due) return false;
    if (!outbox_slot(in->replies)) return PEEK(in->replies->peer->gone);
    if (!qp || qp->verbs.qp_type != IBV_QPT_RC || qp->attr.qp_state == IBV_QPS_RESET || qp->attr.qp_state == IBV_QPS_ERR)
        return answer(in, is, REFUSAL, 0), true;
    if (qp->held || !is_ready_for(qp, is)) return due && (hold(qp, in, packet), true);
    if (one_sided && is->flags & LAST && !qp->read_so_far)
        nic.served_in_a_row++, counts.served++, counts.served_late += time > is->due + model.latency / 2;
    return execute(qp, in, packet);
}

/* The verbs objects of one process. One lock guards them all; an empty poll does not take it. */
#pragma once
#include "fabric.h"
#include <errno.h>
#include <infiniband/verbs.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SGE = 30, MAX_INLINE = 1020, MAX_WR = 1 << 15, MAX_CQE = (1 << 22) - 1, MAX_FETCHES = 16 };
enum { MAX_QPS = 1 << 16, MAX_MRS = 1 << 16, MAX_MESSAGE = 1 << 30, GRH_LENGTH = 40 };
#define NEVER UINT64_MAX

struct completion {
    struct ibv_wc wc;
    uint64_t due;
    bool solicited;
};

/* Completions wait here in the order of their times, and a poll sees only those that are due. */
struct cq {
    struct ibv_cq verbs;
    _Atomic uint64_t first_due;
    struct completion *entries;
    unsigned head, tail, mask, events;
    enum { UNARMED, FOR_SOLICITED, FOR_ALL } armed;
    struct cq *next;
};

/* A queue of entries whose size is chosen when it is made. */
struct queue {
    char *entries;
    unsigned head, tail, mask, stride, depth, max_sge;
};

struct receive {
    uint64_t id, room;
    int pieces;
    struct ibv_sge list[];
};

struct request {
    uint64_t id, posted;
    struct header is; /* of its next packet */
    uint64_t operands[2];
    uint16_t lid; /* of a datagram */
    bool signalled, fenced, inlined, held_back;
    struct ibv_sge list[]; /* or the bytes, if inlined */
};

struct srq {
    struct ibv_srq verbs;
    struct queue receives;
};

struct ah {
    struct ibv_ah verbs;
    uint16_t lid;
};

struct qp {
    union {
        struct ibv_qp verbs;
        struct ibv_qp_ex extended;
    };
    uint64_t operations; /* that ibv_wr_* may build */
    struct ibv_qp_attr attr;
    unsigned device;
    bool signal_all, last_receive_event;
    struct qp *next;

    /* As requester. */
    struct queue requests;
    unsigned unsent, fetches;
    struct outbox *route;
    uint64_t acked_at, fetched_at, ready_at, deadline;
    bool stalled, faulted, refused;

    /* As responder. */
    struct queue own_receives, *receives;
    struct receive *receive; /* a copy of the one that is being filled */
    bool receiving;
    uint32_t read_so_far;
    struct held *held, *last_held;
};

struct nic {
    atomic_bool locked;
    atomic_uint polls_to_look; /* until fallback_look_around */
    uint64_t served_in_a_row;  /* one-sided requests since the last doorbell or completion */
    struct qp *qps, *by_number[MAX_QPS];
    struct cq *cqs;
};
extern struct nic nic;

static inline bool try_lock(void) { return !atomic_exchange_explicit(&nic.locked, true, memory_order_acquire); }
static inline void unlock(void) { POKE(nic.locked, false); }
/* The holder may be the fallback thread, which shares our core. */
static inline void lock(void) { while (!try_lock()) sched_yield(); }

static inline void *failure(int cause) { return errno = cause, NULL; }
static inline unsigned power_of_two(unsigned n) { return n < 2 ? 1 : 2u << (31 - __builtin_clz(n - 1)); }
static inline void *entry(const struct queue *queue, unsigned at) {
    return queue->entries + (size_t)(at & queue->mask) * queue->stride;
}
static inline struct qp *find_qp(uint32_t number) {
    struct qp *qp = nic.by_number[number % MAX_QPS];
    return qp && qp->verbs.qp_num == number ? qp : NULL;
}

/* device.c */
unsigned device_index(const struct ibv_device *device);

/* memory.c. These return null or false if a key does not allow the access. */
char *locate(const struct ibv_pd *pd, uint32_t key, uint64_t address, uint64_t length, unsigned access);
bool gather(const struct ibv_pd *pd, const struct ibv_sge *list, uint32_t offset, char *to, uint32_t length);
bool scatter(const struct ibv_pd *pd, const struct ibv_sge *list, uint32_t offset, const char *from, uint32_t length);

/* completion.c */
void complete(struct ibv_cq *cq, const struct ibv_wc *wc, uint64_t due, bool solicited);
int poll_cq(struct ibv_cq *cq, int wanted, struct ibv_wc *wc);
int req_notify_cq(struct ibv_cq *cq, int solicited_only);

/* queue_pair.c */
void fail_qp(struct qp *qp);
int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);
int post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);

/* builder.c */
struct ibv_qp *create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *wanted);

/* requester.c. A doorbell is requester_open, any requester_enqueue, and then requester_ring. */
uint64_t requester_open(void);
int requester_enqueue(struct qp *qp, const struct ibv_send_wr *wr, uint64_t posted);
void requester_ring(struct qp *qp, uint64_t rung);
int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad);
void requester_transmit(struct qp *qp);
void requester_take(const struct packet *response);
void requester_flush(struct qp *qp);
void requester_check_timeout(struct qp *qp, uint64_t time);

/* responder.c */
bool responder_take(struct inbox *in, const struct packet *request, uint64_t time);
void responder_resume(struct qp *qp, uint64_t time);
void responder_flush(struct qp *qp);
void responder_drop_held(struct qp *qp);

/* progress.c */
bool progress_is_wanted(void);
unsigned progress(void);
void progress_for_poll(void);

/* fallback.c */
int fallback_start(void);
void fallback_look_around(void);
void fallback_expect_sleep(void);

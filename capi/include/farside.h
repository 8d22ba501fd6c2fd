/* farside for programs that keep their own MPI. Link with -lfarside.
 *
 * - A call returns FARSIDE_OK or an error, which farside_last_error() explains. One that refuses
 *   its arguments has changed nothing.
 * - Counts are in values of a type. Offsets, strides and sizes are in bytes.
 * - A null, freed or wrong kind of handle is an error. The call that ends a handle sets it to null,
 *   and does nothing if it is null already. About 16 million of each kind can be live.
 * - Any thread may make any call. One thread at a time may use a plan or a request, or make a team's
 *   collective calls, and no thread may end a handle that another is using.
 */

#ifndef FARSIDE_H
#define FARSIDE_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct farside_team_ *farside_team;       /* some ranks of a job */
typedef struct farside_type_ *farside_type;       /* values, and where they lie */
typedef struct farside_plan_ *farside_plan;       /* a persistent collective */
typedef struct farside_region_ *farside_region;   /* exposed memory, as its owner sees it */
typedef struct farside_remote_ *farside_remote;   /* the same, as any rank that uses it does */
typedef struct farside_request_ *farside_request; /* one-sided operations to wait for */

/* ---- Errors ----------------------------------------------------------------------------------- */

#define FARSIDE_OK 0
#define FARSIDE_ERR_ARGUMENT 1     /* an argument makes no sense */
#define FARSIDE_ERR_PHASE 2        /* the call is not allowed now */
#define FARSIDE_ERR_RANGE 3        /* the bytes are outside the region */
#define FARSIDE_ERR_MISMATCH 4     /* two ranks, or two sides of an operation, disagree */
#define FARSIDE_ERR_KEY 5          /* the key is corrupt, or its region was revoked */
#define FARSIDE_ERR_ACCESS 6       /* the region does not allow it */
#define FARSIDE_ERR_SETTING 7      /* a FARSIDE_* variable has a bad value */
#define FARSIDE_ERR_ALLGATHER 8    /* the program's allgather failed */
#define FARSIDE_ERR_DEVICE 9       /* the network is missing, or reported a fault */
#define FARSIDE_ERR_RESOURCE 10    /* memory or the like has run out */
#define FARSIDE_ERR_PEER_LEFT 11   /* a rank has finalized, or freed its plan, too soon */
#define FARSIDE_ERR_PEER_FAILED 12 /* a rank has died or given up, which fails the job */
#define FARSIDE_ERR_ENDED 13       /* the job has been finalized */
#define FARSIDE_ERR_INTERNAL 14    /* a bug in farside */

/* The call, cause and remedy of this thread's last error. It is valid until the next. */
const char *farside_last_error(void);
/* Unless `code` is FARSIDE_OK, prints that text and exits with status 1. */
void farside_check(int code);

/* ---- Jobs and teams --------------------------------------------------------------------------- */

/* Fills `all` with the `size` bytes of each rank's `mine`, in the order of ranks, and returns 0. */
typedef int farside_allgather(const void *mine, void *all, int64_t size, void *context);

/* Forms a job, and gives the team of all its ranks. Collective. It calls `allgather` a few times
 * before it returns, on this thread. farside_mpi.h does this for an MPI_Comm.
 *
 * If one rank cannot start, because of a setting or a device, all get an error. A rank that passes a
 * bad argument returns alone, before the allgather. A process may be in several jobs, which share
 * nothing. The teams of one job share its connections, memory and keys. */
int farside_init(int rank, int size, farside_allgather *allgather, void *context,
                 farside_team *world);
/* Waits for all ranks, and ends the job. Its other handles and its memory may be freed before or
 * after, and then have no other use. A rank that exits without it fails the job. */
int farside_finalize(farside_team *world);

/* The team of these ranks of `parent`, in this order. Only they call it, and it never waits. */
int farside_team_create(farside_team parent, int size, const int ranks[], farside_team *team);
/* The same for the `size` processes that `allgather` joins, in its order. It is called once. */
int farside_team_gather(farside_team parent, int size, farside_allgather *allgather, void *context,
                        farside_team *team);
/* Either result may be null. */
int farside_team_query(farside_team team, int *rank, int *size);
/* It is local, and what was made with the team stays valid. */
int farside_team_free(farside_team *team);

/* Zeroed whole pages, which the ranks of this node reach with no staging. It is local. Each call makes
 * a mapping, of which Linux allows about 65,000. */
int farside_alloc(farside_team team, int64_t size, void **base);
/* It refuses memory that a region or a plan uses, and ignores null. */
int farside_free(void *base);

/* ---- Types and operations --------------------------------------------------------------------- */

#define FARSIDE_INT8 ((farside_type)1)
#define FARSIDE_INT16 ((farside_type)2)
#define FARSIDE_INT32 ((farside_type)3)
#define FARSIDE_INT64 ((farside_type)4)
#define FARSIDE_UINT8 ((farside_type)5)
#define FARSIDE_UINT16 ((farside_type)6)
#define FARSIDE_UINT32 ((farside_type)7)
#define FARSIDE_UINT64 ((farside_type)8)
#define FARSIDE_FLOAT16 ((farside_type)9)
#define FARSIDE_BFLOAT16 ((farside_type)10)
#define FARSIDE_FLOAT ((farside_type)11)
#define FARSIDE_DOUBLE ((farside_type)12)
#define FARSIDE_BOOL ((farside_type)13)
#define FARSIDE_FLOAT_COMPLEX ((farside_type)14)
#define FARSIDE_DOUBLE_COMPLEX ((farside_type)15)
#define FARSIDE_DOUBLE_INT32 ((farside_type)22) /* a struct of the two */
#define FARSIDE_BYTE ((farside_type)5)          /* in a put or a get, it stands for any type */

#define FARSIDE_SUM 1
#define FARSIDE_PROD 2
#define FARSIDE_MIN 3
#define FARSIDE_MAX 4
#define FARSIDE_BIT_AND 5
#define FARSIDE_BIT_OR 6
#define FARSIDE_BIT_XOR 7
#define FARSIDE_AND 8
#define FARSIDE_OR 9
#define FARSIDE_XOR 10
#define FARSIDE_MINLOC 11  /* of FARSIDE_DOUBLE_INT32 */
#define FARSIDE_MAXLOC 12  /* the same */
#define FARSIDE_REPLACE 32 /* only in atomics */
#define FARSIDE_KEEP 33    /* the same: it only fetches, and ignores `source` */

#define FARSIDE_ROW_MAJOR 1    /* as in C */
#define FARSIDE_COLUMN_MAJOR 2 /* as in Fortran */

/* A box in an array of `inner`. Its address is that of the whole array, and `starts` count from 0. */
int farside_type_subarray(int dimensions, const int64_t sizes[], const int64_t subsizes[],
                          const int64_t starts[], int order, farside_type inner,
                          farside_type *datatype);
/* `blocks` blocks of `block` values each, which begin `stride` bytes apart. */
int farside_type_strided(int64_t block, int64_t blocks, int64_t stride, farside_type inner,
                         farside_type *datatype);
/* Any layout: counts[i] values of types[i] at offsets[i]. The next value is `extent` bytes on. */
int farside_type_struct(int64_t fields, const int64_t counts[], const int64_t offsets[],
                        const farside_type types[], int64_t extent, farside_type *datatype);
/* Types, plans and started operations that were made with it stay valid. */
int farside_type_free(farside_type *datatype);

/* ---- Persistent collectives ------------------------------------------------------------------- */

/* `count` values at `data`. With a count of 0, the other two are ignored. */
typedef struct {
    void *data;
    int64_t count;
    farside_type datatype;
} farside_block;

/* A block for or from a rank. The n-th that is sent to a rank with a tag fills the n-th that it
 * receives from the sender with that tag. With a negative rank, such as MPI_PROC_NULL, it is skipped. */
typedef struct {
    int rank;
    int tag;
    farside_block block;
} farside_edge;

/* All ranks of a team make its plans in the same order, and each call waits for all. The buffers
 * must stay valid until the plan is freed. No byte that is received may be in another block.
 * Blocks may lie in different arrays, and a block's two ends need only the same number of bytes.
 *
 * Every rank gets an error if one passes a bad argument other than `team`, if an edge has only one
 * end, or if ranks disagree on the kind of plan, a block's size, or an allreduce's count, type or
 * operation. So it does if blocks overlap within the first 2^20 contiguous runs of each direction.
 * To run out of memory here, or to run a plan that a partner has freed, fails the job. */

/* In place if `source` is `result`. */
int farside_plan_allreduce(farside_team team, const void *source, void *result, int64_t count,
                           farside_type datatype, int op, farside_plan *plan);
/* Each array has a block for every rank. */
int farside_plan_alltoallv(farside_team team, const farside_block sends[],
                           const farside_block recvs[], farside_plan *plan);
/* A neighbour exchange. A run waits for the neighbours only. */
int farside_plan_exchange(farside_team team, int send_count, const farside_edge sends[],
                          int recv_count, const farside_edge recvs[], farside_plan *plan);

/* A run has these four steps, of which the first and the third may be left out:
 *
 *   after        what is sent is   what is received is
 *   start_recv   the program's     the library's
 *   start        the library's     the library's
 *   wait_recv    the library's     the program's, and filled
 *   wait         the program's     the program's
 *
 * The starts never wait. A test that sets `done` to 1 counts as its wait. */
int farside_start_recv(farside_plan plan);
int farside_start(farside_plan plan);
int farside_wait_recv(farside_plan plan);
int farside_test_recv(farside_plan plan, int *done);
int farside_wait(farside_plan plan);
int farside_test(farside_plan plan, int *done);
/* Not between start and wait. It returns once no peer can reach the buffers. */
int farside_plan_free(farside_plan *plan);

/* ---- Regions ---------------------------------------------------------------------------------- */

/* Nothing from here on is collective, or needs the other rank's program to take part. A `team` only
 * names the job, so keys work across all its teams. */

/* Names a region. It is plain bytes: send it by any means. */
typedef struct {
    unsigned char bytes[32];
} farside_key;

/* The flags of farside_expose: one access, at most one byte order, and perhaps the model. */
#define FARSIDE_ACCESS_WRITE 0x0   /* everything */
#define FARSIDE_ACCESS_READ 0x1    /* get */
#define FARSIDE_ACCESS_COUNTER 0x2 /* atomics on 8-byte integers, by the NIC if it can */
#define FARSIDE_ACCESS_WORDS 0x3   /* those, and put and get */
#define FARSIDE_LITTLE_ENDIAN 0x10
#define FARSIDE_BIG_ENDIAN 0x20
#define FARSIDE_SEPARATE 0x100000 /* the memory stays private, and peers reach a public copy */

#define FARSIDE_CMP_LT 1
#define FARSIDE_CMP_EQ 2
#define FARSIDE_CMP_LE 3
#define FARSIDE_CMP_GT 4
#define FARSIDE_CMP_NE 5
#define FARSIDE_CMP_GE 6

/* The memory must stay valid until it is revoked. That returns once no peer can reach it. */
int farside_expose(farside_team team, void *base, int64_t size, int flags, farside_region *region);
int farside_region_key(farside_region region, farside_key *key);
int farside_revoke(farside_region *region);
/* Waits until the aligned int64_t at `offset` compares so with `value`. `seen` may be null. */
int farside_wait_until(farside_region region, int64_t offset, int comparison, int64_t value,
                       int64_t *seen);
/* With FARSIDE_SEPARATE, they bring that range of the public copy, or the private one, up to date. */
int farside_publish(farside_region region, int64_t offset, int64_t size);
int farside_refresh(farside_region region, int64_t offset, int64_t size);

/* ---- One-sided access ------------------------------------------------------------------------- */

/* The flags of farside_set_guarantees. With none, they are MPI's. */
#define FARSIDE_ORDER_NONE 0x100
#define FARSIDE_ATOMIC_NONE 0x1000
#define FARSIDE_ATOMIC_WHOLE 0x2000
#define FARSIDE_COMPLETE_REMOTE 0x10000

int farside_attach(farside_team team, const farside_key *key, farside_remote *remote);
/* It flushes first, and refuses while a lock is held. */
int farside_detach(farside_remote *remote);
/* `owner` is a rank of the whole job. Either result may be null. */
int farside_remote_query(farside_remote remote, int *owner, int64_t *size);
int farside_set_guarantees(farside_remote remote, int flags);

/* An operation's last argument is a request, or one of these. Until the operation is complete, its
 * source must not change, and its result must not be used. */
#define FARSIDE_BLOCKING ((farside_request)1) /* the call completes it */
#define FARSIDE_BY_FLUSH ((farside_request)2) /* a flush does */

/* A request collects any number of operations, and can be used again. Freeing it waits for them. */
int farside_request_create(farside_team team, farside_request *request);
int farside_request_wait(farside_request request);
int farside_request_test(farside_request request, int *done);
int farside_request_free(farside_request *request);

/* Afterwards, what this rank has started on the region, or on the team's ranks, is in effect there. */
int farside_flush(farside_remote remote);
int farside_flush_team(farside_team team);
/* Afterwards it is complete here. */
int farside_flush_local(farside_remote remote);

/* In the region, the `count` values of `datatype` lie as whole values of `remote_type` do. */
int farside_put(farside_remote remote, int64_t offset, farside_type remote_type, const void *source,
                int64_t count, farside_type datatype, farside_request request);
int farside_get(farside_remote remote, int64_t offset, farside_type remote_type, void *result,
                int64_t count, farside_type datatype, farside_request request);
/* After the put, adds 1 to an aligned int64_t of `counters`, a region of the same owner.
 * FARSIDE_COMPLETE_REMOTE covers the data. The count is in effect after a flush of `counters`. */
int farside_put_notify(farside_remote remote, int64_t offset, farside_type remote_type,
                       const void *source, int64_t count, farside_type datatype,
                       farside_remote counters, int64_t counter_offset, farside_request request);

/* Each moves `blocks` blocks of `block` values. */
int farside_put_strided(farside_remote remote, int64_t offset, int64_t remote_stride,
                        const void *source, int64_t stride, int64_t block, int64_t blocks,
                        farside_type datatype, farside_request request);
int farside_get_strided(farside_remote remote, int64_t offset, int64_t remote_stride, void *result,
                        int64_t stride, int64_t block, int64_t blocks, farside_type datatype,
                        farside_request request);
/* Each moves `count` adjacent values here, one for each offset in the region. */
int farside_put_scatter(farside_remote remote, const int64_t offsets[], const void *source,
                        int64_t count, farside_type datatype, farside_request request);
int farside_get_gather(farside_remote remote, const int64_t offsets[], void *result, int64_t count,
                       farside_type datatype, farside_request request);

/* The atomics. Both types must be made of the same predefined one. `result` gets what was there. */
int farside_accumulate(farside_remote remote, int64_t offset, farside_type remote_type,
                       const void *source, int64_t count, farside_type datatype, int op,
                       farside_request request);
/* Adds *factor * source, where `factor` has that predefined type. */
int farside_add_scaled(farside_remote remote, int64_t offset, farside_type remote_type,
                       const void *source, int64_t count, farside_type datatype, const void *factor,
                       farside_request request);
int farside_get_accumulate(farside_remote remote, int64_t offset, farside_type remote_type,
                           const void *source, void *result, int64_t count, farside_type datatype,
                           int op, farside_request request);
int farside_fetch_and_op(farside_remote remote, int64_t offset, const void *source, void *result,
                         farside_type datatype, int op, farside_request request);
int farside_compare_and_swap(farside_remote remote, int64_t offset, const void *source,
                             const void *expected, void *result, farside_type datatype,
                             farside_request request);

#define FARSIDE_SHARED 1
#define FARSIDE_EXCLUSIVE 2

/* A fair lock in an aligned int64_t that was 0 at first. Both calls take the same arguments.
 * Unlocking first flushes all that this rank has started in the job. */
int farside_lock(farside_remote remote, int64_t offset, int kind);
int farside_unlock(farside_remote remote, int64_t offset, int kind);

#ifdef __cplusplus
}
#endif

#endif

/* What farside adds to MPI. This file is generated from signatures/mpix.h.in. */

#ifndef FARSIDE_MPIX_H
#define FARSIDE_MPIX_H

#include "mpi.h"

/* Tells a program that it is being compiled against farside's headers. */
#define MPIX_FARSIDE 1

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Datatypes and groups as portable bytes --------------------------------------------------- */

/* Each stores the bytes and their number. With a `capacity` of 0, it stores only the number. */
int MPIX_Type_serialize(MPI_Datatype datatype, void *buffer, MPI_Count capacity, MPI_Count *size);
int PMPIX_Type_serialize(MPI_Datatype datatype, void *buffer, MPI_Count capacity, MPI_Count *size);
int MPIX_Group_serialize(MPI_Group group, void *buffer, MPI_Count capacity, MPI_Count *size);
int PMPIX_Group_serialize(MPI_Group group, void *buffer, MPI_Count capacity, MPI_Count *size);

/* Each checks the bytes. A datatype comes back committed, with its envelope and contents. */
int MPIX_Type_deserialize(const void *buffer, MPI_Count size, MPI_Datatype *newtype);
int PMPIX_Type_deserialize(const void *buffer, MPI_Count size, MPI_Datatype *newtype);
int MPIX_Group_deserialize(const void *buffer, MPI_Count size, MPI_Group *newgroup);
int PMPIX_Group_deserialize(const void *buffer, MPI_Count size, MPI_Group *newgroup);

/* ---- The separate memory model ----------------------------------------------------------------- */

/* The halves of MPI_Win_sync, for `size` bytes of this rank's own memory. Each costs by those. */
int MPIX_Win_publish(MPI_Win win, const void *base, MPI_Aint size);
int PMPIX_Win_publish(MPI_Win win, const void *base, MPI_Aint size);
int MPIX_Win_refresh(MPI_Win win, void *base, MPI_Aint size);
int PMPIX_Win_refresh(MPI_Win win, void *base, MPI_Aint size);

/* ---- The receive phase of persistent collectives ---------------------------------------------- */

/* Hands over the receive buffer before MPI_Start, so that peers can write straight into it. */
int MPIX_Start_recv(MPI_Request *request);
int PMPIX_Start_recv(MPI_Request *request);
int MPIX_Startall_recv(int count, MPI_Request array_of_requests[]);
int PMPIX_Startall_recv(int count, MPI_Request array_of_requests[]);

/* After MPI_Start, gives back the filled receive buffer. The request stays active until MPI_Wait. */
int MPIX_Wait_recv(MPI_Request *request, MPI_Status *status);
int PMPIX_Wait_recv(MPI_Request *request, MPI_Status *status);
int MPIX_Waitall_recv(int count, MPI_Request array_of_requests[], MPI_Status *array_of_statuses);
int PMPIX_Waitall_recv(int count, MPI_Request array_of_requests[], MPI_Status *array_of_statuses);
int MPIX_Waitany_recv(int count, MPI_Request array_of_requests[], int *index, MPI_Status *status);
int PMPIX_Waitany_recv(int count, MPI_Request array_of_requests[], int *index, MPI_Status *status);
int MPIX_Test_recv(MPI_Request *request, int *flag, MPI_Status *status);
int PMPIX_Test_recv(MPI_Request *request, int *flag, MPI_Status *status);
int MPIX_Testall_recv(int count, MPI_Request array_of_requests[], int *flag, MPI_Status *array_of_statuses);
int PMPIX_Testall_recv(int count, MPI_Request array_of_requests[], int *flag, MPI_Status *array_of_statuses);

/* ---- For the bindings of other languages ------------------------------------------------------ */

/* An attribute's value that points to `integer`, as C must see one that Fortran sets. It is valid
 * until this thread makes another, and for as long as any attribute has it. */
int MPIX_Attr_from_integer(MPI_Aint integer, void *attribute_val);
int PMPIX_Attr_from_integer(MPI_Aint integer, void *attribute_val);
/* The integer of such a value. Any other gives its own address. */
int MPIX_Attr_to_integer(void *attribute_val, MPI_Aint *integer);
int PMPIX_Attr_to_integer(void *attribute_val, MPI_Aint *integer);

#define MPIX_EVENT_START 1    /* a persistent request is about to start */
#define MPIX_EVENT_COMPLETE 2 /* a call has found the request complete, and is about to say so */
#define MPIX_EVENT_FREE 3     /* the request has ended; this is the last event */

/* Calls `function` at each later event of a request, so that its operation can work on a copy of the
 * program's data. That must make no MPI call. The request then has no receive phase and no
 * partitions, and cannot be freed while it is active. */
typedef void MPIX_Request_event_function(int event, void *extra_state);
int MPIX_Request_observe(MPI_Request request, MPIX_Request_event_function *function, void *extra_state);
int PMPIX_Request_observe(MPI_Request request, MPIX_Request_event_function *function, void *extra_state);

/* ---- Reductions between two layouts ----------------------------------------------------------- */

/* Sets inout = in op inout, for `len` elements. Each type is the call's datatype or its packed form:
 * a contiguous row of its one basic type, or else of MPI_BYTE. `in` is always packed. */
typedef void MPIX_User_function_typed(void *in, MPI_Datatype *in_type, void *inout,
                                      MPI_Datatype *inout_type, MPI_Count *len);
int MPIX_Op_create_typed(MPIX_User_function_typed *user_fn, int commute, MPI_Op *op);
int PMPIX_Op_create_typed(MPIX_User_function_typed *user_fn, int commute, MPI_Op *op);

/* ---- One-sided access with no window ---------------------------------------------------------- */

/* Nothing here is collective or needs an epoch. Offsets and strides are in bytes. Errors go to the
 * handler of MPI_COMM_SELF, and a call that is refused changes no memory. */

typedef struct MPIX_ABI_Region *MPIX_Region; /* exposed memory, as its owner sees it */
typedef struct MPIX_ABI_Remote *MPIX_Remote; /* the same, as an origin sees it */
#define MPIX_REGION_NULL ((MPIX_Region)0)
#define MPIX_REMOTE_NULL ((MPIX_Remote)0)

/* Names a region. It is plain bytes: send it by any means. */
typedef struct {
    unsigned char bytes[32];
} MPIX_Key;

/* The flags of MPIX_Region_expose: one access, at most one byte order, and perhaps the model. */
#define MPIX_ACCESS_WRITE 0x0   /* everything */
#define MPIX_ACCESS_READ 0x1    /* get */
#define MPIX_ACCESS_COUNTER 0x2 /* atomics on 8-byte integers, by the NIC if it can */
#define MPIX_ACCESS_WORDS 0x3   /* those, and put and get */
#define MPIX_LITTLE_ENDIAN 0x10
#define MPIX_BIG_ENDIAN 0x20
#define MPIX_SEPARATE 0x100000 /* the memory stays private, and peers reach a public copy */

/* The flags of MPIX_Remote_set_guarantees. With none, they are MPI's. */
#define MPIX_ORDER_NONE 0x100
#define MPIX_ATOMIC_NONE 0x1000
#define MPIX_ATOMIC_WHOLE 0x2000
#define MPIX_COMPLETE_REMOTE 0x10000

/* For MPIX_Region_wait. */
#define MPIX_CMP_LT 1
#define MPIX_CMP_EQ 2
#define MPIX_CMP_LE 3
#define MPIX_CMP_GT 4
#define MPIX_CMP_NE 5
#define MPIX_CMP_GE 6

/* A `request` below is the address of a request, or one of these. Until the operation is complete,
 * its buffers must stay as they are. */
#define MPIX_BLOCKING ((MPI_Request *)1) /* the call completes it */
#define MPIX_BY_FLUSH ((MPI_Request *)2) /* a flush does */

/* The memory must stay valid until it is revoked. That returns once no peer can reach it. */
int MPIX_Region_expose(void *base, MPI_Aint size, int flags, MPIX_Region *region);
int PMPIX_Region_expose(void *base, MPI_Aint size, int flags, MPIX_Region *region);
int MPIX_Region_key(MPIX_Region region, MPIX_Key *key);
int PMPIX_Region_key(MPIX_Region region, MPIX_Key *key);
int MPIX_Region_revoke(MPIX_Region *region);
int PMPIX_Region_revoke(MPIX_Region *region);
/* Waits until the aligned int64_t at `offset` compares so with `value`. `seen` may be null. */
int MPIX_Region_wait(MPIX_Region region, MPI_Aint offset, int comparison, int64_t value, int64_t *seen);
int PMPIX_Region_wait(MPIX_Region region, MPI_Aint offset, int comparison, int64_t value, int64_t *seen);
/* With MPIX_SEPARATE, they bring that range of the public copy, or the private one, up to date. */
int MPIX_Region_publish(MPIX_Region region, MPI_Aint offset, MPI_Aint size);
int PMPIX_Region_publish(MPIX_Region region, MPI_Aint offset, MPI_Aint size);
int MPIX_Region_refresh(MPIX_Region region, MPI_Aint offset, MPI_Aint size);
int PMPIX_Region_refresh(MPIX_Region region, MPI_Aint offset, MPI_Aint size);

/* Detaching flushes. `owner` is a rank of MPI_COMM_WORLD. */
int MPIX_Remote_attach(const MPIX_Key *key, MPIX_Remote *remote);
int PMPIX_Remote_attach(const MPIX_Key *key, MPIX_Remote *remote);
int MPIX_Remote_detach(MPIX_Remote *remote);
int PMPIX_Remote_detach(MPIX_Remote *remote);
int MPIX_Remote_query(MPIX_Remote remote, int *owner, MPI_Aint *size);
int PMPIX_Remote_query(MPIX_Remote remote, int *owner, MPI_Aint *size);
int MPIX_Remote_set_guarantees(MPIX_Remote remote, int flags);
int PMPIX_Remote_set_guarantees(MPIX_Remote remote, int flags);

int MPIX_Remote_put(const void *origin, MPI_Count origin_count, MPI_Datatype origin_type, MPI_Aint offset, MPI_Count target_count, MPI_Datatype target_type, MPIX_Remote remote, MPI_Request *request);
int PMPIX_Remote_put(const void *origin, MPI_Count origin_count, MPI_Datatype origin_type, MPI_Aint offset, MPI_Count target_count, MPI_Datatype target_type, MPIX_Remote remote, MPI_Request *request);
int MPIX_Remote_get(void *origin, MPI_Count origin_count, MPI_Datatype origin_type, MPI_Aint offset, MPI_Count target_count, MPI_Datatype target_type, MPIX_Remote remote, MPI_Request *request);
int PMPIX_Remote_get(void *origin, MPI_Count origin_count, MPI_Datatype origin_type, MPI_Aint offset, MPI_Count target_count, MPI_Datatype target_type, MPIX_Remote remote, MPI_Request *request);
/* After the put, adds 1 to an aligned int64_t of `counters`, a region of the same owner. */
int MPIX_Remote_put_notify(const void *origin, MPI_Count origin_count, MPI_Datatype origin_type, MPI_Aint offset, MPI_Count target_count, MPI_Datatype target_type, MPIX_Remote remote, MPI_Aint counter_offset, MPIX_Remote counters, MPI_Request *request);
int PMPIX_Remote_put_notify(const void *origin, MPI_Count origin_count, MPI_Datatype origin_type, MPI_Aint offset, MPI_Count target_count, MPI_Datatype target_type, MPIX_Remote remote, MPI_Aint counter_offset, MPIX_Remote counters, MPI_Request *request);

/* Each moves `blocks` blocks of `block` values. */
int MPIX_Remote_put_strided(const void *origin, MPI_Aint origin_stride, MPI_Count block, MPI_Count blocks, MPI_Datatype datatype, MPI_Aint offset, MPI_Aint target_stride, MPIX_Remote remote, MPI_Request *request);
int PMPIX_Remote_put_strided(const void *origin, MPI_Aint origin_stride, MPI_Count block, MPI_Count blocks, MPI_Datatype datatype, MPI_Aint offset, MPI_Aint target_stride, MPIX_Remote remote, MPI_Request *request);
int MPIX_Remote_get_strided(void *origin, MPI_Aint origin_stride, MPI_Count block, MPI_Count blocks, MPI_Datatype datatype, MPI_Aint offset, MPI_Aint target_stride, MPIX_Remote remote, MPI_Request *request);
int PMPIX_Remote_get_strided(void *origin, MPI_Aint origin_stride, MPI_Count block, MPI_Count blocks, MPI_Datatype datatype, MPI_Aint offset, MPI_Aint target_stride, MPIX_Remote remote, MPI_Request *request);
/* Each moves `count` adjacent values of the origin, one for each offset. */
int MPIX_Remote_scatter(const void *origin, MPI_Count count, MPI_Datatype datatype, const MPI_Aint offsets[], MPIX_Remote remote, MPI_Request *request);
int PMPIX_Remote_scatter(const void *origin, MPI_Count count, MPI_Datatype datatype, const MPI_Aint offsets[], MPIX_Remote remote, MPI_Request *request);
int MPIX_Remote_gather(void *origin, MPI_Count count, MPI_Datatype datatype, const MPI_Aint offsets[], MPIX_Remote remote, MPI_Request *request);
int PMPIX_Remote_gather(void *origin, MPI_Count count, MPI_Datatype datatype, const MPI_Aint offsets[], MPIX_Remote remote, MPI_Request *request);

int MPIX_Remote_accumulate(const void *origin, MPI_Count origin_count, MPI_Datatype origin_type, MPI_Aint offset, MPI_Count target_count, MPI_Datatype target_type, MPI_Op op, MPIX_Remote remote, MPI_Request *request);
int PMPIX_Remote_accumulate(const void *origin, MPI_Count origin_count, MPI_Datatype origin_type, MPI_Aint offset, MPI_Count target_count, MPI_Datatype target_type, MPI_Op op, MPIX_Remote remote, MPI_Request *request);
/* target += *factor * origin, where `factor` has the predefined type of both. */
int MPIX_Remote_add_scaled(const void *factor, const void *origin, MPI_Count origin_count, MPI_Datatype origin_type, MPI_Aint offset, MPI_Count target_count, MPI_Datatype target_type, MPIX_Remote remote, MPI_Request *request);
int PMPIX_Remote_add_scaled(const void *factor, const void *origin, MPI_Count origin_count, MPI_Datatype origin_type, MPI_Aint offset, MPI_Count target_count, MPI_Datatype target_type, MPIX_Remote remote, MPI_Request *request);
int MPIX_Remote_get_accumulate(const void *origin, MPI_Count origin_count, MPI_Datatype origin_type, void *result, MPI_Count result_count, MPI_Datatype result_type, MPI_Aint offset, MPI_Count target_count, MPI_Datatype target_type, MPI_Op op, MPIX_Remote remote, MPI_Request *request);
int PMPIX_Remote_get_accumulate(const void *origin, MPI_Count origin_count, MPI_Datatype origin_type, void *result, MPI_Count result_count, MPI_Datatype result_type, MPI_Aint offset, MPI_Count target_count, MPI_Datatype target_type, MPI_Op op, MPIX_Remote remote, MPI_Request *request);
int MPIX_Remote_fetch_and_op(const void *origin, void *result, MPI_Datatype datatype, MPI_Aint offset, MPI_Op op, MPIX_Remote remote, MPI_Request *request);
int PMPIX_Remote_fetch_and_op(const void *origin, void *result, MPI_Datatype datatype, MPI_Aint offset, MPI_Op op, MPIX_Remote remote, MPI_Request *request);
int MPIX_Remote_compare_and_swap(const void *origin, const void *compare, void *result, MPI_Datatype datatype, MPI_Aint offset, MPIX_Remote remote, MPI_Request *request);
int PMPIX_Remote_compare_and_swap(const void *origin, const void *compare, void *result, MPI_Datatype datatype, MPI_Aint offset, MPIX_Remote remote, MPI_Request *request);

int MPIX_Remote_flush(MPIX_Remote remote);
int PMPIX_Remote_flush(MPIX_Remote remote);
int MPIX_Remote_flush_local(MPIX_Remote remote);
int PMPIX_Remote_flush_local(MPIX_Remote remote);
int MPIX_Flush_group(MPI_Group group);
int PMPIX_Flush_group(MPI_Group group);
int MPIX_Flush_all(void);
int PMPIX_Flush_all(void);

/* A fair lock in an aligned int64_t that was 0 at first. `kind` is MPI_LOCK_SHARED or
 * MPI_LOCK_EXCLUSIVE, and the same in both calls, like `remote`. Unlocking first does
 * MPIX_Flush_all. */
int MPIX_Remote_lock(int kind, MPI_Aint offset, MPIX_Remote remote);
int PMPIX_Remote_lock(int kind, MPI_Aint offset, MPIX_Remote remote);
int MPIX_Remote_unlock(int kind, MPI_Aint offset, MPIX_Remote remote);
int PMPIX_Remote_unlock(int kind, MPI_Aint offset, MPIX_Remote remote);

#ifdef __cplusplus
}
#endif

#endif

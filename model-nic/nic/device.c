/* The devices: each has one active HDR InfiniBand port, and the limits of a ConnectX. */
#include "nic.h"
#include <endian.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#undef ibv_query_port

/* Clients take a vendor of 0 for Soft-RoCE, and a real one for its hardware. This is a local OUI. */
enum { VENDOR = 0x020000, WIDTH_4X = 2, SPEED_HDR = 64, LINK_UP = 5 };

/* Providers' libraries look behind a device to see whether it is theirs. */
static struct device { struct ibv_device verbs; void *no_provider[32]; } devices[MAX_DEVICES];
static int join_failure;

static void describe_devices(void) {
    for (int i = 0; i < MAX_DEVICES; i++) {
        struct ibv_device *device = &devices[i].verbs;
        device->node_type = IBV_NODE_CA, device->transport_type = IBV_TRANSPORT_IB;
        snprintf(device->name, sizeof device->name, "model%d", i);
        snprintf(device->dev_name, sizeof device->dev_name, "model%d", i);
    }
}

static void join(void) {
    if (!(join_failure = fabric_join())) join_failure = fallback_start();
}

unsigned device_index(const struct ibv_device *device) { return (const struct device *)device - devices; }
static __be64 guid(unsigned serial) { return htobe64((uint64_t)VENDOR << 40 | serial); }
static uint16_t own_lid(const struct ibv_context *context) { return lid_of(fabric.node, device_index(context->device)); }

struct ibv_device **ibv_get_device_list(int *count) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, describe_devices);
    int present = model_devices();
    struct ibv_device **list = calloc(present + 1, sizeof *list);
    for (int i = 0; list && i < present; i++) list[i] = &devices[i].verbs;
    if (count) *count = list ? present : 0;
    return list;
}

void ibv_free_device_list(struct ibv_device **list) { free(list); }
const char *ibv_get_device_name(struct ibv_device *device) { return device->name; }
__be64 ibv_get_device_guid(struct ibv_device *device) { return guid(device_index(device) + 1); }
int ibv_get_device_index(struct ibv_device *device) { return (void)device, -1; }

struct ibv_context *ibv_open_device(struct ibv_device *device) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, join);
    if (join_failure) return failure(join_failure);
    struct verbs_context *extended = calloc(1, sizeof *extended);
    if (!extended) return NULL;
    extended->sz = sizeof *extended, extended->create_qp_ex = create_qp_ex;
    extended->context = (struct ibv_context){
        .device = device, .cmd_fd = -1, .async_fd = eventfd(0, EFD_SEMAPHORE | EFD_CLOEXEC),
        .num_comp_vectors = sysconf(_SC_NPROCESSORS_CONF), .abi_compat = __VERBS_ABI_IS_EXTENDED,
        .ops = {.poll_cq = poll_cq, .req_notify_cq = req_notify_cq, .post_send = post_send, .post_recv = post_recv,
                .post_srq_recv = post_srq_recv},
    };
    return extended->context.async_fd < 0 ? free(extended), NULL : &extended->context;
}

int ibv_close_device(struct ibv_context *context) {
    close(context->async_fd);
    free(verbs_get_ctx(context));
    return 0;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attr) {
    __be64 id = ibv_get_device_guid(context->device);
    *attr = (struct ibv_device_attr){
        .fw_ver = "1.0.0", .node_guid = id, .sys_image_guid = id, .vendor_id = VENDOR, .phys_port_cnt = 1,
        .max_mr_size = UINT64_MAX, .page_size_cap = ~0xfffull, .max_mr = MAX_MRS, .max_pd = 1 << 20, .max_ah = 1 << 30,
        .max_qp = MAX_QPS, .max_qp_wr = MAX_WR, .max_sge = MAX_SGE, .max_sge_rd = MAX_SGE,
        .max_cq = 1 << 20, .max_cqe = MAX_CQE, .max_srq = 1 << 20, .max_srq_wr = MAX_WR, .max_srq_sge = MAX_SGE,
        .max_qp_rd_atom = MAX_FETCHES, .max_qp_init_rd_atom = MAX_FETCHES, .max_res_rd_atom = MAX_FETCHES * MAX_QPS,
        .atomic_cap = IBV_ATOMIC_HCA, .max_pkeys = 1, .device_cap_flags = IBV_DEVICE_RC_RNR_NAK_GEN,
    };
    return 0;
}

/* This entry point has the old, shorter structure, which ends before `port_cap_flags2`. */
int ibv_query_port(struct ibv_context *context, uint8_t port, struct _compat_ibv_port_attr *attr) {
    if (port != 1) return EINVAL;
    struct ibv_port_attr full = {
        .state = IBV_PORT_ACTIVE, .phys_state = LINK_UP, .link_layer = IBV_LINK_LAYER_INFINIBAND,
        .max_mtu = IBV_MTU_4096, .active_mtu = IBV_MTU_4096, .max_msg_sz = MAX_MESSAGE, .max_vl_num = 1,
        .gid_tbl_len = 1, .pkey_tbl_len = 1, .lid = own_lid(context), .sm_lid = 1,
        .active_width = WIDTH_4X, .active_speed = SPEED_HDR,
    };
    memcpy(attr, &full, offsetof(struct ibv_port_attr, port_cap_flags2));
    return 0;
}

int ibv_query_gid(struct ibv_context *context, uint8_t port, int index, union ibv_gid *gid) {
    if (port != 1 || index) return errno = EINVAL, -1;
    gid->global.subnet_prefix = htobe64(0xfe80ull << 48);
    gid->global.interface_id = guid(own_lid(context));
    return 0;
}

int _ibv_query_gid_ex(struct ibv_context *context, uint32_t port, uint32_t index, struct ibv_gid_entry *entry,
                      uint32_t flags, size_t size) {
    if (flags || size < sizeof *entry || port != 1 || index) return EINVAL;
    *entry = (struct ibv_gid_entry){.port_num = port, .gid_type = IBV_GID_TYPE_IB};
    return ibv_query_gid(context, port, index, &entry->gid);
}

int ibv_query_pkey(struct ibv_context *context, uint8_t port, int index, __be16 *pkey) {
    (void)context;
    if (port != 1 || index) return errno = EINVAL, -1;
    return *pkey = 0xffff, 0;
}

/* The one asynchronous event: a failed queue pair will take no more shared receives. */
int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event) {
    for (eventfd_t one; !eventfd_read(context->async_fd, &one);) {
        lock();
        struct qp *qp = nic.qps;
        while (qp && !(qp->verbs.context == context && qp->last_receive_event)) qp = qp->next;
        if (qp) qp->last_receive_event = false;
        unlock();
        if (!qp) continue;
        *event = (struct ibv_async_event){.element.qp = &qp->verbs, .event_type = IBV_EVENT_QP_LAST_WQE_REACHED};
        return 0;
    }
    return -1;
}

void ibv_ack_async_event(struct ibv_async_event *event) { (void)event; }
int ibv_fork_init(void) { return 0; }
enum ibv_fork_status ibv_is_fork_initialized(void) { return IBV_FORK_UNNEEDED; }
const char *ibv_node_type_str(enum ibv_node_type type) { return type == IBV_NODE_CA ? "channel adapter" : "unknown"; }

const char *ibv_event_type_str(enum ibv_event_type type) {
    return type == IBV_EVENT_QP_LAST_WQE_REACHED ? "last receive reached" : "unknown";
}

const char *ibv_wc_status_str(enum ibv_wc_status status) {
    switch (status) {
    case IBV_WC_SUCCESS: return "success";
    case IBV_WC_LOC_LEN_ERR: return "the message is longer than its receive";
    case IBV_WC_LOC_PROT_ERR: return "a local key does not allow the access";
    case IBV_WC_WR_FLUSH_ERR: return "flushed from a failed queue pair";
    case IBV_WC_REM_INV_REQ_ERR: return "the peer found the request invalid";
    case IBV_WC_REM_ACCESS_ERR: return "the remote key does not allow the access";
    case IBV_WC_RETRY_EXC_ERR: return "the peer does not answer";
    default: return "unknown";
    }
}

/* Symbols that clients need in order to load, and that only refuse. No header declares them here. */
#include <errno.h>
#include <stddef.h>

#define REFUSES(name) int name(void) { return errno = EOPNOTSUPP; }
#define FAILS(name) int name(void) { return errno = EOPNOTSUPP, -1; }
#define MAKES_NOTHING(name) void *name(void) { return errno = EOPNOTSUPP, NULL; }
#define DOES_NOTHING(name) int name(void) { return 0; }

REFUSES(ibv_attach_mcast) REFUSES(ibv_detach_mcast) REFUSES(ibv_query_ece) REFUSES(ibv_set_ece)
REFUSES(ibv_query_port_speed) REFUSES(ibv_resize_cq) REFUSES(ibv_modify_srq) REFUSES(ibv_query_srq)
FAILS(ibv_get_pkey_index) FAILS(ibv_read_sysfs_file)
MAKES_NOTHING(ibv_reg_dmabuf_mr) MAKES_NOTHING(ibv_create_ah_from_wc)
DOES_NOTHING(ibv_copy_ah_attr_from_kern)
DOES_NOTHING(ibv_copy_path_rec_from_kern) DOES_NOTHING(ibv_copy_qp_attr_from_kern)
const char *ibv_get_sysfs_path(void) { return "/sys"; }

/* The private interface of rdma-core 65, as far as libefa uses it. MPI libraries load that through
 * libfabric. For another release, add its number here and in libibverbs.map. */
DOES_NOTHING(verbs_register_driver_65) DOES_NOTHING(verbs_set_ops) DOES_NOTHING(verbs_uninit_context)
DOES_NOTHING(__verbs_log) MAKES_NOTHING(_verbs_init_and_alloc_context) REFUSES(execute_ioctl)
#define COMMAND(name) REFUSES(ibv_cmd_##name)
COMMAND(alloc_pd) COMMAND(create_ah) COMMAND(create_comp_cntr) COMMAND(create_cq_ex) COMMAND(create_qp_ex)
COMMAND(dealloc_pd) COMMAND(dereg_mr) COMMAND(destroy_ah) COMMAND(destroy_comp_cntr) COMMAND(destroy_cq)
COMMAND(destroy_qp) COMMAND(get_context) COMMAND(inc_comp_cntr) COMMAND(inc_err_comp_cntr) COMMAND(modify_qp)
COMMAND(qp_attach_comp_cntr) COMMAND(query_comp_cntr_caps) COMMAND(query_device_any) COMMAND(query_port)
COMMAND(query_port_speed) COMMAND(query_qp) COMMAND(reg_dmabuf_mr) COMMAND(reg_mr) COMMAND(set_comp_cntr)
COMMAND(set_err_comp_cntr)

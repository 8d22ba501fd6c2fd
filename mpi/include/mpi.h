/* farside's MPI library: the calls that it has. They follow the standard ABI of MPI 5.0. */

#ifndef FARSIDE_MPI_H
#define FARSIDE_MPI_H

#ifdef __cplusplus
extern "C" {
#endif

#include "mpi_constants.h"

/* Declares MPI_name, which a profiling tool may replace, and PMPI_name, which the tool then calls. */
#define FARSIDE_RETURNS(type, name, ...) type MPI_##name(__VA_ARGS__), PMPI_##name(__VA_ARGS__)
#define FARSIDE_CALL(name, ...) int MPI_##name(__VA_ARGS__), PMPI_##name(__VA_ARGS__)

/* ---- Starting and ending ---------------------------------------------------------------------- */

FARSIDE_CALL(Init, int *argc, char ***argv);
FARSIDE_CALL(Init_thread, int *argc, char ***argv, int required, int *provided);
FARSIDE_CALL(Initialized, int *flag);
FARSIDE_CALL(Query_thread, int *provided);
FARSIDE_CALL(Is_thread_main, int *flag);
FARSIDE_CALL(Finalize, void);
FARSIDE_CALL(Finalized, int *flag);
FARSIDE_CALL(Abort, MPI_Comm comm, int errorcode);

FARSIDE_CALL(Session_init, MPI_Info info, MPI_Errhandler errhandler, MPI_Session *session);
FARSIDE_CALL(Session_finalize, MPI_Session *session);
FARSIDE_CALL(Session_get_info, MPI_Session session, MPI_Info *info_used);
FARSIDE_CALL(Session_get_num_psets, MPI_Session session, MPI_Info info, int *npset_names);
FARSIDE_CALL(Session_get_nth_pset, MPI_Session session, MPI_Info info, int n, int *pset_len,
             char *pset_name);
FARSIDE_CALL(Session_get_pset_info, MPI_Session session, const char *pset_name, MPI_Info *info);
FARSIDE_CALL(Group_from_session_pset, MPI_Session session, const char *pset_name,
             MPI_Group *newgroup);
FARSIDE_CALL(Session_create_errhandler, MPI_Session_errhandler_function *function,
             MPI_Errhandler *errhandler);
FARSIDE_CALL(Session_set_errhandler, MPI_Session session, MPI_Errhandler errhandler);
FARSIDE_CALL(Session_get_errhandler, MPI_Session session, MPI_Errhandler *errhandler);
FARSIDE_CALL(Session_call_errhandler, MPI_Session session, int errorcode);
FARSIDE_CALL(Session_toint, MPI_Session session);
FARSIDE_RETURNS(MPI_Session, Session_fromint, int session);

/* ---- The environment -------------------------------------------------------------------------- */

FARSIDE_CALL(Get_version, int *version, int *subversion);
FARSIDE_CALL(Get_library_version, char *version, int *resultlen);
FARSIDE_CALL(Abi_get_version, int *abi_major, int *abi_minor);
FARSIDE_CALL(Abi_get_info, MPI_Info *info);
FARSIDE_CALL(Abi_get_fortran_info, MPI_Info *info);
FARSIDE_CALL(Abi_set_fortran_info, MPI_Info info);
FARSIDE_CALL(Abi_get_fortran_booleans, int logical_size, void *logical_true, void *logical_false,
             int *is_set);
FARSIDE_CALL(Abi_set_fortran_booleans, int logical_size, void *logical_true, void *logical_false);
FARSIDE_CALL(Get_hw_resource_info, MPI_Info *hw_info);
FARSIDE_CALL(Get_processor_name, char *name, int *resultlen);
FARSIDE_CALL(Pcontrol, int level, ...);
FARSIDE_RETURNS(double, Wtime, void);
FARSIDE_RETURNS(double, Wtick, void);

FARSIDE_CALL(Alloc_mem, MPI_Aint size, MPI_Info info, void *baseptr);
FARSIDE_CALL(Free_mem, void *base);
FARSIDE_RETURNS(MPI_Aint, Aint_add, MPI_Aint base, MPI_Aint disp);
FARSIDE_RETURNS(MPI_Aint, Aint_diff, MPI_Aint addr1, MPI_Aint addr2);

/* ---- Info objects ----------------------------------------------------------------------------- */

FARSIDE_CALL(Info_create, MPI_Info *info);
FARSIDE_CALL(Info_create_env, int argc, char *argv[], MPI_Info *info);
FARSIDE_CALL(Info_dup, MPI_Info info, MPI_Info *newinfo);
FARSIDE_CALL(Info_free, MPI_Info *info);
FARSIDE_CALL(Info_set, MPI_Info info, const char *key, const char *value);
FARSIDE_CALL(Info_delete, MPI_Info info, const char *key);
FARSIDE_CALL(Info_get_string, MPI_Info info, const char *key, int *buflen, char *value, int *flag);
FARSIDE_CALL(Info_get, MPI_Info info, const char *key, int valuelen, char *value, int *flag);
FARSIDE_CALL(Info_get_valuelen, MPI_Info info, const char *key, int *valuelen, int *flag);
FARSIDE_CALL(Info_get_nkeys, MPI_Info info, int *nkeys);
FARSIDE_CALL(Info_get_nthkey, MPI_Info info, int n, char *key);
FARSIDE_CALL(Info_toint, MPI_Info info);
FARSIDE_RETURNS(MPI_Info, Info_fromint, int info);

/* ---- Errors ----------------------------------------------------------------------------------- */

FARSIDE_CALL(Error_class, int errorcode, int *errorclass);
FARSIDE_CALL(Error_string, int errorcode, char *string, int *resultlen);
FARSIDE_CALL(Add_error_class, int *errorclass);
FARSIDE_CALL(Add_error_code, int errorclass, int *errorcode);
FARSIDE_CALL(Add_error_string, int errorcode, const char *string);
FARSIDE_CALL(Remove_error_class, int errorclass);
FARSIDE_CALL(Remove_error_code, int errorcode);
FARSIDE_CALL(Remove_error_string, int errorcode);

FARSIDE_CALL(Comm_create_errhandler, MPI_Comm_errhandler_function *function,
             MPI_Errhandler *errhandler);
FARSIDE_CALL(Comm_set_errhandler, MPI_Comm comm, MPI_Errhandler errhandler);
FARSIDE_CALL(Comm_get_errhandler, MPI_Comm comm, MPI_Errhandler *errhandler);
FARSIDE_CALL(Comm_call_errhandler, MPI_Comm comm, int errorcode);
FARSIDE_CALL(Errhandler_free, MPI_Errhandler *errhandler);
FARSIDE_CALL(Errhandler_toint, MPI_Errhandler errhandler);
FARSIDE_RETURNS(MPI_Errhandler, Errhandler_fromint, int errhandler);

/* ---- Groups ----------------------------------------------------------------------------------- */

FARSIDE_CALL(Comm_group, MPI_Comm comm, MPI_Group *group);
FARSIDE_CALL(Group_size, MPI_Group group, int *size);
FARSIDE_CALL(Group_rank, MPI_Group group, int *rank);
FARSIDE_CALL(Group_compare, MPI_Group group1, MPI_Group group2, int *result);
FARSIDE_CALL(Group_translate_ranks, MPI_Group group1, int n, const int ranks1[], MPI_Group group2,
             int ranks2[]);
FARSIDE_CALL(Group_union, MPI_Group group1, MPI_Group group2, MPI_Group *newgroup);
FARSIDE_CALL(Group_intersection, MPI_Group group1, MPI_Group group2, MPI_Group *newgroup);
FARSIDE_CALL(Group_difference, MPI_Group group1, MPI_Group group2, MPI_Group *newgroup);
FARSIDE_CALL(Group_incl, MPI_Group group, int n, const int ranks[], MPI_Group *newgroup);
FARSIDE_CALL(Group_excl, MPI_Group group, int n, const int ranks[], MPI_Group *newgroup);
FARSIDE_CALL(Group_range_incl, MPI_Group group, int n, int ranges[][3], MPI_Group *newgroup);
FARSIDE_CALL(Group_range_excl, MPI_Group group, int n, int ranges[][3], MPI_Group *newgroup);
FARSIDE_CALL(Group_free, MPI_Group *group);
FARSIDE_CALL(Group_toint, MPI_Group group);
FARSIDE_RETURNS(MPI_Group, Group_fromint, int group);

/* ---- Communicators ---------------------------------------------------------------------------- */

FARSIDE_CALL(Comm_rank, MPI_Comm comm, int *rank);
FARSIDE_CALL(Comm_size, MPI_Comm comm, int *size);
FARSIDE_CALL(Comm_test_inter, MPI_Comm comm, int *flag);
FARSIDE_CALL(Comm_set_name, MPI_Comm comm, const char *name);
FARSIDE_CALL(Comm_get_name, MPI_Comm comm, char *name, int *resultlen);
FARSIDE_CALL(Comm_toint, MPI_Comm comm);
FARSIDE_RETURNS(MPI_Comm, Comm_fromint, int comm);

FARSIDE_CALL(Comm_dup, MPI_Comm comm, MPI_Comm *newcomm);
FARSIDE_CALL(Comm_dup_with_info, MPI_Comm comm, MPI_Info info, MPI_Comm *newcomm);
FARSIDE_CALL(Comm_idup, MPI_Comm comm, MPI_Comm *newcomm, MPI_Request *request);
FARSIDE_CALL(Comm_idup_with_info, MPI_Comm comm, MPI_Info info, MPI_Comm *newcomm,
             MPI_Request *request);
FARSIDE_CALL(Comm_create, MPI_Comm comm, MPI_Group group, MPI_Comm *newcomm);
FARSIDE_CALL(Comm_create_group, MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *newcomm);
FARSIDE_CALL(Comm_create_from_group, MPI_Group group, const char *stringtag, MPI_Info info,
             MPI_Errhandler errhandler, MPI_Comm *newcomm);
FARSIDE_CALL(Comm_split, MPI_Comm comm, int color, int key, MPI_Comm *newcomm);
FARSIDE_CALL(Comm_split_type, MPI_Comm comm, int split_type, int key, MPI_Info info,
             MPI_Comm *newcomm);
FARSIDE_CALL(Comm_compare, MPI_Comm comm1, MPI_Comm comm2, int *result);
FARSIDE_CALL(Comm_free, MPI_Comm *comm);
FARSIDE_CALL(Comm_disconnect, MPI_Comm *comm);
FARSIDE_CALL(Comm_set_info, MPI_Comm comm, MPI_Info info);
FARSIDE_CALL(Comm_get_info, MPI_Comm comm, MPI_Info *info_used);

FARSIDE_CALL(Intercomm_create, MPI_Comm local_comm, int local_leader, MPI_Comm peer_comm,
             int remote_leader, int tag, MPI_Comm *newintercomm);
FARSIDE_CALL(Intercomm_create_from_groups, MPI_Group local_group, int local_leader,
             MPI_Group remote_group, int remote_leader, const char *stringtag, MPI_Info info,
             MPI_Errhandler errhandler, MPI_Comm *newintercomm);
FARSIDE_CALL(Intercomm_merge, MPI_Comm intercomm, int high, MPI_Comm *newintracomm);
FARSIDE_CALL(Comm_remote_size, MPI_Comm comm, int *size);
FARSIDE_CALL(Comm_remote_group, MPI_Comm comm, MPI_Group *group);

FARSIDE_CALL(Comm_create_keyval, MPI_Comm_copy_attr_function *copy_fn,
             MPI_Comm_delete_attr_function *delete_fn, int *keyval, void *extra_state);
FARSIDE_CALL(Comm_free_keyval, int *keyval);
FARSIDE_CALL(Comm_set_attr, MPI_Comm comm, int keyval, void *value);
FARSIDE_CALL(Comm_get_attr, MPI_Comm comm, int keyval, void *value, int *flag);
FARSIDE_CALL(Comm_delete_attr, MPI_Comm comm, int keyval);
FARSIDE_CALL(Keyval_create, MPI_Copy_function *copy_fn, MPI_Delete_function *delete_fn, int *keyval,
             void *extra_state);
FARSIDE_CALL(Keyval_free, int *keyval);
FARSIDE_CALL(Attr_put, MPI_Comm comm, int keyval, void *value);
FARSIDE_CALL(Attr_get, MPI_Comm comm, int keyval, void *value, int *flag);
FARSIDE_CALL(Attr_delete, MPI_Comm comm, int keyval);

/* ---- Topologies ------------------------------------------------------------------------------- */

FARSIDE_CALL(Topo_test, MPI_Comm comm, int *status);

FARSIDE_CALL(Dims_create, int nnodes, int ndims, int dims[]);
FARSIDE_CALL(Cart_create, MPI_Comm comm, int ndims, const int dims[], const int periods[],
             int reorder, MPI_Comm *newcomm);
FARSIDE_CALL(Cart_map, MPI_Comm comm, int ndims, const int dims[], const int periods[],
             int *newrank);
FARSIDE_CALL(Cart_sub, MPI_Comm comm, const int remain_dims[], MPI_Comm *newcomm);
FARSIDE_CALL(Cartdim_get, MPI_Comm comm, int *ndims);
FARSIDE_CALL(Cart_get, MPI_Comm comm, int maxdims, int dims[], int periods[], int coords[]);
FARSIDE_CALL(Cart_coords, MPI_Comm comm, int rank, int maxdims, int coords[]);
FARSIDE_CALL(Cart_rank, MPI_Comm comm, const int coords[], int *rank);
FARSIDE_CALL(Cart_shift, MPI_Comm comm, int direction, int disp, int *source, int *dest);

FARSIDE_CALL(Graph_create, MPI_Comm comm, int nnodes, const int indx[], const int edges[],
             int reorder, MPI_Comm *newcomm);
FARSIDE_CALL(Graph_map, MPI_Comm comm, int nnodes, const int indx[], const int edges[],
             int *newrank);
FARSIDE_CALL(Graphdims_get, MPI_Comm comm, int *nnodes, int *nedges);
FARSIDE_CALL(Graph_get, MPI_Comm comm, int maxindex, int maxedges, int indx[], int edges[]);
FARSIDE_CALL(Graph_neighbors_count, MPI_Comm comm, int rank, int *nneighbors);
FARSIDE_CALL(Graph_neighbors, MPI_Comm comm, int rank, int maxneighbors, int neighbors[]);

/* Weights are declared as pointers: GCC warns when MPI_UNWEIGHTED is passed for an array. */
FARSIDE_CALL(Dist_graph_create_adjacent, MPI_Comm comm, int indegree, const int sources[],
             const int *sourceweights, int outdegree, const int destinations[],
             const int *destweights, MPI_Info info, int reorder, MPI_Comm *newcomm);
FARSIDE_CALL(Dist_graph_create, MPI_Comm comm, int n, const int sources[], const int degrees[],
             const int destinations[], const int *weights, MPI_Info info, int reorder,
             MPI_Comm *newcomm);
FARSIDE_CALL(Dist_graph_neighbors_count, MPI_Comm comm, int *indegree, int *outdegree,
             int *weighted);
FARSIDE_CALL(Dist_graph_neighbors, MPI_Comm comm, int maxindegree, int sources[],
             int *sourceweights, int maxoutdegree, int destinations[], int *destweights);

/* ---- Datatypes -------------------------------------------------------------------------------- */

FARSIDE_CALL(Type_contiguous, int count, MPI_Datatype oldtype, MPI_Datatype *newtype);
FARSIDE_CALL(Type_contiguous_c, MPI_Count count, MPI_Datatype oldtype, MPI_Datatype *newtype);
FARSIDE_CALL(Type_vector, int count, int blocklength, int stride, MPI_Datatype oldtype,
             MPI_Datatype *newtype);
FARSIDE_CALL(Type_vector_c, MPI_Count count, MPI_Count blocklength, MPI_Count stride,
             MPI_Datatype oldtype, MPI_Datatype *newtype);
FARSIDE_CALL(Type_create_hvector, int count, int blocklength, MPI_Aint stride, MPI_Datatype oldtype,
             MPI_Datatype *newtype);
FARSIDE_CALL(Type_create_hvector_c, MPI_Count count, MPI_Count blocklength, MPI_Count stride,
             MPI_Datatype oldtype, MPI_Datatype *newtype);
FARSIDE_CALL(Type_indexed, int count, const int blocklengths[], const int displacements[],
             MPI_Datatype oldtype, MPI_Datatype *newtype);
FARSIDE_CALL(Type_indexed_c, MPI_Count count, const MPI_Count blocklengths[],
             const MPI_Count displacements[], MPI_Datatype oldtype, MPI_Datatype *newtype);
FARSIDE_CALL(Type_create_hindexed, int count, const int blocklengths[],
             const MPI_Aint displacements[], MPI_Datatype oldtype, MPI_Datatype *newtype);
FARSIDE_CALL(Type_create_hindexed_c, MPI_Count count, const MPI_Count blocklengths[],
             const MPI_Count displacements[], MPI_Datatype oldtype, MPI_Datatype *newtype);
FARSIDE_CALL(Type_create_indexed_block, int count, int blocklength, const int displacements[],
             MPI_Datatype oldtype, MPI_Datatype *newtype);
FARSIDE_CALL(Type_create_indexed_block_c, MPI_Count count, MPI_Count blocklength,
             const MPI_Count displacements[], MPI_Datatype oldtype, MPI_Datatype *newtype);
FARSIDE_CALL(Type_create_hindexed_block, int count, int blocklength, const MPI_Aint displacements[],
             MPI_Datatype oldtype, MPI_Datatype *newtype);
FARSIDE_CALL(Type_create_hindexed_block_c, MPI_Count count, MPI_Count blocklength,
             const MPI_Count displacements[], MPI_Datatype oldtype, MPI_Datatype *newtype);
FARSIDE_CALL(Type_create_struct, int count, const int blocklengths[],
             const MPI_Aint displacements[], const MPI_Datatype types[], MPI_Datatype *newtype);
FARSIDE_CALL(Type_create_struct_c, MPI_Count count, const MPI_Count blocklengths[],
             const MPI_Count displacements[], const MPI_Datatype types[], MPI_Datatype *newtype);
FARSIDE_CALL(Type_create_subarray, int ndims, const int sizes[], const int subsizes[],
             const int starts[], int order, MPI_Datatype oldtype, MPI_Datatype *newtype);
FARSIDE_CALL(Type_create_subarray_c, int ndims, const MPI_Count sizes[], const MPI_Count subsizes[],
             const MPI_Count starts[], int order, MPI_Datatype oldtype, MPI_Datatype *newtype);
FARSIDE_CALL(Type_create_darray, int size, int rank, int ndims, const int gsizes[],
             const int distribs[], const int dargs[], const int psizes[], int order,
             MPI_Datatype oldtype, MPI_Datatype *newtype);
FARSIDE_CALL(Type_create_darray_c, int size, int rank, int ndims, const MPI_Count gsizes[],
             const int distribs[], const int dargs[], const int psizes[], int order,
             MPI_Datatype oldtype, MPI_Datatype *newtype);
FARSIDE_CALL(Type_create_resized, MPI_Datatype oldtype, MPI_Aint lb, MPI_Aint extent,
             MPI_Datatype *newtype);
FARSIDE_CALL(Type_create_resized_c, MPI_Datatype oldtype, MPI_Count lb, MPI_Count extent,
             MPI_Datatype *newtype);
FARSIDE_CALL(Type_dup, MPI_Datatype oldtype, MPI_Datatype *newtype);
FARSIDE_CALL(Type_commit, MPI_Datatype *datatype);
FARSIDE_CALL(Type_free, MPI_Datatype *datatype);
FARSIDE_CALL(Get_address, const void *location, MPI_Aint *address);

FARSIDE_CALL(Type_create_f90_integer, int r, MPI_Datatype *newtype);
FARSIDE_CALL(Type_create_f90_real, int p, int r, MPI_Datatype *newtype);
FARSIDE_CALL(Type_create_f90_complex, int p, int r, MPI_Datatype *newtype);
FARSIDE_CALL(Type_match_size, int typeclass, int size, MPI_Datatype *datatype);
FARSIDE_CALL(Type_get_value_index, MPI_Datatype value_type, MPI_Datatype index_type,
             MPI_Datatype *pair_type);

FARSIDE_CALL(Type_get_envelope, MPI_Datatype datatype, int *num_integers, int *num_addresses,
             int *num_datatypes, int *combiner);
FARSIDE_CALL(Type_get_envelope_c, MPI_Datatype datatype, MPI_Count *num_integers,
             MPI_Count *num_addresses, MPI_Count *num_large_counts, MPI_Count *num_datatypes,
             int *combiner);
FARSIDE_CALL(Type_get_contents, MPI_Datatype datatype, int max_integers, int max_addresses,
             int max_datatypes, int integers[], MPI_Aint addresses[], MPI_Datatype datatypes[]);
FARSIDE_CALL(Type_get_contents_c, MPI_Datatype datatype, MPI_Count max_integers,
             MPI_Count max_addresses, MPI_Count max_large_counts, MPI_Count max_datatypes,
             int integers[], MPI_Aint addresses[], MPI_Count large_counts[],
             MPI_Datatype datatypes[]);

FARSIDE_CALL(Type_size, MPI_Datatype datatype, int *size);
FARSIDE_CALL(Type_size_c, MPI_Datatype datatype, MPI_Count *size);
FARSIDE_CALL(Type_size_x, MPI_Datatype datatype, MPI_Count *size);
FARSIDE_CALL(Type_get_extent, MPI_Datatype datatype, MPI_Aint *lb, MPI_Aint *extent);
FARSIDE_CALL(Type_get_extent_c, MPI_Datatype datatype, MPI_Count *lb, MPI_Count *extent);
FARSIDE_CALL(Type_get_extent_x, MPI_Datatype datatype, MPI_Count *lb, MPI_Count *extent);
FARSIDE_CALL(Type_get_true_extent, MPI_Datatype datatype, MPI_Aint *lb, MPI_Aint *extent);
FARSIDE_CALL(Type_get_true_extent_c, MPI_Datatype datatype, MPI_Count *lb, MPI_Count *extent);
FARSIDE_CALL(Type_get_true_extent_x, MPI_Datatype datatype, MPI_Count *lb, MPI_Count *extent);
FARSIDE_CALL(Type_set_name, MPI_Datatype datatype, const char *name);
FARSIDE_CALL(Type_get_name, MPI_Datatype datatype, char *name, int *resultlen);
FARSIDE_CALL(Type_toint, MPI_Datatype datatype);
FARSIDE_RETURNS(MPI_Datatype, Type_fromint, int datatype);

FARSIDE_CALL(Type_create_keyval, MPI_Type_copy_attr_function *copy_fn,
             MPI_Type_delete_attr_function *delete_fn, int *keyval, void *extra_state);
FARSIDE_CALL(Type_free_keyval, int *keyval);
FARSIDE_CALL(Type_set_attr, MPI_Datatype datatype, int keyval, void *value);
FARSIDE_CALL(Type_get_attr, MPI_Datatype datatype, int keyval, void *value, int *flag);
FARSIDE_CALL(Type_delete_attr, MPI_Datatype datatype, int keyval);

FARSIDE_CALL(Pack, const void *inbuf, int incount, MPI_Datatype datatype, void *outbuf, int outsize,
             int *position, MPI_Comm comm);
FARSIDE_CALL(Pack_c, const void *inbuf, MPI_Count incount, MPI_Datatype datatype, void *outbuf,
             MPI_Count outsize, MPI_Count *position, MPI_Comm comm);
FARSIDE_CALL(Unpack, const void *inbuf, int insize, int *position, void *outbuf, int outcount,
             MPI_Datatype datatype, MPI_Comm comm);
FARSIDE_CALL(Unpack_c, const void *inbuf, MPI_Count insize, MPI_Count *position, void *outbuf,
             MPI_Count outcount, MPI_Datatype datatype, MPI_Comm comm);
FARSIDE_CALL(Pack_size, int incount, MPI_Datatype datatype, MPI_Comm comm, int *size);
FARSIDE_CALL(Pack_size_c, MPI_Count incount, MPI_Datatype datatype, MPI_Comm comm, MPI_Count *size);
FARSIDE_CALL(Pack_external, const char *datarep, const void *inbuf, int incount,
             MPI_Datatype datatype, void *outbuf, MPI_Aint outsize, MPI_Aint *position);
FARSIDE_CALL(Pack_external_c, const char *datarep, const void *inbuf, MPI_Count incount,
             MPI_Datatype datatype, void *outbuf, MPI_Count outsize, MPI_Count *position);
FARSIDE_CALL(Unpack_external, const char *datarep, const void *inbuf, MPI_Aint insize,
             MPI_Aint *position, void *outbuf, int outcount, MPI_Datatype datatype);
FARSIDE_CALL(Unpack_external_c, const char *datarep, const void *inbuf, MPI_Count insize,
             MPI_Count *position, void *outbuf, MPI_Count outcount, MPI_Datatype datatype);
FARSIDE_CALL(Pack_external_size, const char *datarep, int incount, MPI_Datatype datatype,
             MPI_Aint *size);
FARSIDE_CALL(Pack_external_size_c, const char *datarep, MPI_Count incount, MPI_Datatype datatype,
             MPI_Count *size);

/* ---- Messages and requests -------------------------------------------------------------------- */

FARSIDE_CALL(Send, const void *buf, int count, MPI_Datatype datatype, int dest, int tag,
             MPI_Comm comm);
FARSIDE_CALL(Send_c, const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
             MPI_Comm comm);
FARSIDE_CALL(Ssend, const void *buf, int count, MPI_Datatype datatype, int dest, int tag,
             MPI_Comm comm);
FARSIDE_CALL(Ssend_c, const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
             MPI_Comm comm);
FARSIDE_CALL(Rsend, const void *buf, int count, MPI_Datatype datatype, int dest, int tag,
             MPI_Comm comm);
FARSIDE_CALL(Rsend_c, const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
             MPI_Comm comm);
FARSIDE_CALL(Recv, void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
             MPI_Status *status);
FARSIDE_CALL(Recv_c, void *buf, MPI_Count count, MPI_Datatype datatype, int source, int tag,
             MPI_Comm comm, MPI_Status *status);
FARSIDE_CALL(Sendrecv, const void *sendbuf, int sendcount, MPI_Datatype sendtype, int dest,
             int sendtag, void *recvbuf, int recvcount, MPI_Datatype recvtype, int source,
             int recvtag, MPI_Comm comm, MPI_Status *status);
FARSIDE_CALL(Sendrecv_c, const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, int dest,
             int sendtag, void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, int source,
             int recvtag, MPI_Comm comm, MPI_Status *status);
FARSIDE_CALL(Sendrecv_replace, void *buf, int count, MPI_Datatype datatype, int dest, int sendtag,
             int source, int recvtag, MPI_Comm comm, MPI_Status *status);
FARSIDE_CALL(Sendrecv_replace_c, void *buf, MPI_Count count, MPI_Datatype datatype, int dest,
             int sendtag, int source, int recvtag, MPI_Comm comm, MPI_Status *status);
FARSIDE_CALL(Probe, int source, int tag, MPI_Comm comm, MPI_Status *status);
FARSIDE_CALL(Iprobe, int source, int tag, MPI_Comm comm, int *flag, MPI_Status *status);

FARSIDE_CALL(Isend, const void *buf, int count, MPI_Datatype datatype, int dest, int tag,
             MPI_Comm comm, MPI_Request *request);
FARSIDE_CALL(Isend_c, const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
             MPI_Comm comm, MPI_Request *request);
FARSIDE_CALL(Issend, const void *buf, int count, MPI_Datatype datatype, int dest, int tag,
             MPI_Comm comm, MPI_Request *request);
FARSIDE_CALL(Issend_c, const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
             MPI_Comm comm, MPI_Request *request);
FARSIDE_CALL(Irsend, const void *buf, int count, MPI_Datatype datatype, int dest, int tag,
             MPI_Comm comm, MPI_Request *request);
FARSIDE_CALL(Irsend_c, const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
             MPI_Comm comm, MPI_Request *request);
FARSIDE_CALL(Irecv, void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
             MPI_Request *request);
FARSIDE_CALL(Irecv_c, void *buf, MPI_Count count, MPI_Datatype datatype, int source, int tag,
             MPI_Comm comm, MPI_Request *request);
FARSIDE_CALL(Isendrecv, const void *sendbuf, int sendcount, MPI_Datatype sendtype, int dest,
             int sendtag, void *recvbuf, int recvcount, MPI_Datatype recvtype, int source,
             int recvtag, MPI_Comm comm, MPI_Request *request);
FARSIDE_CALL(Isendrecv_c, const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, int dest,
             int sendtag, void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, int source,
             int recvtag, MPI_Comm comm, MPI_Request *request);
FARSIDE_CALL(Isendrecv_replace, void *buf, int count, MPI_Datatype datatype, int dest, int sendtag,
             int source, int recvtag, MPI_Comm comm, MPI_Request *request);
FARSIDE_CALL(Isendrecv_replace_c, void *buf, MPI_Count count, MPI_Datatype datatype, int dest,
             int sendtag, int source, int recvtag, MPI_Comm comm, MPI_Request *request);

FARSIDE_CALL(Send_init, const void *buf, int count, MPI_Datatype datatype, int dest, int tag,
             MPI_Comm comm, MPI_Request *request);
FARSIDE_CALL(Send_init_c, const void *buf, MPI_Count count, MPI_Datatype datatype, int dest,
             int tag, MPI_Comm comm, MPI_Request *request);
FARSIDE_CALL(Ssend_init, const void *buf, int count, MPI_Datatype datatype, int dest, int tag,
             MPI_Comm comm, MPI_Request *request);
FARSIDE_CALL(Ssend_init_c, const void *buf, MPI_Count count, MPI_Datatype datatype, int dest,
             int tag, MPI_Comm comm, MPI_Request *request);
FARSIDE_CALL(Rsend_init, const void *buf, int count, MPI_Datatype datatype, int dest, int tag,
             MPI_Comm comm, MPI_Request *request);
FARSIDE_CALL(Rsend_init_c, const void *buf, MPI_Count count, MPI_Datatype datatype, int dest,
             int tag, MPI_Comm comm, MPI_Request *request);
FARSIDE_CALL(Recv_init, void *buf, int count, MPI_Datatype datatype, int source, int tag,
             MPI_Comm comm, MPI_Request *request);
FARSIDE_CALL(Recv_init_c, void *buf, MPI_Count count, MPI_Datatype datatype, int source, int tag,
             MPI_Comm comm, MPI_Request *request);

FARSIDE_CALL(Bsend, const void *buf, int count, MPI_Datatype datatype, int dest, int tag,
             MPI_Comm comm);
FARSIDE_CALL(Bsend_c, const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
             MPI_Comm comm);
FARSIDE_CALL(Ibsend, const void *buf, int count, MPI_Datatype datatype, int dest, int tag,
             MPI_Comm comm, MPI_Request *request);
FARSIDE_CALL(Ibsend_c, const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
             MPI_Comm comm, MPI_Request *request);
FARSIDE_CALL(Bsend_init, const void *buf, int count, MPI_Datatype datatype, int dest, int tag,
             MPI_Comm comm, MPI_Request *request);
FARSIDE_CALL(Bsend_init_c, const void *buf, MPI_Count count, MPI_Datatype datatype, int dest,
             int tag, MPI_Comm comm, MPI_Request *request);
FARSIDE_CALL(Buffer_attach, void *buffer, int size);
FARSIDE_CALL(Buffer_attach_c, void *buffer, MPI_Count size);
FARSIDE_CALL(Buffer_detach, void *buffer_addr, int *size);
FARSIDE_CALL(Buffer_detach_c, void *buffer_addr, MPI_Count *size);
FARSIDE_CALL(Buffer_flush, void);
FARSIDE_CALL(Buffer_iflush, MPI_Request *request);
FARSIDE_CALL(Comm_attach_buffer, MPI_Comm comm, void *buffer, int size);
FARSIDE_CALL(Comm_attach_buffer_c, MPI_Comm comm, void *buffer, MPI_Count size);
FARSIDE_CALL(Comm_detach_buffer, MPI_Comm comm, void *buffer_addr, int *size);
FARSIDE_CALL(Comm_detach_buffer_c, MPI_Comm comm, void *buffer_addr, MPI_Count *size);
FARSIDE_CALL(Comm_flush_buffer, MPI_Comm comm);
FARSIDE_CALL(Comm_iflush_buffer, MPI_Comm comm, MPI_Request *request);
FARSIDE_CALL(Session_attach_buffer, MPI_Session session, void *buffer, int size);
FARSIDE_CALL(Session_attach_buffer_c, MPI_Session session, void *buffer, MPI_Count size);
FARSIDE_CALL(Session_detach_buffer, MPI_Session session, void *buffer_addr, int *size);
FARSIDE_CALL(Session_detach_buffer_c, MPI_Session session, void *buffer_addr, MPI_Count *size);
FARSIDE_CALL(Session_flush_buffer, MPI_Session session);
FARSIDE_CALL(Session_iflush_buffer, MPI_Session session, MPI_Request *request);

FARSIDE_CALL(Mprobe, int source, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status);
FARSIDE_CALL(Improbe, int source, int tag, MPI_Comm comm, int *flag, MPI_Message *message,
             MPI_Status *status);
FARSIDE_CALL(Mrecv, void *buf, int count, MPI_Datatype datatype, MPI_Message *message,
             MPI_Status *status);
FARSIDE_CALL(Mrecv_c, void *buf, MPI_Count count, MPI_Datatype datatype, MPI_Message *message,
             MPI_Status *status);
FARSIDE_CALL(Imrecv, void *buf, int count, MPI_Datatype datatype, MPI_Message *message,
             MPI_Request *request);
FARSIDE_CALL(Imrecv_c, void *buf, MPI_Count count, MPI_Datatype datatype, MPI_Message *message,
             MPI_Request *request);
FARSIDE_CALL(Message_toint, MPI_Message message);
FARSIDE_RETURNS(MPI_Message, Message_fromint, int message);

FARSIDE_CALL(Psend_init, const void *buf, int partitions, MPI_Count count, MPI_Datatype datatype,
             int dest, int tag, MPI_Comm comm, MPI_Info info, MPI_Request *request);
FARSIDE_CALL(Precv_init, void *buf, int partitions, MPI_Count count, MPI_Datatype datatype,
             int source, int tag, MPI_Comm comm, MPI_Info info, MPI_Request *request);
FARSIDE_CALL(Pready, int partition, MPI_Request request);
FARSIDE_CALL(Pready_range, int partition_low, int partition_high, MPI_Request request);
FARSIDE_CALL(Pready_list, int length, const int partitions[], MPI_Request request);
FARSIDE_CALL(Parrived, MPI_Request request, int partition, int *flag);

FARSIDE_CALL(Start, MPI_Request *request);
FARSIDE_CALL(Startall, int count, MPI_Request requests[]);
FARSIDE_CALL(Wait, MPI_Request *request, MPI_Status *status);
FARSIDE_CALL(Waitall, int count, MPI_Request requests[], MPI_Status *statuses);
FARSIDE_CALL(Waitany, int count, MPI_Request requests[], int *indx, MPI_Status *status);
FARSIDE_CALL(Waitsome, int incount, MPI_Request requests[], int *outcount, int indices[],
             MPI_Status *statuses);
FARSIDE_CALL(Test, MPI_Request *request, int *flag, MPI_Status *status);
FARSIDE_CALL(Testall, int count, MPI_Request requests[], int *flag, MPI_Status *statuses);
FARSIDE_CALL(Testany, int count, MPI_Request requests[], int *indx, int *flag, MPI_Status *status);
FARSIDE_CALL(Testsome, int incount, MPI_Request requests[], int *outcount, int indices[],
             MPI_Status *statuses);
FARSIDE_CALL(Request_get_status, MPI_Request request, int *flag, MPI_Status *status);
FARSIDE_CALL(Request_get_status_all, int count, const MPI_Request requests[], int *flag,
             MPI_Status *statuses);
FARSIDE_CALL(Request_get_status_any, int count, const MPI_Request requests[], int *indx, int *flag,
             MPI_Status *status);
FARSIDE_CALL(Request_get_status_some, int incount, const MPI_Request requests[], int *outcount,
             int indices[], MPI_Status *statuses);
FARSIDE_CALL(Grequest_start, MPI_Grequest_query_function *query_fn,
             MPI_Grequest_free_function *free_fn, MPI_Grequest_cancel_function *cancel_fn,
             void *extra_state, MPI_Request *request);
FARSIDE_CALL(Grequest_complete, MPI_Request request);
FARSIDE_CALL(Cancel, MPI_Request *request);
FARSIDE_CALL(Request_free, MPI_Request *request);
FARSIDE_CALL(Request_toint, MPI_Request request);
FARSIDE_RETURNS(MPI_Request, Request_fromint, int request);

FARSIDE_CALL(Get_count, const MPI_Status *status, MPI_Datatype datatype, int *count);
FARSIDE_CALL(Get_count_c, const MPI_Status *status, MPI_Datatype datatype, MPI_Count *count);
FARSIDE_CALL(Get_elements, const MPI_Status *status, MPI_Datatype datatype, int *count);
FARSIDE_CALL(Get_elements_c, const MPI_Status *status, MPI_Datatype datatype, MPI_Count *count);
FARSIDE_CALL(Get_elements_x, const MPI_Status *status, MPI_Datatype datatype, MPI_Count *count);
FARSIDE_CALL(Test_cancelled, const MPI_Status *status, int *flag);
FARSIDE_CALL(Status_get_source, const MPI_Status *status, int *source);
FARSIDE_CALL(Status_get_tag, const MPI_Status *status, int *tag);
FARSIDE_CALL(Status_get_error, const MPI_Status *status, int *error);
FARSIDE_CALL(Status_set_source, MPI_Status *status, int source);
FARSIDE_CALL(Status_set_tag, MPI_Status *status, int tag);
FARSIDE_CALL(Status_set_error, MPI_Status *status, int error);
FARSIDE_CALL(Status_set_cancelled, MPI_Status *status, int flag);
FARSIDE_CALL(Status_set_elements, MPI_Status *status, MPI_Datatype datatype, int count);
FARSIDE_CALL(Status_set_elements_c, MPI_Status *status, MPI_Datatype datatype, MPI_Count count);
FARSIDE_CALL(Status_set_elements_x, MPI_Status *status, MPI_Datatype datatype, MPI_Count count);

/* ---- Collectives ------------------------------------------------------------------------------ */

FARSIDE_CALL(Barrier, MPI_Comm comm);
FARSIDE_CALL(Ibarrier, MPI_Comm comm, MPI_Request *request);
FARSIDE_CALL(Barrier_init, MPI_Comm comm, MPI_Info info, MPI_Request *request);

/* Declares a collective's blocking, nonblocking and persistent call. `c` is empty, or _c. */
#define FARSIDE_FORMS(c, name, nonblocking, ...) \
    FARSIDE_CALL(name##c, __VA_ARGS__, MPI_Comm comm); \
    FARSIDE_CALL(nonblocking##c, __VA_ARGS__, MPI_Comm comm, MPI_Request *request); \
    FARSIDE_CALL(name##_init##c, __VA_ARGS__, MPI_Comm comm, MPI_Info info, MPI_Request *request)

#define FARSIDE_COLLECTIVES(c, Count, Displ) \
    FARSIDE_FORMS(c, Bcast, Ibcast, void *buffer, Count count, MPI_Datatype datatype, int root); \
    FARSIDE_FORMS(c, Gather, Igather, const void *sendbuf, Count sendcount, MPI_Datatype sendtype, \
                  void *recvbuf, Count recvcount, MPI_Datatype recvtype, int root); \
    FARSIDE_FORMS(c, Gatherv, Igatherv, const void *sendbuf, Count sendcount, \
                  MPI_Datatype sendtype, void *recvbuf, const Count recvcounts[], \
                  const Displ displs[], MPI_Datatype recvtype, int root); \
    FARSIDE_FORMS(c, Scatter, Iscatter, const void *sendbuf, Count sendcount, \
                  MPI_Datatype sendtype, void *recvbuf, Count recvcount, MPI_Datatype recvtype, \
                  int root); \
    FARSIDE_FORMS(c, Scatterv, Iscatterv, const void *sendbuf, const Count sendcounts[], \
                  const Displ displs[], MPI_Datatype sendtype, void *recvbuf, Count recvcount, \
                  MPI_Datatype recvtype, int root); \
    FARSIDE_FORMS(c, Allgather, Iallgather, const void *sendbuf, Count sendcount, \
                  MPI_Datatype sendtype, void *recvbuf, Count recvcount, MPI_Datatype recvtype); \
    FARSIDE_FORMS(c, Allgatherv, Iallgatherv, const void *sendbuf, Count sendcount, \
                  MPI_Datatype sendtype, void *recvbuf, const Count recvcounts[], \
                  const Displ displs[], MPI_Datatype recvtype); \
    FARSIDE_FORMS(c, Alltoall, Ialltoall, const void *sendbuf, Count sendcount, \
                  MPI_Datatype sendtype, void *recvbuf, Count recvcount, MPI_Datatype recvtype); \
    FARSIDE_FORMS(c, Alltoallv, Ialltoallv, const void *sendbuf, const Count sendcounts[], \
                  const Displ sdispls[], MPI_Datatype sendtype, void *recvbuf, \
                  const Count recvcounts[], const Displ rdispls[], MPI_Datatype recvtype); \
    FARSIDE_FORMS(c, Alltoallw, Ialltoallw, const void *sendbuf, const Count sendcounts[], \
                  const Displ sdispls[], const MPI_Datatype sendtypes[], void *recvbuf, \
                  const Count recvcounts[], const Displ rdispls[], \
                  const MPI_Datatype recvtypes[]); \
    FARSIDE_FORMS(c, Reduce, Ireduce, const void *sendbuf, void *recvbuf, Count count, \
                  MPI_Datatype datatype, MPI_Op op, int root); \
    FARSIDE_FORMS(c, Allreduce, Iallreduce, const void *sendbuf, void *recvbuf, Count count, \
                  MPI_Datatype datatype, MPI_Op op); \
    FARSIDE_FORMS(c, Reduce_scatter_block, Ireduce_scatter_block, const void *sendbuf, \
                  void *recvbuf, Count recvcount, MPI_Datatype datatype, MPI_Op op); \
    FARSIDE_FORMS(c, Reduce_scatter, Ireduce_scatter, const void *sendbuf, void *recvbuf, \
                  const Count recvcounts[], MPI_Datatype datatype, MPI_Op op); \
    FARSIDE_FORMS(c, Scan, Iscan, const void *sendbuf, void *recvbuf, Count count, \
                  MPI_Datatype datatype, MPI_Op op); \
    FARSIDE_FORMS(c, Exscan, Iexscan, const void *sendbuf, void *recvbuf, Count count, \
                  MPI_Datatype datatype, MPI_Op op); \
    FARSIDE_FORMS(c, Neighbor_allgather, Ineighbor_allgather, const void *sendbuf, \
                  Count sendcount, MPI_Datatype sendtype, void *recvbuf, Count recvcount, \
                  MPI_Datatype recvtype); \
    FARSIDE_FORMS(c, Neighbor_allgatherv, Ineighbor_allgatherv, const void *sendbuf, \
                  Count sendcount, MPI_Datatype sendtype, void *recvbuf, const Count recvcounts[], \
                  const Displ displs[], MPI_Datatype recvtype); \
    FARSIDE_FORMS(c, Neighbor_alltoall, Ineighbor_alltoall, const void *sendbuf, Count sendcount, \
                  MPI_Datatype sendtype, void *recvbuf, Count recvcount, MPI_Datatype recvtype); \
    FARSIDE_FORMS(c, Neighbor_alltoallv, Ineighbor_alltoallv, const void *sendbuf, \
                  const Count sendcounts[], const Displ sdispls[], MPI_Datatype sendtype, \
                  void *recvbuf, const Count recvcounts[], const Displ rdispls[], \
                  MPI_Datatype recvtype); \
    FARSIDE_FORMS(c, Neighbor_alltoallw, Ineighbor_alltoallw, const void *sendbuf, \
                  const Count sendcounts[], const MPI_Aint sdispls[], \
                  const MPI_Datatype sendtypes[], void *recvbuf, const Count recvcounts[], \
                  const MPI_Aint rdispls[], const MPI_Datatype recvtypes[]); \
    FARSIDE_CALL(Reduce_local##c, const void *inbuf, void *inoutbuf, Count count, \
                 MPI_Datatype datatype, MPI_Op op); \
    FARSIDE_CALL(Op_create##c, MPI_User_function##c *user_fn, int commute, MPI_Op *op)

FARSIDE_COLLECTIVES(, int, int);
FARSIDE_COLLECTIVES(_c, MPI_Count, MPI_Aint);
#undef FARSIDE_COLLECTIVES
#undef FARSIDE_FORMS

FARSIDE_CALL(Op_free, MPI_Op *op);
FARSIDE_CALL(Op_commutative, MPI_Op op, int *commute);
FARSIDE_CALL(Op_toint, MPI_Op op);
FARSIDE_RETURNS(MPI_Op, Op_fromint, int op);

/* ---- Windows ---------------------------------------------------------------------------------- */

FARSIDE_CALL(Win_create, void *base, MPI_Aint size, int disp_unit, MPI_Info info, MPI_Comm comm,
             MPI_Win *win);
FARSIDE_CALL(Win_create_c, void *base, MPI_Aint size, MPI_Aint disp_unit, MPI_Info info,
             MPI_Comm comm, MPI_Win *win);
FARSIDE_CALL(Win_allocate, MPI_Aint size, int disp_unit, MPI_Info info, MPI_Comm comm,
             void *baseptr, MPI_Win *win);
FARSIDE_CALL(Win_allocate_c, MPI_Aint size, MPI_Aint disp_unit, MPI_Info info, MPI_Comm comm,
             void *baseptr, MPI_Win *win);
FARSIDE_CALL(Win_allocate_shared, MPI_Aint size, int disp_unit, MPI_Info info, MPI_Comm comm,
             void *baseptr, MPI_Win *win);
FARSIDE_CALL(Win_allocate_shared_c, MPI_Aint size, MPI_Aint disp_unit, MPI_Info info, MPI_Comm comm,
             void *baseptr, MPI_Win *win);
FARSIDE_CALL(Win_shared_query, MPI_Win win, int rank, MPI_Aint *size, int *disp_unit,
             void *baseptr);
FARSIDE_CALL(Win_shared_query_c, MPI_Win win, int rank, MPI_Aint *size, MPI_Aint *disp_unit,
             void *baseptr);
FARSIDE_CALL(Win_create_dynamic, MPI_Info info, MPI_Comm comm, MPI_Win *win);
FARSIDE_CALL(Win_attach, MPI_Win win, void *base, MPI_Aint size);
FARSIDE_CALL(Win_detach, MPI_Win win, const void *base);
FARSIDE_CALL(Win_free, MPI_Win *win);

FARSIDE_CALL(Win_get_group, MPI_Win win, MPI_Group *group);
FARSIDE_CALL(Win_set_info, MPI_Win win, MPI_Info info);
FARSIDE_CALL(Win_get_info, MPI_Win win, MPI_Info *info_used);
FARSIDE_CALL(Win_set_name, MPI_Win win, const char *win_name);
FARSIDE_CALL(Win_get_name, MPI_Win win, char *win_name, int *resultlen);
FARSIDE_CALL(Win_create_keyval, MPI_Win_copy_attr_function *copy_fn,
             MPI_Win_delete_attr_function *delete_fn, int *win_keyval, void *extra_state);
FARSIDE_CALL(Win_free_keyval, int *win_keyval);
FARSIDE_CALL(Win_set_attr, MPI_Win win, int win_keyval, void *value);
FARSIDE_CALL(Win_get_attr, MPI_Win win, int win_keyval, void *value, int *flag);
FARSIDE_CALL(Win_delete_attr, MPI_Win win, int win_keyval);
FARSIDE_CALL(Win_create_errhandler, MPI_Win_errhandler_function *function,
             MPI_Errhandler *errhandler);
FARSIDE_CALL(Win_set_errhandler, MPI_Win win, MPI_Errhandler errhandler);
FARSIDE_CALL(Win_get_errhandler, MPI_Win win, MPI_Errhandler *errhandler);
FARSIDE_CALL(Win_call_errhandler, MPI_Win win, int errorcode);
FARSIDE_CALL(Win_toint, MPI_Win win);
FARSIDE_RETURNS(MPI_Win, Win_fromint, int win);

FARSIDE_CALL(Win_fence, int assert, MPI_Win win);
FARSIDE_CALL(Win_post, MPI_Group group, int assert, MPI_Win win);
FARSIDE_CALL(Win_start, MPI_Group group, int assert, MPI_Win win);
FARSIDE_CALL(Win_complete, MPI_Win win);
FARSIDE_CALL(Win_wait, MPI_Win win);
FARSIDE_CALL(Win_test, MPI_Win win, int *flag);
FARSIDE_CALL(Win_lock, int lock_type, int rank, int assert, MPI_Win win);
FARSIDE_CALL(Win_unlock, int rank, MPI_Win win);
FARSIDE_CALL(Win_lock_all, int assert, MPI_Win win);
FARSIDE_CALL(Win_unlock_all, MPI_Win win);
FARSIDE_CALL(Win_flush, int rank, MPI_Win win);
FARSIDE_CALL(Win_flush_local, int rank, MPI_Win win);
FARSIDE_CALL(Win_flush_all, MPI_Win win);
FARSIDE_CALL(Win_flush_local_all, MPI_Win win);
FARSIDE_CALL(Win_sync, MPI_Win win);

FARSIDE_CALL(Put, const void *origin_addr, int origin_count, MPI_Datatype origin_datatype,
             int target_rank, MPI_Aint target_disp, int target_count, MPI_Datatype target_datatype,
             MPI_Win win);
FARSIDE_CALL(Put_c, const void *origin_addr, MPI_Count origin_count, MPI_Datatype origin_datatype,
             int target_rank, MPI_Aint target_disp, MPI_Count target_count,
             MPI_Datatype target_datatype, MPI_Win win);
FARSIDE_CALL(Get, void *origin_addr, int origin_count, MPI_Datatype origin_datatype,
             int target_rank, MPI_Aint target_disp, int target_count, MPI_Datatype target_datatype,
             MPI_Win win);
FARSIDE_CALL(Get_c, void *origin_addr, MPI_Count origin_count, MPI_Datatype origin_datatype,
             int target_rank, MPI_Aint target_disp, MPI_Count target_count,
             MPI_Datatype target_datatype, MPI_Win win);
FARSIDE_CALL(Accumulate, const void *origin_addr, int origin_count, MPI_Datatype origin_datatype,
             int target_rank, MPI_Aint target_disp, int target_count, MPI_Datatype target_datatype,
             MPI_Op op, MPI_Win win);
FARSIDE_CALL(Accumulate_c, const void *origin_addr, MPI_Count origin_count,
             MPI_Datatype origin_datatype, int target_rank, MPI_Aint target_disp,
             MPI_Count target_count, MPI_Datatype target_datatype, MPI_Op op, MPI_Win win);
FARSIDE_CALL(Get_accumulate, const void *origin_addr, int origin_count,
             MPI_Datatype origin_datatype, void *result_addr, int result_count,
             MPI_Datatype result_datatype, int target_rank, MPI_Aint target_disp, int target_count,
             MPI_Datatype target_datatype, MPI_Op op, MPI_Win win);
FARSIDE_CALL(Get_accumulate_c, const void *origin_addr, MPI_Count origin_count,
             MPI_Datatype origin_datatype, void *result_addr, MPI_Count result_count,
             MPI_Datatype result_datatype, int target_rank, MPI_Aint target_disp,
             MPI_Count target_count, MPI_Datatype target_datatype, MPI_Op op, MPI_Win win);
FARSIDE_CALL(Fetch_and_op, const void *origin_addr, void *result_addr, MPI_Datatype datatype,
             int target_rank, MPI_Aint target_disp, MPI_Op op, MPI_Win win);
FARSIDE_CALL(Compare_and_swap, const void *origin_addr, const void *compare_addr, void *result_addr,
             MPI_Datatype datatype, int target_rank, MPI_Aint target_disp, MPI_Win win);

FARSIDE_CALL(Rput, const void *origin_addr, int origin_count, MPI_Datatype origin_datatype,
             int target_rank, MPI_Aint target_disp, int target_count, MPI_Datatype target_datatype,
             MPI_Win win, MPI_Request *request);
FARSIDE_CALL(Rput_c, const void *origin_addr, MPI_Count origin_count, MPI_Datatype origin_datatype,
             int target_rank, MPI_Aint target_disp, MPI_Count target_count,
             MPI_Datatype target_datatype, MPI_Win win, MPI_Request *request);
FARSIDE_CALL(Rget, void *origin_addr, int origin_count, MPI_Datatype origin_datatype,
             int target_rank, MPI_Aint target_disp, int target_count, MPI_Datatype target_datatype,
             MPI_Win win, MPI_Request *request);
FARSIDE_CALL(Rget_c, void *origin_addr, MPI_Count origin_count, MPI_Datatype origin_datatype,
             int target_rank, MPI_Aint target_disp, MPI_Count target_count,
             MPI_Datatype target_datatype, MPI_Win win, MPI_Request *request);
FARSIDE_CALL(Raccumulate, const void *origin_addr, int origin_count, MPI_Datatype origin_datatype,
             int target_rank, MPI_Aint target_disp, int target_count, MPI_Datatype target_datatype,
             MPI_Op op, MPI_Win win, MPI_Request *request);
FARSIDE_CALL(Raccumulate_c, const void *origin_addr, MPI_Count origin_count,
             MPI_Datatype origin_datatype, int target_rank, MPI_Aint target_disp,
             MPI_Count target_count, MPI_Datatype target_datatype, MPI_Op op, MPI_Win win,
             MPI_Request *request);
FARSIDE_CALL(Rget_accumulate, const void *origin_addr, int origin_count,
             MPI_Datatype origin_datatype, void *result_addr, int result_count,
             MPI_Datatype result_datatype, int target_rank, MPI_Aint target_disp, int target_count,
             MPI_Datatype target_datatype, MPI_Op op, MPI_Win win, MPI_Request *request);
FARSIDE_CALL(Rget_accumulate_c, const void *origin_addr, MPI_Count origin_count,
             MPI_Datatype origin_datatype, void *result_addr, MPI_Count result_count,
             MPI_Datatype result_datatype, int target_rank, MPI_Aint target_disp,
             MPI_Count target_count, MPI_Datatype target_datatype, MPI_Op op, MPI_Win win,
             MPI_Request *request);

/* ---- What remains of files and spawning ------------------------------------------------------- */

FARSIDE_CALL(Comm_get_parent, MPI_Comm *parent);
FARSIDE_CALL(File_create_errhandler, MPI_File_errhandler_function *function,
             MPI_Errhandler *errhandler);
FARSIDE_CALL(File_set_errhandler, MPI_File file, MPI_Errhandler errhandler);
FARSIDE_CALL(File_get_errhandler, MPI_File file, MPI_Errhandler *errhandler);
FARSIDE_CALL(File_call_errhandler, MPI_File file, int errorcode);
FARSIDE_CALL(File_toint, MPI_File file);
FARSIDE_RETURNS(MPI_File, File_fromint, int file);

#include "mpi_unsupported.h"

#undef FARSIDE_CALL
#undef FARSIDE_RETURNS

#ifdef __cplusplus
}
#endif

#endif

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

/* ---- The environment -------------------------------------------------------------------------- */

FARSIDE_CALL(Get_version, int *version, int *subversion);
FARSIDE_CALL(Get_library_version, char *version, int *resultlen);
FARSIDE_CALL(Abi_get_version, int *abi_major, int *abi_minor);
FARSIDE_CALL(Abi_get_info, MPI_Info *info);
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
FARSIDE_CALL(Comm_create, MPI_Comm comm, MPI_Group group, MPI_Comm *newcomm);
FARSIDE_CALL(Comm_create_group, MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *newcomm);
FARSIDE_CALL(Comm_split, MPI_Comm comm, int color, int key, MPI_Comm *newcomm);
FARSIDE_CALL(Comm_split_type, MPI_Comm comm, int split_type, int key, MPI_Info info,
             MPI_Comm *newcomm);
FARSIDE_CALL(Comm_compare, MPI_Comm comm1, MPI_Comm comm2, int *result);
FARSIDE_CALL(Comm_free, MPI_Comm *comm);
FARSIDE_CALL(Comm_set_info, MPI_Comm comm, MPI_Info info);
FARSIDE_CALL(Comm_get_info, MPI_Comm comm, MPI_Info *info_used);

FARSIDE_CALL(Comm_create_keyval, MPI_Comm_copy_attr_function *copy_fn,
             MPI_Comm_delete_attr_function *delete_fn, int *keyval, void *extra_state);
FARSIDE_CALL(Comm_free_keyval, int *keyval);
FARSIDE_CALL(Comm_set_attr, MPI_Comm comm, int keyval, void *value);
FARSIDE_CALL(Comm_get_attr, MPI_Comm comm, int keyval, void *value, int *flag);
FARSIDE_CALL(Comm_delete_attr, MPI_Comm comm, int keyval);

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

/* ---- Messages and requests -------------------------------------------------------------------- */

/* ---- Collectives ------------------------------------------------------------------------------ */

#undef FARSIDE_CALL
#undef FARSIDE_RETURNS

#ifdef __cplusplus
}
#endif

#endif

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

/* ---- Communicators ---------------------------------------------------------------------------- */

FARSIDE_CALL(Comm_rank, MPI_Comm comm, int *rank);
FARSIDE_CALL(Comm_size, MPI_Comm comm, int *size);
FARSIDE_CALL(Comm_test_inter, MPI_Comm comm, int *flag);
FARSIDE_CALL(Comm_set_name, MPI_Comm comm, const char *name);
FARSIDE_CALL(Comm_get_name, MPI_Comm comm, char *name, int *resultlen);
FARSIDE_CALL(Comm_toint, MPI_Comm comm);
FARSIDE_RETURNS(MPI_Comm, Comm_fromint, int comm);

FARSIDE_CALL(Comm_create_keyval, MPI_Comm_copy_attr_function *copy_fn,
             MPI_Comm_delete_attr_function *delete_fn, int *keyval, void *extra_state);
FARSIDE_CALL(Comm_free_keyval, int *keyval);
FARSIDE_CALL(Comm_set_attr, MPI_Comm comm, int keyval, void *value);
FARSIDE_CALL(Comm_get_attr, MPI_Comm comm, int keyval, void *value, int *flag);
FARSIDE_CALL(Comm_delete_attr, MPI_Comm comm, int keyval);

/* ---- Datatypes -------------------------------------------------------------------------------- */

/* ---- Messages and requests -------------------------------------------------------------------- */

/* ---- Collectives ------------------------------------------------------------------------------ */

#undef FARSIDE_CALL
#undef FARSIDE_RETURNS

#ifdef __cplusplus
}
#endif

#endif

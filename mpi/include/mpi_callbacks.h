/* The types of callbacks, and those of the tools interface. Include <mpi.h>, not this file. */

#ifndef FARSIDE_MPI_CALLBACKS_H
#define FARSIDE_MPI_CALLBACKS_H

#include "mpi_constants.h"

typedef void MPI_Comm_errhandler_function(MPI_Comm *, int *code, ...);
typedef void MPI_File_errhandler_function(MPI_File *, int *code, ...);
typedef void MPI_Session_errhandler_function(MPI_Session *, int *code, ...);
typedef void MPI_Win_errhandler_function(MPI_Win *, int *code, ...);
typedef MPI_Comm_errhandler_function MPI_Comm_errhandler_fn;
typedef MPI_File_errhandler_function MPI_File_errhandler_fn;
typedef MPI_Session_errhandler_function MPI_Session_errhandler_fn;
typedef MPI_Win_errhandler_function MPI_Win_errhandler_fn;

typedef int MPI_Comm_copy_attr_function(MPI_Comm, int key, void *state, void *value, void *copy,
                                        int *copied);
typedef int MPI_Comm_delete_attr_function(MPI_Comm, int key, void *value, void *state);
typedef int MPI_Type_copy_attr_function(MPI_Datatype, int key, void *state, void *value, void *copy,
                                        int *copied);
typedef int MPI_Type_delete_attr_function(MPI_Datatype, int key, void *value, void *state);
typedef int MPI_Win_copy_attr_function(MPI_Win, int key, void *state, void *value, void *copy,
                                       int *copied);
typedef int MPI_Win_delete_attr_function(MPI_Win, int key, void *value, void *state);
/* The names that MPI-1 had. */
typedef MPI_Comm_copy_attr_function MPI_Copy_function;
typedef MPI_Comm_delete_attr_function MPI_Delete_function;

typedef int MPI_Grequest_cancel_function(void *state, int completed);
typedef int MPI_Grequest_free_function(void *state);
typedef int MPI_Grequest_query_function(void *state, MPI_Status *);

typedef void MPI_User_function(void *in, void *inout, int *count, MPI_Datatype *);
typedef void MPI_User_function_c(void *in, void *inout, MPI_Count *count, MPI_Datatype *);

typedef int MPI_Datarep_extent_function(MPI_Datatype, MPI_Aint *extent, void *state);
typedef int MPI_Datarep_conversion_function(void *memory, MPI_Datatype, int count, void *file,
                                            MPI_Offset position, void *state);
typedef int MPI_Datarep_conversion_function_c(void *memory, MPI_Datatype, MPI_Count count,
                                              void *file, MPI_Offset position, void *state);

typedef struct MPI_T_cvar_handle_t *MPI_T_cvar_handle;
typedef struct MPI_T_enum_t *MPI_T_enum;
typedef struct MPI_T_event_instance_t *MPI_T_event_instance;
typedef struct MPI_T_event_registration_t *MPI_T_event_registration;
typedef struct MPI_T_pvar_handle_t *MPI_T_pvar_handle;
typedef struct MPI_T_pvar_session_t *MPI_T_pvar_session;

typedef enum MPI_T_cb_safety {
    MPI_T_CB_REQUIRE_NONE = 0,
    MPI_T_CB_REQUIRE_MPI_RESTRICTED = 3,
    MPI_T_CB_REQUIRE_THREAD_SAFE = 15,
    MPI_T_CB_REQUIRE_ASYNC_SIGNAL_SAFE = 63
} MPI_T_cb_safety;
typedef enum MPI_T_source_order {
    MPI_T_SOURCE_ORDERED = 1,
    MPI_T_SOURCE_UNORDERED = 2
} MPI_T_source_order;

typedef void MPI_T_event_cb_function(MPI_T_event_instance, MPI_T_event_registration,
                                     MPI_T_cb_safety, void *state);
typedef void MPI_T_event_dropped_cb_function(MPI_Count dropped, MPI_T_event_registration,
                                             int source, MPI_T_cb_safety, void *state);
typedef void MPI_T_event_free_cb_function(MPI_T_event_registration, MPI_T_cb_safety, void *state);

#endif

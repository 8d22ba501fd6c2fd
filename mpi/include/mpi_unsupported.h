/* The calls that farside exports but does not support. Include <mpi.h>, not this file.
 *
 * Each raises MPI_ERR_UNSUPPORTED_OPERATION. Those of the tools interface, which has codes of its
 * own and no handlers, return MPI_T_ERR_NOT_SUPPORTED. */

/* ---- File I/O --------------------------------------------------------------------------------- */

FARSIDE_CALL(File_open, MPI_Comm comm, const char *filename, int amode, MPI_Info info, MPI_File *fh);
FARSIDE_CALL(File_close, MPI_File *fh);
FARSIDE_CALL(File_delete, const char *filename, MPI_Info info);
FARSIDE_CALL(File_sync, MPI_File fh);
FARSIDE_CALL(File_preallocate, MPI_File fh, MPI_Offset size);
FARSIDE_CALL(File_set_size, MPI_File fh, MPI_Offset size);
FARSIDE_CALL(File_get_size, MPI_File fh, MPI_Offset *size);
FARSIDE_CALL(File_get_amode, MPI_File fh, int *amode);
FARSIDE_CALL(File_get_group, MPI_File fh, MPI_Group *group);
FARSIDE_CALL(File_set_info, MPI_File fh, MPI_Info info);
FARSIDE_CALL(File_get_info, MPI_File fh, MPI_Info *info_used);
FARSIDE_CALL(File_set_atomicity, MPI_File fh, int flag);
FARSIDE_CALL(File_get_atomicity, MPI_File fh, int *flag);
FARSIDE_CALL(File_set_view, MPI_File fh, MPI_Offset disp, MPI_Datatype etype, MPI_Datatype filetype,
             const char *datarep, MPI_Info info);
FARSIDE_CALL(File_get_view, MPI_File fh, MPI_Offset *disp, MPI_Datatype *etype,
             MPI_Datatype *filetype, char *datarep);
FARSIDE_CALL(File_get_type_extent, MPI_File fh, MPI_Datatype datatype, MPI_Aint *extent);
FARSIDE_CALL(File_get_type_extent_c, MPI_File fh, MPI_Datatype datatype, MPI_Count *extent);
FARSIDE_CALL(File_get_byte_offset, MPI_File fh, MPI_Offset offset, MPI_Offset *disp);
FARSIDE_CALL(File_seek, MPI_File fh, MPI_Offset offset, int whence);
FARSIDE_CALL(File_seek_shared, MPI_File fh, MPI_Offset offset, int whence);
FARSIDE_CALL(File_get_position, MPI_File fh, MPI_Offset *offset);
FARSIDE_CALL(File_get_position_shared, MPI_File fh, MPI_Offset *offset);

/* One way to move data, and its `_c` form. The last arguments are the type and what follows it. */
#define FARSIDE_MOVE(name, buffer, ...)                                                            \
    FARSIDE_CALL(File_##name, MPI_File, buffer, int count, __VA_ARGS__);                           \
    FARSIDE_CALL(File_##name##_c, MPI_File, buffer, MPI_Count count, __VA_ARGS__)
#define FARSIDE_MOVE_AT(name, buffer, ...)                                                         \
    FARSIDE_CALL(File_##name, MPI_File, MPI_Offset, buffer, int count, __VA_ARGS__);               \
    FARSIDE_CALL(File_##name##_c, MPI_File, MPI_Offset, buffer, MPI_Count count, __VA_ARGS__)

/* Every way to read, or to write. */
#define FARSIDE_MOVES(verb, buffer)                                                                \
    FARSIDE_MOVE(verb, buffer, MPI_Datatype, MPI_Status *);                                        \
    FARSIDE_MOVE(verb##_all, buffer, MPI_Datatype, MPI_Status *);                                  \
    FARSIDE_MOVE(verb##_shared, buffer, MPI_Datatype, MPI_Status *);                               \
    FARSIDE_MOVE(verb##_ordered, buffer, MPI_Datatype, MPI_Status *);                              \
    FARSIDE_MOVE_AT(verb##_at, buffer, MPI_Datatype, MPI_Status *);                                \
    FARSIDE_MOVE_AT(verb##_at_all, buffer, MPI_Datatype, MPI_Status *);                            \
    FARSIDE_MOVE(i##verb, buffer, MPI_Datatype, MPI_Request *);                                    \
    FARSIDE_MOVE(i##verb##_all, buffer, MPI_Datatype, MPI_Request *);                              \
    FARSIDE_MOVE(i##verb##_shared, buffer, MPI_Datatype, MPI_Request *);                           \
    FARSIDE_MOVE_AT(i##verb##_at, buffer, MPI_Datatype, MPI_Request *);                            \
    FARSIDE_MOVE_AT(i##verb##_at_all, buffer, MPI_Datatype, MPI_Request *);                        \
    FARSIDE_MOVE(verb##_all_begin, buffer, MPI_Datatype);                                          \
    FARSIDE_MOVE(verb##_ordered_begin, buffer, MPI_Datatype);                                      \
    FARSIDE_MOVE_AT(verb##_at_all_begin, buffer, MPI_Datatype);                                    \
    FARSIDE_CALL(File_##verb##_all_end, MPI_File, buffer, MPI_Status *);                           \
    FARSIDE_CALL(File_##verb##_ordered_end, MPI_File, buffer, MPI_Status *);                       \
    FARSIDE_CALL(File_##verb##_at_all_end, MPI_File, buffer, MPI_Status *)

FARSIDE_MOVES(read, void *);
FARSIDE_MOVES(write, const void *);

#undef FARSIDE_MOVE
#undef FARSIDE_MOVE_AT
#undef FARSIDE_MOVES

FARSIDE_CALL(Register_datarep, const char *datarep, MPI_Datarep_conversion_function *read_fn,
             MPI_Datarep_conversion_function *write_fn, MPI_Datarep_extent_function *extent_fn,
             void *extra_state);
FARSIDE_CALL(Register_datarep_c, const char *datarep, MPI_Datarep_conversion_function_c *read_fn,
             MPI_Datarep_conversion_function_c *write_fn, MPI_Datarep_extent_function *extent_fn,
             void *extra_state);

/* ---- Spawning processes, and connecting jobs -------------------------------------------------- */

FARSIDE_CALL(Comm_spawn, const char *command, char *argv[], int maxprocs, MPI_Info info, int root,
             MPI_Comm comm, MPI_Comm *intercomm, int errcodes[]);
FARSIDE_CALL(Comm_spawn_multiple, int count, char *commands[], char **argvs[], const int maxprocs[],
             const MPI_Info infos[], int root, MPI_Comm comm, MPI_Comm *intercomm, int errcodes[]);
FARSIDE_CALL(Comm_accept, const char *port, MPI_Info info, int root, MPI_Comm comm,
             MPI_Comm *newcomm);
FARSIDE_CALL(Comm_connect, const char *port, MPI_Info info, int root, MPI_Comm comm,
             MPI_Comm *newcomm);
FARSIDE_CALL(Comm_join, int fd, MPI_Comm *intercomm);
FARSIDE_CALL(Open_port, MPI_Info info, char *port);
FARSIDE_CALL(Close_port, const char *port);
FARSIDE_CALL(Publish_name, const char *service, MPI_Info info, const char *port);
FARSIDE_CALL(Unpublish_name, const char *service, MPI_Info info, const char *port);
FARSIDE_CALL(Lookup_name, const char *service, MPI_Info info, char *port);

/* ---- The tools interface ---------------------------------------------------------------------- */

FARSIDE_CALL(T_category_changed, int *update_number);
FARSIDE_CALL(T_category_get_categories, int index, int len, int indices[]);
FARSIDE_CALL(T_category_get_cvars, int index, int len, int indices[]);
FARSIDE_CALL(T_category_get_events, int index, int len, int indices[]);
FARSIDE_CALL(T_category_get_index, const char *name, int *index);
FARSIDE_CALL(T_category_get_info, int index, char *name, int *name_len, char *desc, int *desc_len,
             int *num_cvars, int *num_pvars, int *num_categories);
FARSIDE_CALL(T_category_get_num, int *num_cat);
FARSIDE_CALL(T_category_get_num_events, int index, int *num_events);
FARSIDE_CALL(T_category_get_pvars, int index, int len, int indices[]);
FARSIDE_CALL(T_cvar_get_index, const char *name, int *index);
FARSIDE_CALL(T_cvar_get_info, int index, char *name, int *name_len, int *verbosity,
             MPI_Datatype *datatype, MPI_T_enum *enumtype, char *desc, int *desc_len, int *bind,
             int *scope);
FARSIDE_CALL(T_cvar_get_num, int *num_cvar);
FARSIDE_CALL(T_cvar_handle_alloc, int index, void *obj_handle, MPI_T_cvar_handle *handle,
             int *count);
FARSIDE_CALL(T_cvar_handle_free, MPI_T_cvar_handle *handle);
FARSIDE_CALL(T_cvar_read, MPI_T_cvar_handle handle, void *buf);
FARSIDE_CALL(T_cvar_write, MPI_T_cvar_handle handle, const void *buf);
FARSIDE_CALL(T_enum_get_info, MPI_T_enum enumtype, int *num, char *name, int *name_len);
FARSIDE_CALL(T_enum_get_item, MPI_T_enum enumtype, int index, int *value, char *name,
             int *name_len);
FARSIDE_CALL(T_event_callback_get_info, MPI_T_event_registration registration,
             MPI_T_cb_safety safety, MPI_Info *info_used);
FARSIDE_CALL(T_event_callback_set_info, MPI_T_event_registration registration,
             MPI_T_cb_safety safety, MPI_Info info);
FARSIDE_CALL(T_event_copy, MPI_T_event_instance instance, void *buffer);
FARSIDE_CALL(T_event_get_index, const char *name, int *index);
FARSIDE_CALL(T_event_get_info, int index, char *name, int *name_len, int *verbosity,
             MPI_Datatype datatypes[], MPI_Aint displacements[], int *num_elements,
             MPI_T_enum *enumtype, MPI_Info *info, char *desc, int *desc_len, int *bind);
FARSIDE_CALL(T_event_get_num, int *num_events);
FARSIDE_CALL(T_event_get_source, MPI_T_event_instance instance, int *index);
FARSIDE_CALL(T_event_get_timestamp, MPI_T_event_instance instance, MPI_Count *event_timestamp);
FARSIDE_CALL(T_event_handle_alloc, int index, void *obj_handle, MPI_Info info,
             MPI_T_event_registration *registration);
FARSIDE_CALL(T_event_handle_free, MPI_T_event_registration registration, void *user_data,
             MPI_T_event_free_cb_function function);
FARSIDE_CALL(T_event_handle_get_info, MPI_T_event_registration registration, MPI_Info *info_used);
FARSIDE_CALL(T_event_handle_set_info, MPI_T_event_registration registration, MPI_Info info);
FARSIDE_CALL(T_event_read, MPI_T_event_instance instance, int element_index, void *buffer);
FARSIDE_CALL(T_event_register_callback, MPI_T_event_registration registration,
             MPI_T_cb_safety safety, MPI_Info info, void *user_data,
             MPI_T_event_cb_function function);
FARSIDE_CALL(T_event_set_dropped_handler, MPI_T_event_registration registration,
             MPI_T_event_dropped_cb_function function);
FARSIDE_CALL(T_finalize, void);
FARSIDE_CALL(T_init_thread, int required, int *provided);
FARSIDE_CALL(T_pvar_get_index, const char *name, int var_class, int *index);
FARSIDE_CALL(T_pvar_get_info, int index, char *name, int *name_len, int *verbosity, int *var_class,
             MPI_Datatype *datatype, MPI_T_enum *enumtype, char *desc, int *desc_len, int *bind,
             int *readonly, int *continuous, int *atomic);
FARSIDE_CALL(T_pvar_get_num, int *num_pvar);
FARSIDE_CALL(T_pvar_handle_alloc, MPI_T_pvar_session session, int index, void *obj_handle,
             MPI_T_pvar_handle *handle, int *count);
FARSIDE_CALL(T_pvar_handle_free, MPI_T_pvar_session session, MPI_T_pvar_handle *handle);
FARSIDE_CALL(T_pvar_read, MPI_T_pvar_session session, MPI_T_pvar_handle handle, void *buf);
FARSIDE_CALL(T_pvar_readreset, MPI_T_pvar_session session, MPI_T_pvar_handle handle, void *buf);
FARSIDE_CALL(T_pvar_reset, MPI_T_pvar_session session, MPI_T_pvar_handle handle);
FARSIDE_CALL(T_pvar_session_create, MPI_T_pvar_session *session);
FARSIDE_CALL(T_pvar_session_free, MPI_T_pvar_session *session);
FARSIDE_CALL(T_pvar_start, MPI_T_pvar_session session, MPI_T_pvar_handle handle);
FARSIDE_CALL(T_pvar_stop, MPI_T_pvar_session session, MPI_T_pvar_handle handle);
FARSIDE_CALL(T_pvar_write, MPI_T_pvar_session session, MPI_T_pvar_handle handle, const void *buf);
FARSIDE_CALL(T_source_get_info, int index, char *name, int *name_len, char *desc, int *desc_len,
             MPI_T_source_order *ordering, MPI_Count *ticks_per_second, MPI_Count *max_ticks,
             MPI_Info *info);
FARSIDE_CALL(T_source_get_num, int *num_sources);
FARSIDE_CALL(T_source_get_timestamp, int index, MPI_Count *timestamp);

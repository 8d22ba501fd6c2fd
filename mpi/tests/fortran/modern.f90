! `use mpi_f08`: typed handles, callbacks, large counts and farside's receive phase.
module callbacks
  use, intrinsic :: iso_c_binding
  use checks
  use mpi_f08
  implicit none
  integer, parameter :: aint = MPI_ADDRESS_KIND
  type(MPI_Comm) :: blamed
  type(MPI_Datatype) :: pair
  integer(aint) :: deleted = 0, freed = 0

contains
  subroutine add_pairs(invec, inoutvec, len, datatype)
    type(c_ptr), value :: invec, inoutvec
    integer(MPI_COUNT_KIND) :: len
    type(MPI_Datatype) :: datatype
    integer, pointer :: values(:), totals(:)
    call check(datatype == pair, 'the type that an op gets')
    call c_f_pointer(invec, values, [2 * len])
    call c_f_pointer(inoutvec, totals, [2 * len])
    totals = totals + values
  end subroutine

  subroutine blame(comm, error_code)
    type(MPI_Comm) :: comm
    integer :: error_code
    blamed = comm
  end subroutine

  subroutine delete(comm, key, value, state, ierror)
    type(MPI_Comm) :: comm
    integer :: key, ierror
    integer(aint) :: value, state
    deleted = deleted + value + state
    ierror = MPI_SUCCESS
  end subroutine

  subroutine query(state, status, ierror)
    integer(aint) :: state
    type(MPI_Status) :: status
    integer :: ierror
    status%MPI_TAG = int(state)
    call MPI_Status_set_elements(status, MPI_BYTE, 2_MPI_COUNT_KIND**33, ierror)
  end subroutine

  subroutine release(state, ierror)
    integer(aint) :: state
    integer :: ierror
    freed = state
    ierror = MPI_SUCCESS
  end subroutine

  subroutine cancel(state, complete, ierror)
    integer(aint) :: state
    logical :: complete
    integer :: ierror
    ierror = merge(MPI_SUCCESS, MPI_ERR_OTHER, complete)
  end subroutine

  ! A data representation that stores each integer with `state` added.
  subroutine encode(userbuf, datatype, count, filebuf, position, state, ierror)
    type(c_ptr), value :: userbuf, filebuf
    type(MPI_Datatype) :: datatype
    integer :: count, ierror
    integer(aint) :: position, state
    integer, pointer :: values(:), stored(:)
    call c_f_pointer(userbuf, values, [position + count])
    call c_f_pointer(filebuf, stored, [count])
    stored = values(position + 1:) + int(state)
    ierror = merge(MPI_SUCCESS, MPI_ERR_TYPE, datatype == MPI_INTEGER)
  end subroutine

  subroutine stored_extent(datatype, extent, state, ierror)
    type(MPI_Datatype) :: datatype
    integer(aint) :: extent, state
    integer :: ierror
    extent = 4
    ierror = MPI_SUCCESS
  end subroutine
end module

program modern
  use callbacks
  implicit none
  type(MPI_Comm) :: comm
  integer :: me, ranks

  call MPI_Init()
  call MPI_Comm_dup(MPI_COMM_WORLD, comm)
  call check(comm /= MPI_COMM_WORLD, 'comparing handles')
  call MPI_Comm_rank(comm=comm, rank=me)
  call MPI_Comm_size(comm, ranks)
  call reductions
  call errors
  call attributes
  call generalized_requests
  call buffered_sends
  call data_representations
  call receive_phase
  call MPI_Finalize()

contains
  subroutine reductions
    type(MPI_Op) :: op
    integer :: totals(2)
    call MPI_Type_contiguous(2, MPI_INTEGER, pair)
    call MPI_Type_commit(pair)
    call MPI_Op_create_c(add_pairs, .true., op)
    totals = [1, 2]
    call MPI_Allreduce(MPI_IN_PLACE, totals, 1_MPI_COUNT_KIND, pair, op, comm)
    call check(all(totals == ranks * [1, 2]), 'a reduction of the program''s own')
  end subroutine

  subroutine errors
    type(MPI_Errhandler) :: handler
    character(len=MPI_MAX_ERROR_STRING) :: text
    integer :: code, class, length
    call MPI_Comm_create_errhandler(blame, handler)
    call MPI_Comm_set_errhandler(comm, handler)
    call MPI_Send(me, 1, MPI_INTEGER, ranks, 0, comm, ierror=code)
    call MPI_Error_class(code, class)
    call MPI_Error_string(code, text, length)
    call check(blamed == comm .and. class == MPI_ERR_RANK, 'an error handler')
    call check(index(text, '`dest`') > 0 .and. length == len_trim(text), 'an error''s text')
    call MPI_Comm_set_errhandler(comm, MPI_ERRORS_ARE_FATAL)
  end subroutine

  subroutine attributes
    type(MPI_Comm) :: copy
    integer(aint) :: value
    integer :: key, round
    logical :: found
    do round = 1, 2
      call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, delete, key, int(round, aint))
      call MPI_Comm_set_attr(comm, key, 2_aint**40)
      call MPI_Comm_dup(comm, copy)
      call MPI_Comm_get_attr(copy, key, value, found)
      call check(found .and. value == 2_aint**40, 'a copied attribute')
      call MPI_Comm_delete_attr(comm, key)
      call MPI_Comm_free_keyval(key)
      deleted = 0
      call MPI_Comm_free(copy)
      call check(deleted == 2_aint**40 + round, 'the callback of a freed key')
    end do
  end subroutine

  subroutine generalized_requests
    type(MPI_Request) :: request
    type(MPI_Status) :: status
    integer(MPI_COUNT_KIND) :: bytes
    integer :: old(MPI_STATUS_SIZE)
    type(MPI_Request) :: kept
    logical :: is_over
    call MPI_Grequest_start(query, release, cancel, 9_aint, request)
    call MPI_Grequest_complete(request)
    call MPI_Cancel(request)
    call MPI_Wait(request, status)
    call MPI_Get_count(status, MPI_BYTE, bytes)
    call MPI_Status_f082f(status, old)
    call check(bytes == 2_8**33 .and. old(MPI_TAG) == 9 .and. freed == 9, 'a generalized request')

    call MPI_Grequest_start(query, release, cancel, 10_aint, request)
    kept = request
    call MPI_Request_free(request)
    call check(request == MPI_REQUEST_NULL .and. freed == 9, 'freeing one that is not complete')
    call MPI_Grequest_start(query, release, cancel, 11_aint, request)
    call MPI_Grequest_complete(kept)
    call MPI_Test(request, is_over, status)
    call check(freed == 10 .and. .not. is_over, 'completing one that was freed')
    call MPI_Grequest_complete(request)
    call MPI_Wait(request, status)
  end subroutine

  subroutine buffered_sends
    character, target, save :: room(1000)
    type(c_ptr) :: address
    integer :: bytes, got
    call MPI_Buffer_attach(room, size(room))
    call MPI_Bsend(me, 1, MPI_INTEGER, me, 0, comm)
    call MPI_Recv(got, 1, MPI_INTEGER, me, 0, comm, MPI_STATUS_IGNORE)
    call MPI_Buffer_detach(address, bytes)
    call check(got == me .and. c_associated(address, c_loc(room)), 'a detached buffer')
  end subroutine

  subroutine data_representations
    type(MPI_File) :: file
    integer :: got(2)
    call MPI_Register_datarep('shifted', MPI_CONVERSION_FN_NULL, encode, stored_extent, 100_aint)
    call MPI_File_open(comm, 'modern.data', MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE, &
                       MPI_INFO_NULL, file)
    call MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL)
    call MPI_File_set_view(file, 8_aint * me, MPI_INTEGER, MPI_INTEGER, 'shifted', MPI_INFO_NULL)
    call MPI_File_write_at(file, 0_aint, [1, 2], 2, MPI_INTEGER, MPI_STATUS_IGNORE)
    call MPI_File_read_at(file, 0_aint, got, 2, MPI_INTEGER, MPI_STATUS_IGNORE)
    call MPI_File_close(file)
    call check(all(got == [101, 102]), 'a data representation')
  end subroutine

  subroutine receive_phase
    type(MPI_Request) :: plan(1)
    integer, asynchronous :: value, total
    integer :: step, which
    call MPI_Allreduce_init(value, total, 1, MPI_INTEGER, MPI_SUM, comm, MPI_INFO_NULL, plan(1))
    do step = 1, 3
      call MPIX_Start_recv(plan(1))
      value = step
      call MPI_Start(plan(1))
      call MPIX_Waitany_recv(1, plan, which, MPI_STATUS_IGNORE)
      call check(which == 1 .and. total == step * ranks, 'the receive phase')
      call MPI_Waitall(1, plan, MPI_STATUSES_IGNORE)
    end do
    call MPI_Request_free(plan(1))
  end subroutine
end program

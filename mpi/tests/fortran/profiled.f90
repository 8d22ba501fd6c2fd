! Profiling tools in Fortran and in C (profiled.c) each see a call once. The program mixes both
! modules and C, which share their handles and attributes.
module tool
  integer :: seen = 0
end module

subroutine MPI_Barrier(comm, ierror)
  use mpi, only: PMPI_Barrier
  use tool
  integer, intent(in) :: comm
  integer :: ierror
  seen = seen + 1
  call PMPI_Barrier(comm, ierror)
end subroutine

subroutine MPI_Bcast_f08ts(buffer, count, datatype, root, comm, ierror)
  use mpi_f08, only: MPI_Comm, MPI_Datatype, PMPI_Bcast
  use tool
  type(*), dimension(..), target, asynchronous :: buffer
  integer, intent(in) :: count, root
  type(MPI_Datatype), intent(in) :: datatype
  type(MPI_Comm), intent(in) :: comm
  integer, optional, intent(out) :: ierror
  seen = seen + 10
  call PMPI_Bcast(buffer, count, datatype, root, comm, ierror)
end subroutine

subroutine MPI_Iallreduce_f08ts(sendbuf, recvbuf, count, datatype, op, comm, request, ierror)
  use mpi_f08, unused => MPI_Iallreduce_f08ts
  use tool
  type(*), dimension(..), intent(in), asynchronous :: sendbuf
  type(*), dimension(..), asynchronous :: recvbuf
  integer, intent(in) :: count
  type(MPI_Datatype), intent(in) :: datatype
  type(MPI_Op), intent(in) :: op
  type(MPI_Comm), intent(in) :: comm
  type(MPI_Request), intent(out) :: request
  integer, optional, intent(out) :: ierror
  seen = seen + 100 * size(sendbuf) * rank(recvbuf)
  call PMPI_Iallreduce(sendbuf, recvbuf, count, datatype, op, comm, request, ierror)
end subroutine

subroutine older_part(comm)
  use mpi
  integer :: comm, ierror
  call MPI_Barrier(comm, ierror)
end subroutine

program profiled
  use checks
  use mpi_f08
  use tool
  implicit none
  interface
    integer(4) function barriers_in_c(comm, ignored) bind(C)
      import
      type(MPI_Comm) :: comm
      type(MPI_Status) :: ignored
    end function
    integer(8) function swap_attribute(comm, key, place) bind(C)
      import
      type(MPI_Comm) :: comm
      integer(4) :: key, place(*)
    end function
  end interface
  type(MPI_Comm) :: comm
  integer :: values(3), key
  integer(MPI_ADDRESS_KIND) :: value, address
  logical :: found
  type(MPI_Request) :: request
  type pair
    integer :: own, sum
  end type
  type(pair), asynchronous :: pairs(3) = [pair(1, 0), pair(2, 0), pair(3, 0)]

  call MPI_Init()
  call MPI_Comm_dup(MPI_COMM_WORLD, comm)
  call MPI_Comm_rank(comm, values(3))
  call older_part(comm%MPI_VAL)
  call MPI_Bcast(values(::2), 2, MPI_INTEGER, 0, comm)
  call check(seen == 11 .and. values(3) == 0, 'the tool in Fortran')
  call MPI_Iallreduce(pairs%own, pairs%sum, 3, MPI_INTEGER, MPI_MAX, comm, request)
  call MPI_Wait(request, MPI_STATUS_IGNORE)
  call check(seen == 311 .and. all(pairs%sum == [1, 2, 3]), 'the tool in a nonblocking call')
  call MPI_Barrier(comm)
  call check(barriers_in_c(comm, MPI_STATUS_IGNORE) == 1, 'the tool in C')

  call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, key, 0_8)
  call MPI_Comm_set_attr(comm, key, -5_8)
  call MPI_Comm_set_attr(MPI_COMM_SELF, key, 6_8)
  call check(swap_attribute(comm, key, values) == -5, 'Fortran''s attribute in C')
  call MPI_Comm_get_attr(comm, key, value, found)
  call MPI_Get_address(values, address)
  call check(value == address, 'C''s attribute in Fortran')
  call MPI_Finalize()
end program

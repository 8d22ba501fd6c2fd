! What a program binds if it was compiled with MPICH's `mpi_f08`. It prints the size of its world.
program modern
  use mpi_f08
  implicit none
  type(MPI_Comm) :: comm
  type(MPI_Request) :: requests(2)
  type(MPI_Status) :: status
  integer, asynchronous :: from(3, 4), into(3, 4)
  integer :: rank, ranks, key, bytes, i
  integer(MPI_ADDRESS_KIND) :: value
  logical :: is_set
  character(MPI_MAX_LIBRARY_VERSION_STRING) :: version

  call MPI_Init()
  call MPI_Get_library_version(version, i)
  if (version(1:7) /= 'farside') error stop 'it runs on another library'
  call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, key, 0_8)
  call MPI_Comm_set_attr(MPI_COMM_WORLD, key, 42_8)
  call MPI_Comm_dup(MPI_COMM_WORLD, comm)
  call MPI_Comm_get_attr(comm, key, value, is_set)
  if (comm == MPI_COMM_WORLD .or. .not. is_set .or. value /= 42) error stop 'an attribute'
  call MPI_Comm_rank(comm, rank)
  call MPI_Comm_size(comm, ranks)

  from = reshape([(i, i = 1, 12)], shape(from))
  into = 0
  call MPI_Irecv(into(1, :), 4, MPI_INTEGER, MPI_ANY_SOURCE, 5, comm, requests(1))
  call MPI_Isend(from(2, :), 4_MPI_COUNT_KIND, MPI_INTEGER, mod(rank + 1, ranks), 5, comm, requests(2))
  call MPI_Wait(requests(1), status)
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
  if (status%MPI_TAG /= 5 .or. requests(2) /= MPI_REQUEST_NULL) error stop 'the requests'
  call PMPI_Allreduce(MPI_IN_PLACE, into, 12, MPI_INTEGER, MPI_SUM, comm)
  if (any(into(1, :) /= ranks * from(2, :)) .or. any(into(2:, :) /= 0)) error stop 'a section'
  call MPI_Sizeof(value, bytes)
  if (bytes /= 8) error stop 'MPI_Sizeof'

  if (rank == 0) print '(i0, a)', ranks, ' ranks'
  call MPI_Finalize()
end program

! The manual's example of array sections, word for word.
program manual
  use checks
  use mpi_f08
  implicit none
  integer, parameter :: n = 5
  real(8), asynchronous :: u(0:n + 1, n)
  type(MPI_Request) :: requests(2)
  integer :: me, ranks, left, right

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, me)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  left = modulo(me - 1, ranks)
  right = modulo(me + 1, ranks)
  u = me

  call MPI_Irecv(u(0, :), n, MPI_REAL8, left, 0, MPI_COMM_WORLD, requests(1))
  call MPI_Isend(u(n, :), n, MPI_REAL8, right, 0, MPI_COMM_WORLD, requests(2))
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)

  call check(all(nint(u(0, :)) == left) .and. all(nint(u(1:, :)) == me), 'the halo')
  call MPI_Finalize()
end program

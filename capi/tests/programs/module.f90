! Each kind of argument that the Fortran module passes, inside a job of another MPI.

program module_test
  use mpi
  use farside
  use farside_mpi
  implicit none

  integer(c_int64_t), parameter :: zero = 0, one = 1, two = 2
  type(farside_team) :: world, pair
  integer :: code, halves
  integer(c_int) :: rank, ranks, own

  call mpi_init(code)
  call expect(farside_last_error() == '', 'no error yet')
  call farside_check(farside_init_mpi(MPI_COMM_WORLD, world))
  call farside_check(farside_team_query(world, rank, ranks))
  call mpi_comm_split(MPI_COMM_WORLD, rank / 2, -rank, halves, code)
  call farside_check(farside_team_mpi(world, halves, pair))
  call farside_check(farside_team_query(pair, rank=own))
  call expect(own == 1 - modulo(rank, 2), 'the order of the communicator')
  call sums(3)
  call transposes()
  call accesses()
  call farside_check(farside_team_free(pair))
  call farside_check(farside_finalize(world))
  call expect(world%handle == 0, 'a null handle')
  if (rank == 0) print '(a, i0, a)', 'passed on ', ranks, ' ranks'
  call mpi_finalize(code)

contains

  subroutine expect(condition, what)
    logical, intent(in) :: condition
    character(*), intent(in) :: what
    if (.not. condition) error stop 'expected ' // what
  end subroutine

  ! The manual's example, word for word.
  subroutine sums(n)
    integer, intent(in) :: n
    type(farside_team) :: world
    type(farside_plan) :: plan
    real(c_double), target, asynchronous :: x(n)

    call farside_check(farside_init_mpi(MPI_COMM_WORLD, world))
    call farside_check(farside_plan_allreduce(world, c_loc(x), c_loc(x), size(x, kind=c_int64_t), &
                                              FARSIDE_DOUBLE, FARSIDE_SUM, plan))

    x = rank
    call farside_check(farside_start(plan))
    call farside_check(farside_wait(plan))
    call expect(all(nint(x) == 6), 'the sum of the ranks')
    call farside_check(farside_plan_free(plan))
    call farside_check(farside_finalize(world))
  end subroutine

  subroutine transposes()
    integer(c_int32_t), target, asynchronous :: sent(0:3), got(0:3)
    type(farside_block) :: sends(0:3), recvs(0:3)
    type(farside_plan) :: plan
    integer(c_int) :: peer, done
    call expect(farside_start(plan) == FARSIDE_ERR_ARGUMENT, 'a refusal')
    call expect(farside_last_error() == 'farside_start: `plan` is null. Pass a valid farside_plan', 'its text')
    do peer = 0, 3
      sent(peer) = 10 * rank + peer
      sends(peer) = farside_block(c_loc(sent(peer)), 1, FARSIDE_INT32)
      recvs(peer) = farside_block(c_loc(got(peer)), 1, FARSIDE_INT32)
    end do
    call farside_check(farside_plan_alltoallv(world, sends, recvs, plan))
    call farside_check(farside_start(plan))
    done = 0
    do while (done == 0)
      call farside_check(farside_test(plan, done))
    end do
    call expect(all(got == [0, 10, 20, 30] + rank), 'a block from each rank')
    call farside_check(farside_plan_free(plan))
  end subroutine

  ! Each rank of a pair works on the other's three words: a count, and two values.
  subroutine accesses()
    integer(c_int64_t), pointer, asynchronous :: words(:)
    integer(c_int64_t), target, asynchronous :: values(2), got(2)
    integer(c_int64_t) :: seen, bytes
    type(c_ptr) :: base
    type(farside_key) :: mine, theirs
    type(farside_region) :: region
    type(farside_remote) :: remote
    type(farside_request) :: request
    call farside_check(farside_alloc(pair, 3 * 8 * one, base))
    call c_f_pointer(base, words, [3])
    call farside_check(farside_expose(pair, base, 3 * 8 * one, FARSIDE_ACCESS_WRITE, region))
    call farside_check(farside_region_key(region, mine))
    call mpi_sendrecv(mine%bytes, 32, MPI_BYTE, 1 - own, 0, theirs%bytes, 32, MPI_BYTE, 1 - own, 0, &
                      halves, MPI_STATUS_IGNORE, code)
    call farside_check(farside_attach(pair, theirs, remote))
    call farside_check(farside_remote_query(remote, size=bytes))
    call expect(bytes == 24, 'the size of the region')

    values = [7, 2] * (rank + 1)
    call farside_check(farside_put_notify(remote, 8 * one, FARSIDE_INT64, c_loc(values), two, &
                                          FARSIDE_INT64, remote, zero, FARSIDE_BY_FLUSH))
    call farside_check(farside_flush(remote))
    call farside_check(farside_wait_until(region, zero, FARSIDE_CMP_GE, one, seen))
    call expect(seen >= 1 .and. all(words(2:) == [7, 2] * (ieor(rank, 1) + 1)), 'the notified put')
    call farside_check(farside_request_create(pair, request))
    call farside_check(farside_get_gather(remote, [16, 8] * one, c_loc(got), two, FARSIDE_INT64, request))
    call farside_check(farside_request_wait(request))
    call expect(all(got == values(2:1:-1)), 'the gather')
    call farside_check(farside_request_free(request))
    call farside_check(farside_fetch_and_op(remote, zero, c_loc(values), c_loc(got), FARSIDE_INT64, &
                                            FARSIDE_SUM, FARSIDE_BLOCKING))
    call expect(got(1) == 1, 'the count')
    call farside_check(farside_detach(remote))
    call farside_check(farside_wait_until(region, zero, FARSIDE_CMP_GT, one))
    call farside_check(farside_revoke(region))
    call farside_check(farside_free(base))
  end subroutine

end program

! Heat spreading on a torus, in a program that keeps its MPI.
!
! MPI lays the ranks out. farside swaps the halo, straight from and into the faces of each rank's
! tile, and finds the hottest point. At the end every rank compares its tile with a serial run.

program halo
  use mpi_f08
  use farside
  use farside_mpi
  implicit none

  integer, parameter :: n = 24, steps = 40
  real(c_double), target, asynchronous :: tile(0:n + 1, 0:n + 1), hottest
  real(c_double), allocatable :: whole(:, :)
  real(c_double) :: next(n, n)
  type(mpi_comm) :: torus
  type(farside_team) :: team
  type(farside_plan) :: faces, maximum
  integer :: rank, ranks, dims(2), place(2), first(2), step, i, j
  logical :: wrong

  call mpi_init()
  call mpi_comm_size(MPI_COMM_WORLD, ranks)
  dims = 0
  call mpi_dims_create(ranks, 2, dims)
  call mpi_cart_create(MPI_COMM_WORLD, 2, dims, [.true., .true.], .true., torus)
  call mpi_comm_rank(torus, rank)
  call mpi_cart_coords(torus, rank, 2, place)

  whole = reshape([((modulo(7 * i + 13 * j, 101), i=1, n * dims(1)), j=1, n * dims(2))], n * dims)
  first = n * place + 1
  tile(1:n, 1:n) = own_part()

  call farside_check(farside_init_mpi(torus%mpi_val, team))
  call plan_faces()
  call farside_check(farside_plan_allreduce(team, c_loc(hottest), c_loc(hottest), 1_c_int64_t, &
                                            FARSIDE_DOUBLE, FARSIDE_MAX, maximum))
  do step = 1, steps
    call farside_check(farside_start(faces))
    call sweep(2, n - 1, 2, n - 1)
    call farside_check(farside_wait_recv(faces)) ! sends may still be in flight
    call sweep(1, 1, 1, n)
    call sweep(n, n, 1, n)
    call sweep(2, n - 1, 1, 1)
    call sweep(2, n - 1, n, n)
    call farside_check(farside_wait(faces))
    call farside_check(farside_start_recv(faces)) ! the next halo may land from here on
    hottest = maxval(next)
    call farside_check(farside_start(maximum))
    tile(1:n, 1:n) = next
    call farside_check(farside_wait(maximum))
  end do
  call farside_check(farside_plan_free(faces))
  call farside_check(farside_plan_free(maximum))
  call farside_check(farside_finalize(team))

  ! The arithmetic at each point is the same, so a serial run must agree to the last bit.
  do step = 1, steps
    whole = mean(cshift(whole, -1, 1), cshift(whole, 1, 1), cshift(whole, -1, 2), cshift(whole, 1, 2))
  end do
  wrong = .not. (all(abs(tile(1:n, 1:n) - own_part()) <= 0) .and. abs(hottest - maxval(whole)) <= 0)
  call mpi_allreduce(MPI_IN_PLACE, wrong, 1, MPI_LOGICAL, MPI_LOR, torus)
  if (rank == 0) then
    print '(3(a, i0), a, f0.3)', 'halo: ', dims(1), ' x ', dims(2), ' ranks, ', steps, &
      ' steps, hottest point ', hottest
    if (.not. wrong) print '(a)', 'check: passed, identical to the serial run'
  end if
  call mpi_finalize()
  if (wrong) error stop 'check: FAILED, different from the serial run'

contains

  elemental real(c_double) function mean(up, down, left, right)
    real(c_double), intent(in) :: up, down, left, right
    mean = (((up + down) + left) + right) / 4
  end function

  function own_part()
    real(c_double) :: own_part(n, n)
    own_part = whole(first(1):first(1) + n - 1, first(2):first(2) + n - 1)
  end function

  ! Computes next(i0:i1, j0:j1).
  subroutine sweep(i0, i1, j0, j1)
    integer, intent(in) :: i0, i1, j0, j1
    next(i0:i1, j0:j1) = mean(tile(i0 - 1:i1 - 1, j0:j1), tile(i0 + 1:i1 + 1, j0:j1), &
                              tile(i0:i1, j0 - 1:j1 - 1), tile(i0:i1, j0 + 1:j1 + 1))
  end subroutine

  ! tile(index, 1:n) for axis 1, or tile(1:n, index) for axis 2, as a subarray.
  type(farside_block) function face(axis, index)
    integer, intent(in) :: axis, index
    integer(c_int64_t) :: subsizes(2), starts(2)
    subsizes = merge(1, n, [1, 2] == axis)
    starts = merge(index, 1, [1, 2] == axis)
    face%data = c_loc(tile)
    face%count = 1
    call farside_check(farside_type_subarray(2, shape(tile, c_int64_t), subsizes, starts, &
                                             FARSIDE_COLUMN_MAJOR, FARSIDE_DOUBLE, face%datatype))
  end function

  ! A face's tag is the way that it travels, since one rank may be the neighbour on both sides.
  subroutine plan_faces()
    type(farside_edge) :: sends(4), recvs(4)
    integer :: way, axis, from, to
    logical :: forwards
    do way = 1, 4
      axis = (way + 1) / 2
      forwards = modulo(way, 2) == 0
      call mpi_cart_shift(torus, axis - 1, merge(1, -1, forwards), from, to)
      sends(way) = farside_edge(to, way, face(axis, merge(n, 1, forwards)))
      recvs(way) = farside_edge(from, way, face(axis, merge(0, n + 1, forwards)))
    end do
    call farside_check(farside_plan_exchange(team, 4, sends, 4, recvs, faces))
    do way = 1, 4
      call farside_check(farside_type_free(sends(way)%block%datatype))
      call farside_check(farside_type_free(recvs(way)%block%datatype))
    end do
  end subroutine

end program

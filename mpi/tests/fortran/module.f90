! `use mpi`: each kind of argument that is converted on its way to C.
program with_module
  use, intrinsic :: iso_c_binding
  use checks
  use mpi
  implicit none
  integer, parameter :: world = MPI_COMM_WORLD, aint = MPI_ADDRESS_KIND
  integer :: ierr, me, ranks, level

  call MPI_Init_thread(MPI_THREAD_FUNNELED, level, ierr)
  call check(level == MPI_THREAD_FUNNELED, 'the thread level')
  call MPI_Comm_rank(world, me, ierr)
  call MPI_Comm_size(world, ranks, ierr)
  call strings
  call requests
  call datatypes
  call topologies
  call windows
  call MPI_Finalize(ierr)

contains
  subroutine strings
    character(len=MPI_MAX_OBJECT_NAME) :: name
    character(len=MPI_MAX_INFO_KEY) :: key
    character(len=10) :: value
    integer :: info, length
    logical :: found
    call MPI_Comm_set_name(world, ' all of us  ', ierr)
    call MPI_Comm_get_name(world, name, length, ierr)
    call check(name == ' all of us' .and. length == 10, 'a name keeps its leading blanks')

    call MPI_Info_create(info, ierr)
    call MPI_Info_set(info, '  key ', ' abcdef  ', ierr)
    call MPI_Info_set(info, repeat('k', MPI_MAX_INFO_KEY), repeat('v', MPI_MAX_INFO_VAL), ierr)
    call MPI_Info_get_nthkey(info, 1, key, ierr)
    call check(key == repeat('k', MPI_MAX_INFO_KEY), 'the longest key')
    value = 'untouched'
    length = 0
    call MPI_Info_get_string(info, 'key', length, value, found, ierr)
    call check(found .and. length == 6 .and. value == 'untouched', 'asking for a length')
    call MPI_Info_get(info, 'absent', len(value), value, found, ierr)
    call check(.not. found .and. value == 'untouched', 'an absent key')
    length = 4
    call MPI_Info_get_string(info, 'key', length, value, found, ierr)
    call check(length == 6 .and. value == 'abcd', 'a value that is cut short')
    call MPI_Info_free(info, ierr)
    call check(info == MPI_INFO_NULL, 'a freed handle')
  end subroutine

  ! They are more than the binding converts on its stack.
  subroutine requests
    integer, parameter :: n = 300
    integer :: each(n), got(n), indices(n), statuses(MPI_STATUS_SIZE, n), i, count
    do i = 1, n
      call MPI_Irecv(got(i), 1, MPI_INTEGER, me, i, world, each(i), ierr)
    end do
    call MPI_Send(3, 1, MPI_INTEGER, me, 3, world, ierr)
    call MPI_Waitany(n, each, i, MPI_STATUS_IGNORE, ierr)
    call check(i == 3 .and. got(3) == 3 .and. each(3) == MPI_REQUEST_NULL, 'MPI_Waitany')
    call MPI_Send(n, 1, MPI_INTEGER, me, n, world, ierr)
    call MPI_Waitsome(n, each, count, indices, statuses, ierr)
    call check(count == 1 .and. indices(1) == n .and. statuses(MPI_TAG, 1) == n, 'MPI_Waitsome')
    do i = 1, n - 1
      if (i /= 3) call MPI_Send(i, 1, MPI_INTEGER, me, i, world, ierr)
    end do
    call MPI_Waitall(n, each, MPI_STATUSES_IGNORE, ierr)
    call check(all(got == [(i, i = 1, n)]) .and. all(each == MPI_REQUEST_NULL), 'MPI_Waitall')
    call MPI_Waitany(n, each, i, MPI_STATUS_IGNORE, ierr)
    call check(i == MPI_UNDEFINED, 'no index')
    call check(all(MPI_STATUS_IGNORE == 0) .and. all(MPI_STATUSES_IGNORE == 0), 'ignored statuses')
  end subroutine

  subroutine datatypes
    integer, volatile :: whole
    double precision, volatile :: fraction
    integer(aint) :: places(2), none(1)
    integer :: both, numbers(3), parts(2), bytes, i, counts(ranks), types(ranks), values(ranks)
    whole = me
    fraction = me + 0.5d0
    call MPI_Get_address(whole, places(1), ierr)
    call MPI_Get_address(fraction, places(2), ierr)
    call MPI_Type_create_struct(2, [1, 1], places, [MPI_INTEGER, MPI_DOUBLE_PRECISION], both, ierr)
    call MPI_Type_commit(both, ierr)
    call MPI_Bcast(MPI_BOTTOM, 1, both, 0, world, ierr)
    call check(whole == 0 .and. fraction == 0.5d0, 'MPI_BOTTOM')
    call MPI_Type_get_contents(both, 3, 2, 2, numbers, places, parts, ierr)
    call check(all(parts == [MPI_INTEGER, MPI_DOUBLE_PRECISION]), 'an array of handles as a result')
    call MPI_Get_address(MPI_BOTTOM, none(1), ierr)
    call MPI_Sizeof(places, bytes, ierr)
    call check(none(1) == 0 .and. bytes == 8, 'addresses and sizes')

    counts = 1
    types = MPI_INTEGER
    values = me
    call MPI_Alltoallw(MPI_IN_PLACE, [0], [0], [0], values, counts, [(4 * i, i = 0, ranks - 1)], &
                       types, world, ierr)
    call check(all(values == [(i, i = 0, ranks - 1)]), 'MPI_Alltoallw')
  end subroutine

  subroutine topologies
    integer :: grid, ring, dims(2), coords(2), sources, destinations, got
    logical :: periods(2), weighted
    call MPI_Cart_create(world, 2, [ranks, 1], [.true., .false.], .false., grid, ierr)
    call MPI_Cart_get(grid, 2, dims, periods, coords, ierr)
    call check(periods(1) .and. .not. periods(2) .and. coords(1) == me, 'arrays of logicals')
    call MPI_Dist_graph_create_adjacent(world, 1, [modulo(me - 1, ranks)], MPI_UNWEIGHTED, 1, &
        [modulo(me + 1, ranks)], MPI_UNWEIGHTED, MPI_INFO_NULL, .false., ring, ierr)
    call MPI_Dist_graph_neighbors_count(ring, sources, destinations, weighted, ierr)
    call check(.not. weighted, 'MPI_UNWEIGHTED')
    call MPI_Neighbor_alltoallw(me, [1], [0_aint], [MPI_INTEGER], got, [1], [0_aint], &
                                [MPI_INTEGER], ring, ierr)
    call check(got == modulo(me - 1, ranks), 'MPI_Neighbor_alltoallw')
  end subroutine

  subroutine windows
    type(c_ptr) :: base
    integer, pointer :: mine
    integer(aint) :: value
    integer :: win
    logical :: found
    call MPI_Win_allocate(4_aint, 4, MPI_INFO_NULL, world, base, win, ierr)
    call c_f_pointer(base, mine)
    call MPI_Win_fence(0, win, ierr)
    call MPI_Put(me, 1, MPI_INTEGER, modulo(me + 1, ranks), 0_aint, 1, MPI_INTEGER, win, ierr)
    call MPI_Win_fence(0, win, ierr)
    call check(mine == modulo(me - 1, ranks), 'a put')
    call MPI_Win_get_attr(win, MPI_WIN_SIZE, value, found, ierr)
    call check(value == 4, 'MPI_WIN_SIZE')
    call MPI_Win_get_attr(win, MPI_WIN_BASE, value, found, ierr)
    call check(value == transfer(base, value), 'MPI_WIN_BASE')
    call MPI_Win_free(win, ierr)
  end subroutine
end program

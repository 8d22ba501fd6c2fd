! Array sections with gaps in `mpi_f08`, against what Fortran's own assignment does with them.
program sections
  use checks
  use mpi_f08
  implicit none
  type(MPI_Comm), parameter :: world = MPI_COMM_WORLD
  integer, asynchronous :: from(6, 5, 4), into(6, 5, 4)
  integer :: expected(6, 5, 4), me, ranks, left, right, i
  type(MPI_Request) :: requests(2)

  call MPI_Init()
  call check(MPI_SUBARRAYS_SUPPORTED .and. MPI_ASYNC_PROTECTS_NONBLOCKING, 'the promises')
  call MPI_Comm_rank(world, me)
  call MPI_Comm_size(world, ranks)
  left = modulo(me - 1, ranks)
  right = modulo(me + 1, ranks)
  from = reshape([(i, i = 1, size(from))], shape(from))
  call every_count
  call blocking_messages
  call every_run
  call straddling_types
  call records
  call components
  call collectives
  call files
  call windows_and_refusals
  call MPI_Finalize()

contains
  subroutine clear
    into = 0
    expected = 0
  end subroutine

  subroutine every_count
    integer :: row(24), count
    do count = 0, size(row)
      call clear
      row = reshape(from(2:4, 5:1:-3, :), shape(row))
      row(count + 1:) = 0
      expected(::2, 2:5, 4:1:-2) = reshape(row, [3, 4, 2])
      call MPI_Irecv(into(::2, 2:5, 4:1:-2), count, MPI_INTEGER, left, 0, world, requests(1))
      call MPI_Isend(from(2:4, 5:1:-3, :), count, MPI_INTEGER, right, 0, world, requests(2))
      call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
      call check(all(into == expected), 'nonblocking messages')
      into = 0
      call MPI_Sendrecv(from(2:4, 5:1:-3, :), count, MPI_INTEGER, right, 0, into(::2, 2:5, 4:1:-2), &
                        count, MPI_INTEGER, left, 0, world, MPI_STATUS_IGNORE)
      call check(all(into == expected), 'blocking messages')
    end do
  end subroutine

  subroutine blocking_messages
    type(MPI_Status) :: status
    type(MPI_Message) :: message
    integer :: count
    call clear
    call MPI_Isend(from(2, :3, 2), 3, MPI_INTEGER, right, 0, world, requests(1))
    call MPI_Isend(from(3, :, 3), 5, MPI_INTEGER, right, 1, world, requests(2))
    call MPI_Recv(into(1, :, 1), 5, MPI_INTEGER, left, 0, world, status)
    call MPI_Get_count(status, MPI_INTEGER, count)
    call MPI_Mprobe(left, 1, world, message, status)
    call MPI_Mrecv(into(2, :, 1), 5, MPI_INTEGER, message, status)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    into(3, :, 1) = me + 1
    call MPI_Sendrecv_replace(into(3, :, 1), 5, MPI_INTEGER, right, 0, left, 0, world, status)
    expected(1, :3, 1) = from(2, :3, 2)
    expected(2, :, 1) = from(3, :, 3)
    expected(3, :, 1) = left + 1
    call check(count == 3 .and. all(into == expected), 'a short, a matched and a replacing receive')
  end subroutine

  ! A collective works on a copy, which is made run by run.
  subroutine every_run
    integer :: run
    do run = 1, 5
      call clear
      call MPI_Allreduce(from(2:run + 1, 5:1:-2, 2:3), into(:run, ::2, ::3), 6 * run, MPI_INTEGER, MPI_SUM, world)
      expected(:run, ::2, ::3) = ranks * from(2:run + 1, 5:1:-2, 2:3)
      call check(all(into == expected), 'a blocking collective')
    end do
  end subroutine

  ! A derived type counts in the section's own elements.
  subroutine straddling_types
    type(MPI_Datatype) :: every_other
    call clear
    call MPI_Type_vector(3, 1, 2, MPI_INTEGER, every_other)
    call MPI_Type_commit(every_other)
    call MPI_Irecv(into(1, :, 1), 1, every_other, left, 0, world, requests(1))
    call MPI_Isend(from(2, :, 2), 1, every_other, right, 0, world, requests(2))
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    expected(1, ::2, 1) = from(2, ::2, 2)
    call check(all(into == expected), 'a derived type')
    into = 0
    call MPI_Sendrecv(from(2, :, 2), 1, every_other, right, 0, into(1, :, 1), 1, every_other, left, 0, world, &
                      MPI_STATUS_IGNORE)
    call check(all(into == expected), 'a derived type in a blocking call')
    call MPI_Type_free(every_other)
  end subroutine

  subroutine records
    type particle
      real(8) :: mass, charge
    end type
    type(particle), asynchronous :: particles(4)
    particles = [(particle(i, -i), i = 1, 4)]
    call MPI_Irecv(particles(2::2), 4, MPI_REAL8, left, 0, world, requests(1))
    call MPI_Send(particles(1::2), 4, MPI_REAL8, right, 0, world)
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    call check(all(nint(particles%charge) == [-1, -1, -3, -3]), 'elements of a derived type')
  end subroutine

  ! gfortran passes these as copies, unless the procedure has BIND(C).
  subroutine components
    type particle
      integer :: id
      complex :: spin
      real :: mass, place(3)
      character(3) :: name
    end type
    type(particle), target, asynchronous :: p(4, 3), q(4, 3)
    real, pointer, asynchronous :: masses(:, :)
    type(MPI_Request) :: many(5)
    type(MPI_Win) :: win
    integer(MPI_ADDRESS_KIND) :: first, whole
    integer :: code, class
    p = reshape([(particle(i, (1, 2) * i, 3 * i, [4, 5, 6] * i, repeat(achar(64 + i), 3)), i = 1, 12)], shape(p))
    q = particle(-1, 0, 0, 0, '')
    masses => q%mass
    call MPI_Irecv(masses, 12, MPI_REAL, left, 1, world, many(1))
    call MPI_Irecv(q%spin, 12, MPI_COMPLEX, left, 2, world, many(2))
    call MPI_Irecv(q(2, :)%place(2), 3, MPI_REAL, left, 3, world, many(3))
    call MPI_Irecv(q(:, 3)%name, 12, MPI_CHARACTER, left, 4, world, many(4))
    call MPI_Iallreduce(p(::2, 1)%id, q(1, 2:)%id, 2, MPI_INTEGER, MPI_SUM, world, many(5))
    call MPI_Send_init(p%mass, 12, MPI_REAL, right, 1, world, requests(1))
    p%mass = 7 * p%id
    call MPI_Start(requests(1))
    call MPI_Issend(p%spin, 12, MPI_COMPLEX, right, 2, world, requests(2))
    call MPI_Send(p(2, :)%place(2), 3, MPI_REAL, right, 3, world)
    call MPI_Send(p(:, 3)%name, 12, MPI_CHARACTER, right, 4, world)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    call MPI_Waitall(5, many, MPI_STATUSES_IGNORE)
    call MPI_Request_free(requests(1))
    call check(all(nint(q%mass) == 7 * p%id), 'a component, through a pointer')
    call check(all(abs(q%spin - p%spin) < 0.1), 'a component whose stride is no multiple of its size')
    call check(all(nint(q(2, :)%place(2)) == [10, 30, 50]) .and. nint(sum(q%place(2))) == 90, 'an element')
    call check(all(q(:, 3)%name == p(:, 3)%name), 'a component of characters')
    call check(all(q(1, :)%id == [-1, ranks, 3 * ranks]) .and. all(q(2:, :)%id == -1), 'a collective')

    call MPI_Get_address(p, whole)
    call MPI_Get_address(p%spin, first)
    call check(first - whole == 4, 'the address of a component')
    call MPI_Win_create(from, 4_8 * size(from), 4, MPI_INFO_NULL, world, win)
    call MPI_Win_fence(0, win)
    call MPI_Get(q%id, 12, MPI_INTEGER, right, 0_8, 12, MPI_INTEGER, win)
    call MPI_Win_fence(0, win)
    call MPI_Win_free(win)
    call check(all(q%id == p%id), 'a get')
    call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN)
    call MPI_Win_create(q%mass, 48_8, 4, MPI_INFO_NULL, world, win, code)
    call MPI_Error_class(code, class)
    call check(class == MPI_ERR_BUFFER, 'a window of components')
  end subroutine

  subroutine collectives
    logical :: is_over
    integer :: step
    call clear
    call MPI_Iallreduce(from(3, :, 1), into(1:5, 1, 1), 5, MPI_INTEGER, MPI_SUM, world, requests(1))
    call MPI_Iallgather(me, 1, MPI_INTEGER, into(6, :, 2), 1, MPI_INTEGER, world, requests(2))
    is_over = .false.
    do while (.not. is_over)
      call MPI_Testall(2, requests, is_over, MPI_STATUSES_IGNORE)
    end do
    expected(1:5, 1, 1) = ranks * from(3, :, 1)
    expected(6, :ranks, 2) = [(i, i = 0, ranks - 1)]
    call check(all(into == expected), 'nonblocking collectives')

    call MPI_Allreduce_init(MPI_IN_PLACE, into(2, 2, :), 4, MPI_INTEGER, MPI_SUM, world, &
                            MPI_INFO_NULL, requests(1))
    do step = 1, 3
      into(2, 2, :) = step
      call MPI_Start(requests(1))
      call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
      expected(2, 2, :) = step * ranks
      call check(all(into == expected), 'a persistent collective')
    end do
    call MPI_Request_free(requests(1))
  end subroutine

  subroutine files
    type(MPI_File) :: file
    call clear
    call MPI_File_open(world, ' sections.data ', MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE, &
                       MPI_INFO_NULL, file)
    call MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL)
    call MPI_File_set_view(file, 20_8 * me, MPI_INTEGER, MPI_INTEGER, 'external32', MPI_INFO_NULL)
    call MPI_File_write_all_begin(file, from(5, :, 4), 5, MPI_INTEGER)
    call MPI_File_write_all_end(file, from(5, :, 4), MPI_STATUS_IGNORE)
    call MPI_File_iread_at(file, 1_8, into(1, 1, :), 4, MPI_INTEGER, requests(1))
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    call MPI_File_close(file)
    expected(1, 1, :) = from(5, 2:, 4)
    call check(all(into == expected), 'a file')
  end subroutine

  subroutine windows_and_refusals
    type(MPI_Win) :: win
    integer :: code, class
    call clear
    call MPI_Win_create(into, 4_8 * size(into), 4, MPI_INFO_NULL, world, win)
    call MPI_Win_fence(0, win)
    call MPI_Accumulate(from(4, :, 3), 5, MPI_INTEGER, right, 0_8, 5, MPI_INTEGER, MPI_SUM, win)
    call MPI_Win_fence(0, win)
    call MPI_Win_free(win)
    expected(1:5, 1, 1) = from(4, :, 3)
    call check(all(into == expected), 'an accumulate')

    call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN)
    call MPI_Win_create(into(1, :, 1), 20_8, 4, MPI_INFO_NULL, world, win, code)
    call MPI_Error_class(code, class)
    call check(class == MPI_ERR_BUFFER .and. win == MPI_WIN_NULL, 'a window with gaps')
    call MPI_Irecv(into(1, :, 1), 6, MPI_INTEGER, left, 0, world, requests(1), code)
    call MPI_Error_class(code, class)
    call check(class == MPI_ERR_COUNT, 'a count beyond the section')
  end subroutine
end program

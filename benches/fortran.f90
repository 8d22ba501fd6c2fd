! The calls of mpi_f08 beside the C functions that they lead to, in the same two processes.
!
!     mpifort -O2 fortran.f90 -o fortran && mpiexec -n 2 ./fortran
!
! The two take turns, and each figure is the median of the rounds' nanoseconds for a step. A ratio
! below 1 is the cost of the binding. In a `section` case, Fortran passes every other element of an
! array, and C a committed datatype.

module c_functions
    use, intrinsic :: iso_c_binding
    implicit none
    abstract interface
        type(c_ptr) function from_integer(handle) bind(c)
            import
            integer(c_int), value :: handle
        end function
        subroutine start_message(buffer, count, datatype, peer, tag, comm, request) bind(c)
            import
            real(c_double) :: buffer(*)
            integer(c_int), value :: count, peer, tag
            type(c_ptr), value :: datatype, comm
            type(c_ptr) :: request
        end subroutine
    end interface
    procedure(from_integer), bind(c, name="MPI_Comm_fromint") :: c_comm
    procedure(from_integer), bind(c, name="MPI_Type_fromint") :: c_type
    procedure(from_integer), bind(c, name="MPI_Op_fromint") :: c_op
    procedure(from_integer), bind(c, name="MPI_Win_fromint") :: c_win
    procedure(start_message), bind(c, name="MPI_Isend") :: c_isend
    procedure(start_message), bind(c, name="MPI_Irecv") :: c_irecv
    interface
        subroutine c_waitall(count, requests, statuses) bind(c, name="MPI_Waitall")
            import
            integer(c_int), value :: count
            type(c_ptr) :: requests(*)
            type(c_ptr), value :: statuses
        end subroutine
        subroutine c_sendrecv(from, count, datatype, peer, tag, into, its_count, its_datatype, its_peer, its_tag, &
                              comm, status) bind(c, name="MPI_Sendrecv")
            import
            real(c_double) :: from(*), into(*)
            integer(c_int), value :: count, peer, tag, its_count, its_peer, its_tag
            type(c_ptr), value :: datatype, its_datatype, comm, status
        end subroutine
        subroutine c_allreduce(from, into, count, datatype, op, comm) bind(c, name="MPI_Allreduce")
            import
            real(c_double) :: from(*), into(*)
            integer(c_int), value :: count
            type(c_ptr), value :: datatype, op, comm
        end subroutine
        subroutine c_put(from, count, datatype, peer, at, its_count, its_datatype, window) bind(c, name="MPI_Put")
            import
            real(c_double) :: from(*)
            integer(c_int), value :: count, peer, its_count
            integer(c_intptr_t), value :: at
            type(c_ptr), value :: datatype, its_datatype, window
        end subroutine
        subroutine c_flush(peer, window) bind(c, name="MPI_Win_flush")
            import
            integer(c_int), value :: peer
            type(c_ptr), value :: window
        end subroutine
    end interface
end module

program fortran
    use c_functions
    use mpi_f08
    implicit none
    integer, parameter :: rounds = 31, counts(*) = [1, 100, 2000, 131072]
    integer, parameter :: exchange = 1, allreduce = 2, put = 3, exchange_section = 4, sendrecv_section = 5
    character(*), parameter :: names(*) = &
        [character(16) :: "exchange", "allreduce", "put", "exchange_section", "sendrecv_section"]
    real(c_double), parameter :: round_seconds = 1d-3
    real(c_double), allocatable, asynchronous :: from(:), into(:)
    type(MPI_Datatype) :: evens
    type(MPI_Win) :: window
    type(c_ptr) :: base
    integer :: rank, peer, count, which, work

    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    peer = 1 - rank
    allocate (from(2 * maxval(counts)), into(2 * maxval(counts)), source=1d0)
    call MPI_Win_allocate(8_MPI_ADDRESS_KIND * maxval(counts), 8, MPI_INFO_NULL, MPI_COMM_WORLD, base, window)
    call MPI_Win_lock_all(0, window)
    do which = 1, size(counts)
        count = counts(which)
        call MPI_Type_vector(count, 1, 2, MPI_DOUBLE_PRECISION, evens)
        call MPI_Type_commit(evens)
        do work = 1, size(names)
            call compare()
        end do
        call MPI_Type_free(evens)
    end do
    call MPI_Win_unlock_all(window)
    call MPI_Win_free(window)
    call MPI_Finalize()

contains

    subroutine compare()
        real(c_double) :: ours(rounds), theirs(rounds)
        integer :: round, steps
        steps = 10
        do round = 1, 3
            steps = 1 + int(round_seconds / max(timed(steps, is_fortran=.true.), 1d-9))
            call MPI_Bcast(steps, 1, MPI_INTEGER, 0, MPI_COMM_WORLD)
        end do
        do round = 1, rounds
            ours(round) = timed(steps, is_fortran=.true.)
            theirs(round) = timed(steps, is_fortran=.false.)
        end do
        if (rank == 0) print '(a, ".", i0, t26, 2(f12.1, " ns"), f8.2)', trim(names(work)), 8 * count, &
            1d9 * median(ours), 1d9 * median(theirs), median(theirs / ours)
    end subroutine

    real(c_double) function timed(steps, is_fortran)
        integer, intent(in) :: steps
        logical, intent(in) :: is_fortran
        call MPI_Barrier(MPI_COMM_WORLD)
        timed = MPI_Wtime()
        if (is_fortran) then
            call in_fortran(steps)
        else
            call in_c(steps)
        end if
        timed = (MPI_Wtime() - timed) / steps
    end function

    pure real(c_double) function median(values)
        real(c_double), intent(in) :: values(:)
        logical :: is_left(size(values))
        integer :: taken
        is_left = .true.
        do taken = 1, size(values) / 2
            is_left(minloc(values, 1, is_left)) = .false.
        end do
        median = minval(values, is_left)
    end function

    subroutine in_fortran(steps)
        integer, intent(in) :: steps
        type(MPI_Datatype), parameter :: double = MPI_DOUBLE_PRECISION
        type(MPI_Request) :: requests(2)
        integer :: step, stride
        stride = merge(2, 1, work >= exchange_section)
        do step = 1, steps
            select case (work)
            case (sendrecv_section)
                call MPI_Sendrecv(from(:2 * count:2), count, double, peer, 0, into(:2 * count:2), count, double, &
                                  peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
            case (exchange, exchange_section)
                call MPI_Irecv(into(:stride * count:stride), count, double, peer, 0, MPI_COMM_WORLD, requests(1))
                call MPI_Isend(from(:stride * count:stride), count, double, peer, 0, MPI_COMM_WORLD, requests(2))
                call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
            case (allreduce)
                call MPI_Allreduce(from, into, count, double, MPI_SUM, MPI_COMM_WORLD)
            case (put)
                call MPI_Put(from, count, double, peer, 0_MPI_ADDRESS_KIND, count, double, window)
                call MPI_Win_flush(peer, window)
            end select
        end do
    end subroutine

    subroutine in_c(steps)
        integer, intent(in) :: steps
        type(c_ptr) :: requests(2), world, datatype, op, win
        integer :: step, items
        world = c_comm(MPI_COMM_WORLD%MPI_VAL)
        datatype = c_type(merge(evens%MPI_VAL, MPI_DOUBLE_PRECISION%MPI_VAL, work >= exchange_section))
        items = merge(1, count, work >= exchange_section)
        op = c_op(MPI_SUM%MPI_VAL)
        win = c_win(window%MPI_VAL)
        do step = 1, steps
            select case (work)
            case (sendrecv_section)
                call c_sendrecv(from, items, datatype, peer, 0, into, items, datatype, peer, 0, world, c_null_ptr)
            case (exchange, exchange_section)
                call c_irecv(into, items, datatype, peer, 0, world, requests(1))
                call c_isend(from, items, datatype, peer, 0, world, requests(2))
                call c_waitall(2, requests, c_null_ptr)
            case (allreduce)
                call c_allreduce(from, into, count, datatype, op, world)
            case (put)
                call c_put(from, count, datatype, peer, 0_c_intptr_t, count, datatype, win)
                call c_flush(peer, win)
            end select
        end do
    end subroutine
end program

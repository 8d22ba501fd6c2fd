! What MPICH's Fortran library needs of the layer: its constants, statuses and callbacks.
! It is built with `use mpi`, and with -DHEADER with mpif.h. It prints the size of its world.

module cases
#ifdef HEADER
    implicit none
    include 'mpif.h'
#else
    use mpi
    implicit none
#endif
    integer :: rank, ranks, ierror, handled = 0, deleted = 0
contains
    subroutine check(holds, what)
        logical, intent(in) :: holds
        character(*), intent(in) :: what
        if (.not. holds) error stop what
    end subroutine

    subroutine messages()
        integer :: requests(2), statuses(MPI_STATUS_SIZE, 2), sent(3), got(5), count, total(1)
        sent = rank
        call MPI_Irecv(got, 5, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, requests(1), ierror)
        call MPI_Isend(sent, 3, MPI_INTEGER, mod(rank + 1, ranks), 7, MPI_COMM_WORLD, requests(2), ierror)
        call MPI_Waitall(2, requests, statuses, ierror)
        call MPI_Get_count(statuses(:, 1), MPI_INTEGER, count, ierror)
        call check(count == 3 .and. statuses(MPI_TAG, 1) == 7, 'the status')
        call check(got(3) == statuses(MPI_SOURCE, 1) .and. all(requests == MPI_REQUEST_NULL), 'the message')
        call MPI_Recv(got, 1, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierror)
        total = 1
        call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, ierror)
        call check(total(1) == ranks, 'the sum in place')
    end subroutine

    subroutine add(left, total, count, datatype)
        integer :: count, datatype, left(count), total(count)
        call check(datatype == MPI_INTEGER, 'the datatype of an operation')
        total = total + left
    end subroutine

    ! It makes more operations than the layer has slots.
    subroutine operations()
        integer :: op, round, mine(1), total(1)
        mine = 2
        do round = 1, 600
            call MPI_Op_create(add, .true., op, ierror)
            if (round > 598) call MPI_Allreduce(mine, total, 1, MPI_INTEGER, op, MPI_COMM_WORLD, ierror)
            call MPI_Op_free(op, ierror)
        end do
        call check(total(1) == 2 * ranks, 'an operation')
    end subroutine

    subroutine handler(comm, code)
        integer :: comm, code, class, own_error
        call MPI_Error_class(code, class, own_error)
        if (comm == MPI_COMM_SELF .and. class == MPI_ERR_RANK) handled = handled + 1
    end subroutine

    subroutine errors()
        integer :: errhandler, sent(1) = 0
        call MPI_Comm_create_errhandler(handler, errhandler, ierror)
        call MPI_Comm_set_errhandler(MPI_COMM_SELF, errhandler, ierror)
        call MPI_Errhandler_free(errhandler, ierror)
        call MPI_Send(sent, 1, MPI_INTEGER, 5, 0, MPI_COMM_SELF, ierror)
        call check(handled == 1 .and. ierror /= MPI_SUCCESS, 'an error handler')
    end subroutine

    subroutine delete(comm, key, value, state, code)
        integer :: comm, key, code
        integer(MPI_ADDRESS_KIND) :: value, state
        if (comm /= MPI_COMM_WORLD .and. key /= MPI_KEYVAL_INVALID) deleted = int(value + state)
        code = MPI_SUCCESS
    end subroutine

    subroutine attributes()
        integer :: key, copy
        integer(MPI_ADDRESS_KIND) :: value
        integer(MPI_ADDRESS_KIND), save :: state = 100
        logical :: is_set
        call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, value, is_set, ierror)
        call check(is_set .and. value == huge(0), 'MPI_TAG_UB')
        call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_IO, value, is_set, ierror)
        call check(is_set .and. value == MPI_ANY_SOURCE, 'MPI_IO')
        call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, delete, key, state, ierror)
        call MPI_Comm_set_attr(MPI_COMM_WORLD, key, 42_MPI_ADDRESS_KIND, ierror)
        call MPI_Comm_dup(MPI_COMM_WORLD, copy, ierror)
        call MPI_Comm_get_attr(copy, key, value, is_set, ierror)
        call MPI_Comm_free(copy, ierror)
        call check(is_set .and. value == 42 .and. deleted == 142, 'an attribute')
    end subroutine

    subroutine query(state, status, code)
        integer(MPI_ADDRESS_KIND) :: state
        integer :: status(MPI_STATUS_SIZE), code
        status(MPI_TAG) = int(state)
        call MPI_Status_set_elements(status, MPI_INTEGER, 4, code)
    end subroutine

    subroutine release(state, code)
        integer(MPI_ADDRESS_KIND) :: state
        integer :: code
        code = merge(MPI_SUCCESS, MPI_ERR_ARG, state == 9)
    end subroutine

    subroutine cancel(state, is_complete, code)
        integer(MPI_ADDRESS_KIND) :: state
        logical :: is_complete
        integer :: code
        code = merge(MPI_SUCCESS, MPI_ERR_ARG, state == 9 .and. is_complete)
    end subroutine

    subroutine generalized()
        integer(MPI_ADDRESS_KIND), save :: state = 9
        integer :: request, status(MPI_STATUS_SIZE), count
        call MPI_Grequest_start(query, release, cancel, state, request, ierror)
        call MPI_Grequest_complete(request, ierror)
        call MPI_Cancel(request, ierror)
        call check(ierror == MPI_SUCCESS, 'cancelling a generalized request')
        call MPI_Wait(request, status, ierror)
        call check(ierror == MPI_SUCCESS .and. status(MPI_TAG) == 9, 'a generalized request')
        call MPI_Get_count(status, MPI_INTEGER, count, ierror)
        call check(count == 4, 'the count of a generalized request')
    end subroutine
end module

program fortran
    use cases
    implicit none
    character(MPI_MAX_LIBRARY_VERSION_STRING) :: version
    integer :: length
    call MPI_Init(ierror)
    call MPI_Get_library_version(version, length, ierror)
    call check(version(1:7) == 'farside', 'it runs on another library')
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierror)
    call messages()
    call operations()
    call errors()
    call attributes()
    call generalized()
    if (rank == 0) print '(i0, a)', ranks, ' ranks'
    call MPI_Finalize(ierror)
end program

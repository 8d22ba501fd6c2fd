C     mpif.h in fixed form, as a Fortran 77 program uses it.
      program old
      use checks
      implicit none
      include 'mpif.h'
      integer ierr, me, ranks, left, right, got, key, value, comm, op
      integer status(MPI_STATUS_SIZE), length
      double precision x(2)
      character*8 word
      logical found
      external largest, twice
      call MPI_INIT(ierr)
      call MPI_COMM_RANK(MPI_COMM_WORLD, me, ierr)
      call MPI_COMM_SIZE(MPI_COMM_WORLD, ranks, ierr)
      left = mod(me + ranks - 1, ranks)
      right = mod(me + 1, ranks)

      call MPI_SENDRECV(me, 1, MPI_INTEGER, right, 7, got, 1,
     &    MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD,
     &    status, ierr)
      call check(got .eq. left .and. status(MPI_SOURCE) .eq. left
     &    .and. status(MPI_TAG) .eq. 7, 'a ring')

C     One procedure takes buffers of two types.
      x = me
      word = 'unset'
      if (me .eq. 0) word = 'farside'
      call MPI_BCAST(x, 2, MPI_DOUBLE_PRECISION, 0, MPI_COMM_WORLD,
     &    ierr)
      call MPI_BCAST(word, 8, MPI_CHARACTER, 0, MPI_COMM_WORLD, ierr)
      call check(x(2) .eq. 0 .and. word .eq. 'farside', 'broadcasts')

      got = me
      call MPI_OP_CREATE(largest, .true., op, ierr)
      call MPI_ALLREDUCE(MPI_IN_PLACE, got, 1, MPI_INTEGER, op,
     &    MPI_COMM_WORLD, ierr)
      call MPI_OP_FREE(op, ierr)
      call check(got .eq. ranks - 1 .and. op .eq. MPI_OP_NULL, 'an op')

      call MPI_ATTR_GET(MPI_COMM_WORLD, MPI_TAG_UB, value, found, ierr)
      call check(found .and. value .eq. huge(1), 'MPI_TAG_UB')
      call MPI_KEYVAL_CREATE(twice, MPI_NULL_DELETE_FN, key, 2, ierr)
      call MPI_ATTR_PUT(MPI_COMM_WORLD, key, -21, ierr)
      call MPI_COMM_DUP(MPI_COMM_WORLD, comm, ierr)
      call MPI_ATTR_GET(comm, key, value, found, ierr)
      call check(found .and. value .eq. -42, 'a copied attribute')

      call MPI_GET_LIBRARY_VERSION(word, length, ierr)
      call check(word .eq. 'farside', 'a string that is cut short')
      call check(MPI_WTIME() .gt. 0 .and. MPI_WTICK() .lt. 1, 'time')
      call check(MPI_AINT_ADD(2_8**40, 1_8) .eq. 2_8**40 + 1, 'a sum')
      call removed
      call MPI_PCONTROL(1)
      call MPI_FINALIZE(ierr)
      end

      subroutine largest(in, inout, n, type)
      use checks
      include 'mpif.h'
      integer n, in(n), inout(n), type
      call check(type .eq. MPI_INTEGER, 'the type that an op gets')
      inout = max(in, inout)
      end

      subroutine twice(comm, key, factor, old, new, flag, ierr)
      integer comm, key, factor, old, new, ierr
      logical flag
      new = factor * old
      flag = .true.
      ierr = 0
      end

C     The calls that MPI 3.0 removed.
      subroutine removed
      use checks
      implicit none
      include 'mpif.h'
      integer ierr, inner, middle, outer, lb, ub, extent, handler
      call MPI_TYPE_HVECTOR(2, 1, 12, MPI_INTEGER, inner, ierr)
      call MPI_TYPE_HINDEXED(2, [1, 1], [-8, 16], inner, middle, ierr)
      call MPI_TYPE_STRUCT(2, [1, 1], [0, 40], [middle, MPI_REAL],
     &    outer, ierr)
      call MPI_TYPE_LB(outer, lb, ierr)
      call MPI_TYPE_UB(outer, ub, ierr)
      call MPI_TYPE_EXTENT(middle, extent, ierr)
      call check(lb .eq. -8 .and. ub .eq. 44 .and. extent .eq. 40,
     &    'the old constructors')
      call MPI_ERRHANDLER_SET(MPI_COMM_SELF, MPI_ERRORS_RETURN, ierr)
      call MPI_ERRHANDLER_GET(MPI_COMM_SELF, handler, ierr)
      call check(handler .eq. MPI_ERRORS_RETURN, 'the old handlers')
      end

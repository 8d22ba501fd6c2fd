! farside for Fortran programs that keep their own MPI. Compile this file with your program, since
! a compiled module suits only one compiler. It is Fortran 2018.
!
! Every name is that of farside.h, which documents it. A call is a function that returns its code:
!
!     call farside_check(farside_start(plan))
!
! - A buffer is passed as c_loc(x), so x is a contiguous TARGET. Make it ASYNCHRONOUS too if the
!   library uses it between calls.
! - Counts, offsets and sizes are integer(c_int64_t). Ranks, offsets and starts count from 0.
! - A handle starts as null, and a result that may be null in C is optional.

module farside
  use, intrinsic :: iso_c_binding
  implicit none

  type, bind(c) :: farside_team
    integer(c_intptr_t) :: handle = 0
  end type

  type, bind(c) :: farside_type
    integer(c_intptr_t) :: handle = 0
  end type

  type, bind(c) :: farside_plan
    integer(c_intptr_t) :: handle = 0
  end type

  type, bind(c) :: farside_region
    integer(c_intptr_t) :: handle = 0
  end type

  type, bind(c) :: farside_remote
    integer(c_intptr_t) :: handle = 0
  end type

  type, bind(c) :: farside_request
    integer(c_intptr_t) :: handle = 0
  end type

  type, bind(c) :: farside_key
    integer(c_int8_t) :: bytes(32) = 0_c_int8_t
  end type

  type, bind(c) :: farside_block
    type(c_ptr) :: data = c_null_ptr
    integer(c_int64_t) :: count = 0
    type(farside_type) :: datatype = farside_type(0)
  end type

  type, bind(c) :: farside_edge
    integer(c_int) :: rank = -1
    integer(c_int) :: tag = 0
    type(farside_block) :: block = farside_block(c_null_ptr, 0, farside_type(0))
  end type

  integer(c_int), parameter :: FARSIDE_OK = 0
  integer(c_int), parameter :: FARSIDE_ERR_ARGUMENT = 1
  integer(c_int), parameter :: FARSIDE_ERR_PHASE = 2
  integer(c_int), parameter :: FARSIDE_ERR_RANGE = 3
  integer(c_int), parameter :: FARSIDE_ERR_MISMATCH = 4
  integer(c_int), parameter :: FARSIDE_ERR_KEY = 5
  integer(c_int), parameter :: FARSIDE_ERR_ACCESS = 6
  integer(c_int), parameter :: FARSIDE_ERR_SETTING = 7
  integer(c_int), parameter :: FARSIDE_ERR_ALLGATHER = 8
  integer(c_int), parameter :: FARSIDE_ERR_DEVICE = 9
  integer(c_int), parameter :: FARSIDE_ERR_RESOURCE = 10
  integer(c_int), parameter :: FARSIDE_ERR_PEER_LEFT = 11
  integer(c_int), parameter :: FARSIDE_ERR_PEER_FAILED = 12
  integer(c_int), parameter :: FARSIDE_ERR_ENDED = 13
  integer(c_int), parameter :: FARSIDE_ERR_INTERNAL = 14

  type(farside_type), parameter :: FARSIDE_INT8 = farside_type(1)
  type(farside_type), parameter :: FARSIDE_INT16 = farside_type(2)
  type(farside_type), parameter :: FARSIDE_INT32 = farside_type(3)
  type(farside_type), parameter :: FARSIDE_INT64 = farside_type(4)
  type(farside_type), parameter :: FARSIDE_UINT8 = farside_type(5)
  type(farside_type), parameter :: FARSIDE_UINT16 = farside_type(6)
  type(farside_type), parameter :: FARSIDE_UINT32 = farside_type(7)
  type(farside_type), parameter :: FARSIDE_UINT64 = farside_type(8)
  type(farside_type), parameter :: FARSIDE_FLOAT16 = farside_type(9)
  type(farside_type), parameter :: FARSIDE_BFLOAT16 = farside_type(10)
  type(farside_type), parameter :: FARSIDE_FLOAT = farside_type(11)
  type(farside_type), parameter :: FARSIDE_DOUBLE = farside_type(12)
  type(farside_type), parameter :: FARSIDE_BOOL = farside_type(13)
  type(farside_type), parameter :: FARSIDE_FLOAT_COMPLEX = farside_type(14)
  type(farside_type), parameter :: FARSIDE_DOUBLE_COMPLEX = farside_type(15)
  type(farside_type), parameter :: FARSIDE_DOUBLE_INT32 = farside_type(22)
  type(farside_type), parameter :: FARSIDE_BYTE = farside_type(5)

  integer(c_int), parameter :: FARSIDE_SUM = 1
  integer(c_int), parameter :: FARSIDE_PROD = 2
  integer(c_int), parameter :: FARSIDE_MIN = 3
  integer(c_int), parameter :: FARSIDE_MAX = 4
  integer(c_int), parameter :: FARSIDE_BIT_AND = 5
  integer(c_int), parameter :: FARSIDE_BIT_OR = 6
  integer(c_int), parameter :: FARSIDE_BIT_XOR = 7
  integer(c_int), parameter :: FARSIDE_AND = 8
  integer(c_int), parameter :: FARSIDE_OR = 9
  integer(c_int), parameter :: FARSIDE_XOR = 10
  integer(c_int), parameter :: FARSIDE_MINLOC = 11
  integer(c_int), parameter :: FARSIDE_MAXLOC = 12
  integer(c_int), parameter :: FARSIDE_REPLACE = 32
  integer(c_int), parameter :: FARSIDE_KEEP = 33

  integer(c_int), parameter :: FARSIDE_ROW_MAJOR = 1
  integer(c_int), parameter :: FARSIDE_COLUMN_MAJOR = 2

  integer(c_int), parameter :: FARSIDE_ACCESS_WRITE = int(z'0', c_int)
  integer(c_int), parameter :: FARSIDE_ACCESS_READ = int(z'1', c_int)
  integer(c_int), parameter :: FARSIDE_ACCESS_COUNTER = int(z'2', c_int)
  integer(c_int), parameter :: FARSIDE_ACCESS_WORDS = int(z'3', c_int)
  integer(c_int), parameter :: FARSIDE_LITTLE_ENDIAN = int(z'10', c_int)
  integer(c_int), parameter :: FARSIDE_BIG_ENDIAN = int(z'20', c_int)
  integer(c_int), parameter :: FARSIDE_SEPARATE = int(z'100000', c_int)

  integer(c_int), parameter :: FARSIDE_CMP_LT = 1
  integer(c_int), parameter :: FARSIDE_CMP_EQ = 2
  integer(c_int), parameter :: FARSIDE_CMP_LE = 3
  integer(c_int), parameter :: FARSIDE_CMP_GT = 4
  integer(c_int), parameter :: FARSIDE_CMP_NE = 5
  integer(c_int), parameter :: FARSIDE_CMP_GE = 6

  integer(c_int), parameter :: FARSIDE_ORDER_NONE = int(z'100', c_int)
  integer(c_int), parameter :: FARSIDE_ATOMIC_NONE = int(z'1000', c_int)
  integer(c_int), parameter :: FARSIDE_ATOMIC_WHOLE = int(z'2000', c_int)
  integer(c_int), parameter :: FARSIDE_COMPLETE_REMOTE = int(z'10000', c_int)

  type(farside_request), parameter :: FARSIDE_BLOCKING = farside_request(1)
  type(farside_request), parameter :: FARSIDE_BY_FLUSH = farside_request(2)

  integer(c_int), parameter :: FARSIDE_SHARED = 1
  integer(c_int), parameter :: FARSIDE_EXCLUSIVE = 2

  abstract interface
    integer(c_int) function farside_allgather(mine, all, size, context) bind(c)
      import
      integer(c_int8_t), intent(in) :: mine(*)
      integer(c_int8_t), intent(out) :: all(*)
      integer(c_int64_t), value :: size
      type(c_ptr), value :: context
    end function
  end interface

  interface
    subroutine farside_check(code) bind(c)
      import
      integer(c_int), value :: code
    end subroutine

    integer(c_int) function farside_init(rank, size, allgather, context, world) bind(c)
      import
      integer(c_int), value :: rank, size
      procedure(farside_allgather) :: allgather
      type(c_ptr), value :: context
      type(farside_team), intent(inout) :: world
    end function

    integer(c_int) function farside_finalize(world) bind(c)
      import
      type(farside_team), intent(inout) :: world
    end function

    integer(c_int) function farside_team_create(parent, size, ranks, team) bind(c)
      import
      type(farside_team), value :: parent
      integer(c_int), value :: size
      integer(c_int), intent(in) :: ranks(*)
      type(farside_team), intent(inout) :: team
    end function

    integer(c_int) function farside_team_gather(parent, size, allgather, context, team) bind(c)
      import
      type(farside_team), value :: parent
      integer(c_int), value :: size
      procedure(farside_allgather) :: allgather
      type(c_ptr), value :: context
      type(farside_team), intent(inout) :: team
    end function

    integer(c_int) function farside_team_query(team, rank, size) bind(c)
      import
      type(farside_team), value :: team
      integer(c_int), intent(out), optional :: rank, size
    end function

    integer(c_int) function farside_team_free(team) bind(c)
      import
      type(farside_team), intent(inout) :: team
    end function

    integer(c_int) function farside_alloc(team, size, base) bind(c)
      import
      type(farside_team), value :: team
      integer(c_int64_t), value :: size
      type(c_ptr), intent(out) :: base
    end function

    integer(c_int) function farside_free(base) bind(c)
      import
      type(c_ptr), value :: base
    end function

    integer(c_int) function farside_type_subarray( &
        dimensions, sizes, subsizes, starts, order, inner, datatype) bind(c)
      import
      integer(c_int), value :: dimensions, order
      integer(c_int64_t), intent(in) :: sizes(*), subsizes(*), starts(*)
      type(farside_type), value :: inner
      type(farside_type), intent(inout) :: datatype
    end function

    integer(c_int) function farside_type_strided(block, blocks, stride, inner, datatype) bind(c)
      import
      integer(c_int64_t), value :: block, blocks, stride
      type(farside_type), value :: inner
      type(farside_type), intent(inout) :: datatype
    end function

    integer(c_int) function farside_type_struct( &
        fields, counts, offsets, types, extent, datatype) bind(c)
      import
      integer(c_int64_t), value :: fields, extent
      integer(c_int64_t), intent(in) :: counts(*), offsets(*)
      type(farside_type), intent(in) :: types(*)
      type(farside_type), intent(inout) :: datatype
    end function

    integer(c_int) function farside_type_free(datatype) bind(c)
      import
      type(farside_type), intent(inout) :: datatype
    end function

    integer(c_int) function farside_plan_allreduce( &
        team, source, result, count, datatype, op, plan) bind(c)
      import
      type(farside_team), value :: team
      type(c_ptr), value :: source, result
      integer(c_int64_t), value :: count
      type(farside_type), value :: datatype
      integer(c_int), value :: op
      type(farside_plan), intent(inout) :: plan
    end function

    integer(c_int) function farside_plan_alltoallv(team, sends, recvs, plan) bind(c)
      import
      type(farside_team), value :: team
      type(farside_block), intent(in) :: sends(*), recvs(*)
      type(farside_plan), intent(inout) :: plan
    end function

    integer(c_int) function farside_plan_exchange( &
        team, send_count, sends, recv_count, recvs, plan) bind(c)
      import
      type(farside_team), value :: team
      integer(c_int), value :: send_count, recv_count
      type(farside_edge), intent(in) :: sends(*), recvs(*)
      type(farside_plan), intent(inout) :: plan
    end function

    integer(c_int) function farside_start_recv(plan) bind(c)
      import
      type(farside_plan), value :: plan
    end function

    integer(c_int) function farside_start(plan) bind(c)
      import
      type(farside_plan), value :: plan
    end function

    integer(c_int) function farside_wait_recv(plan) bind(c)
      import
      type(farside_plan), value :: plan
    end function

    integer(c_int) function farside_test_recv(plan, done) bind(c)
      import
      type(farside_plan), value :: plan
      integer(c_int), intent(out) :: done
    end function

    integer(c_int) function farside_wait(plan) bind(c)
      import
      type(farside_plan), value :: plan
    end function

    integer(c_int) function farside_test(plan, done) bind(c)
      import
      type(farside_plan), value :: plan
      integer(c_int), intent(out) :: done
    end function

    integer(c_int) function farside_plan_free(plan) bind(c)
      import
      type(farside_plan), intent(inout) :: plan
    end function

    integer(c_int) function farside_expose(team, base, size, flags, region) bind(c)
      import
      type(farside_team), value :: team
      type(c_ptr), value :: base
      integer(c_int64_t), value :: size
      integer(c_int), value :: flags
      type(farside_region), intent(inout) :: region
    end function

    integer(c_int) function farside_region_key(region, key) bind(c)
      import
      type(farside_region), value :: region
      type(farside_key), intent(out) :: key
    end function

    integer(c_int) function farside_revoke(region) bind(c)
      import
      type(farside_region), intent(inout) :: region
    end function

    integer(c_int) function farside_wait_until(region, offset, comparison, value, seen) bind(c)
      import
      type(farside_region), value :: region
      integer(c_int64_t), value :: offset, value
      integer(c_int), value :: comparison
      integer(c_int64_t), intent(out), optional :: seen
    end function

    integer(c_int) function farside_publish(region, offset, size) bind(c)
      import
      type(farside_region), value :: region
      integer(c_int64_t), value :: offset, size
    end function

    integer(c_int) function farside_refresh(region, offset, size) bind(c)
      import
      type(farside_region), value :: region
      integer(c_int64_t), value :: offset, size
    end function

    integer(c_int) function farside_attach(team, key, remote) bind(c)
      import
      type(farside_team), value :: team
      type(farside_key), intent(in) :: key
      type(farside_remote), intent(inout) :: remote
    end function

    integer(c_int) function farside_detach(remote) bind(c)
      import
      type(farside_remote), intent(inout) :: remote
    end function

    integer(c_int) function farside_remote_query(remote, owner, size) bind(c)
      import
      type(farside_remote), value :: remote
      integer(c_int), intent(out), optional :: owner
      integer(c_int64_t), intent(out), optional :: size
    end function

    integer(c_int) function farside_set_guarantees(remote, flags) bind(c)
      import
      type(farside_remote), value :: remote
      integer(c_int), value :: flags
    end function

    integer(c_int) function farside_request_create(team, request) bind(c)
      import
      type(farside_team), value :: team
      type(farside_request), intent(inout) :: request
    end function

    integer(c_int) function farside_request_wait(request) bind(c)
      import
      type(farside_request), value :: request
    end function

    integer(c_int) function farside_request_test(request, done) bind(c)
      import
      type(farside_request), value :: request
      integer(c_int), intent(out) :: done
    end function

    integer(c_int) function farside_request_free(request) bind(c)
      import
      type(farside_request), intent(inout) :: request
    end function

    integer(c_int) function farside_flush(remote) bind(c)
      import
      type(farside_remote), value :: remote
    end function

    integer(c_int) function farside_flush_team(team) bind(c)
      import
      type(farside_team), value :: team
    end function

    integer(c_int) function farside_flush_local(remote) bind(c)
      import
      type(farside_remote), value :: remote
    end function

    integer(c_int) function farside_put( &
        remote, offset, remote_type, source, count, datatype, request) bind(c)
      import
      type(farside_remote), value :: remote
      integer(c_int64_t), value :: offset, count
      type(farside_type), value :: remote_type, datatype
      type(c_ptr), value :: source
      type(farside_request), value :: request
    end function

    integer(c_int) function farside_get( &
        remote, offset, remote_type, result, count, datatype, request) bind(c)
      import
      type(farside_remote), value :: remote
      integer(c_int64_t), value :: offset, count
      type(farside_type), value :: remote_type, datatype
      type(c_ptr), value :: result
      type(farside_request), value :: request
    end function

    integer(c_int) function farside_put_notify( &
        remote, offset, remote_type, source, count, datatype, counters, counter_offset, request) bind(c)
      import
      type(farside_remote), value :: remote, counters
      integer(c_int64_t), value :: offset, count, counter_offset
      type(farside_type), value :: remote_type, datatype
      type(c_ptr), value :: source
      type(farside_request), value :: request
    end function

    integer(c_int) function farside_put_strided( &
        remote, offset, remote_stride, source, stride, block, blocks, datatype, request) bind(c)
      import
      type(farside_remote), value :: remote
      integer(c_int64_t), value :: offset, remote_stride, stride, block, blocks
      type(c_ptr), value :: source
      type(farside_type), value :: datatype
      type(farside_request), value :: request
    end function

    integer(c_int) function farside_get_strided( &
        remote, offset, remote_stride, result, stride, block, blocks, datatype, request) bind(c)
      import
      type(farside_remote), value :: remote
      integer(c_int64_t), value :: offset, remote_stride, stride, block, blocks
      type(c_ptr), value :: result
      type(farside_type), value :: datatype
      type(farside_request), value :: request
    end function

    integer(c_int) function farside_put_scatter( &
        remote, offsets, source, count, datatype, request) bind(c)
      import
      type(farside_remote), value :: remote
      integer(c_int64_t), intent(in) :: offsets(*)
      type(c_ptr), value :: source
      integer(c_int64_t), value :: count
      type(farside_type), value :: datatype
      type(farside_request), value :: request
    end function

    integer(c_int) function farside_get_gather( &
        remote, offsets, result, count, datatype, request) bind(c)
      import
      type(farside_remote), value :: remote
      integer(c_int64_t), intent(in) :: offsets(*)
      type(c_ptr), value :: result
      integer(c_int64_t), value :: count
      type(farside_type), value :: datatype
      type(farside_request), value :: request
    end function

    integer(c_int) function farside_accumulate( &
        remote, offset, remote_type, source, count, datatype, op, request) bind(c)
      import
      type(farside_remote), value :: remote
      integer(c_int64_t), value :: offset, count
      type(farside_type), value :: remote_type, datatype
      type(c_ptr), value :: source
      integer(c_int), value :: op
      type(farside_request), value :: request
    end function

    integer(c_int) function farside_add_scaled( &
        remote, offset, remote_type, source, count, datatype, factor, request) bind(c)
      import
      type(farside_remote), value :: remote
      integer(c_int64_t), value :: offset, count
      type(farside_type), value :: remote_type, datatype
      type(c_ptr), value :: source, factor
      type(farside_request), value :: request
    end function

    integer(c_int) function farside_get_accumulate( &
        remote, offset, remote_type, source, result, count, datatype, op, request) bind(c)
      import
      type(farside_remote), value :: remote
      integer(c_int64_t), value :: offset, count
      type(farside_type), value :: remote_type, datatype
      type(c_ptr), value :: source, result
      integer(c_int), value :: op
      type(farside_request), value :: request
    end function

    integer(c_int) function farside_fetch_and_op( &
        remote, offset, source, result, datatype, op, request) bind(c)
      import
      type(farside_remote), value :: remote
      integer(c_int64_t), value :: offset
      type(c_ptr), value :: source, result
      type(farside_type), value :: datatype
      integer(c_int), value :: op
      type(farside_request), value :: request
    end function

    integer(c_int) function farside_compare_and_swap( &
        remote, offset, source, expected, result, datatype, request) bind(c)
      import
      type(farside_remote), value :: remote
      integer(c_int64_t), value :: offset
      type(c_ptr), value :: source, expected, result
      type(farside_type), value :: datatype
      type(farside_request), value :: request
    end function

    integer(c_int) function farside_lock(remote, offset, kind) bind(c)
      import
      type(farside_remote), value :: remote
      integer(c_int64_t), value :: offset
      integer(c_int), value :: kind
    end function

    integer(c_int) function farside_unlock(remote, offset, kind) bind(c)
      import
      type(farside_remote), value :: remote
      integer(c_int64_t), value :: offset
      integer(c_int), value :: kind
    end function
  end interface

contains

  function farside_last_error() result(text)
    character(:), allocatable :: text
    character(kind=c_char), pointer :: letters(:)
    type(c_ptr) :: start
    interface
      type(c_ptr) function c_last_error() bind(c, name="farside_last_error")
        import
      end function

      integer(c_size_t) function c_strlen(text) bind(c, name="strlen")
        import
        type(c_ptr), value :: text
      end function
    end interface
    start = c_last_error()
    call c_f_pointer(start, letters, [c_strlen(start)])
    allocate (character(size(letters)) :: text)
    text = transfer(letters, text)
  end function

end module

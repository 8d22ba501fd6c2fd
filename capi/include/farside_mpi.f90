! Starts farside from the communicators of any MPI. Compile it with your MPI's wrapper, after
! farside.f90. A communicator is an integer: with mpi_f08, pass comm%mpi_val.

module farside_mpi
  use, intrinsic :: iso_c_binding
  use farside
  use mpi
  implicit none
  private
  public :: farside_init_mpi, farside_team_mpi

contains

  ! Forms a job whose ranks are those of `comm`. Collective.
  integer(c_int) function farside_init_mpi(comm, world)
    integer, intent(in) :: comm
    type(farside_team), intent(inout) :: world
    integer, target :: context
    integer :: rank, size, code
    context = comm
    rank = 0
    size = 0 ! if MPI fails, farside refuses these
    call mpi_comm_rank(comm, rank, code)
    call mpi_comm_size(comm, size, code)
    farside_init_mpi = farside_init(int(rank, c_int), int(size, c_int), over_mpi, c_loc(context), world)
  end function

  ! The team whose ranks are those of `comm`, all of which must be in `parent`. Collective over `comm`.
  integer(c_int) function farside_team_mpi(parent, comm, team)
    type(farside_team), intent(in) :: parent
    integer, intent(in) :: comm
    type(farside_team), intent(inout) :: team
    integer, target :: context
    integer :: size, code
    context = comm
    size = 0
    call mpi_comm_size(comm, size, code)
    farside_team_mpi = farside_team_gather(parent, int(size, c_int), over_mpi, c_loc(context), team)
  end function

  ! A farside_allgather over the communicator at `context`. An intercommunicator gives MPI_ERR_COMM.
  integer(c_int) function over_mpi(mine, all, size, context) bind(c, name="")
    integer(c_int8_t), intent(in) :: mine(*)
    integer(c_int8_t), intent(out) :: all(*)
    integer(c_int64_t), value :: size
    type(c_ptr), value :: context
    integer, pointer :: comm
    integer :: code
    logical :: is_inter
    call c_f_pointer(context, comm)
    call mpi_comm_test_inter(comm, is_inter, code)
    if (code == MPI_SUCCESS) then
      code = MPI_ERR_COMM
      if (.not. is_inter) call mpi_allgather(mine, int(size), MPI_BYTE, all, int(size), MPI_BYTE, comm, code)
    end if
    over_mpi = int(code, c_int)
  end function

end module

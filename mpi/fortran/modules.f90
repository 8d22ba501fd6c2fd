! The modules. The files that they include are generated from the table of MPI's calls.

! What `mpi` and `mpi_f08` share, so that one program can use both.
module farside_mpi_types
  use, intrinsic :: iso_c_binding, only: c_int
  implicit none
  private :: c_int

  type, bind(C) :: MPI_Status
    integer(c_int) :: MPI_SOURCE, MPI_TAG, MPI_ERROR
    integer(c_int), private :: internal(5)
  end type

  include 'handles.inc'

  interface
    subroutine MPI_Sizeof(x, size, ierror)
      type(*), dimension(..) :: x
      integer, intent(out) :: size
      integer, optional, intent(out) :: ierror
    end subroutine

    subroutine MPI_F_sync_reg(buf) bind(C, name="mpi_f_sync_reg_")
      type(*), dimension(..), target, asynchronous :: buf
    end subroutine
  end interface

contains
  include 'comparisons.inc'
end module

module mpi
  use farside_mpi_types
  implicit none

  include 'mpi.inc'
end module

module mpi_f08
  use, intrinsic :: iso_c_binding, only: c_ptr
  use farside_mpi_types
  implicit none
  private :: c_ptr

  include 'callbacks.inc'
  include 'mpi_f08.inc'
end module

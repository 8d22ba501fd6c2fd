! Each compiler has array descriptors of its own, which C passes on unread. A call between a procedure
! with BIND(C) and one without makes the compiler convert between those and the standard's.

subroutine farside_mpi_to_standard(array, next, state)
  implicit none
  type(*), dimension(..), target :: array
  type(*), target :: state
  interface
    subroutine next(array, state) bind(C)
      type(*), dimension(..), target :: array
      type(*), target :: state
    end subroutine
  end interface

  call next(array, state)
end subroutine

subroutine farside_mpi_to_native(array, address, state) bind(C)
  use, intrinsic :: iso_c_binding, only: c_f_procpointer, c_funptr
  implicit none
  type(*), dimension(..), target :: array
  type(c_funptr), value :: address
  type(*), target :: state
  abstract interface
    subroutine native(array, state)
      type(*), dimension(..), target :: array
      type(*), target :: state
    end subroutine
  end interface
  procedure(native), pointer :: next

  call c_f_procpointer(address, next)
  call next(array, state)
end subroutine

! Each compiler has array descriptors of its own, which C passes on unread. A call from here to a
! procedure with BIND(C) makes the compiler turn one into the standard's form.
subroutine farside_mpi_describe(array, section)
  implicit none
  type(*), dimension(..), target :: array
  type(*), target :: section

  interface
    subroutine farside_mpi_read_descriptor(array, section) bind(C)
      type(*), dimension(..), target :: array
      type(*), target :: section
    end subroutine
  end interface

  call farside_mpi_read_descriptor(array, section)
end subroutine

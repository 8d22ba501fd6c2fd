! Assertions for the test programs. One that fails ends the job.
module checks
  implicit none
contains
  subroutine check(condition, what)
    logical, intent(in) :: condition
    character(len=*), intent(in) :: what
    if (condition) return
    write (0, *) 'failed: ', what
    error stop
  end subroutine
end module

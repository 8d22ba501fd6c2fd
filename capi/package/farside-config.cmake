# What find_package(farside) defines:
#
#   farside::farside      libfarside.so, farside.h and farside_mpi.h
#   farside::fortran      that and the module `farside`, if Fortran has been enabled
#   farside::fortran_mpi  those and the module `farside_mpi`, built with MPI::MPI_Fortran if that exists
#
# The modules are compiled in your project, by its compiler, and only if a target uses them.

if(CMAKE_VERSION VERSION_LESS 3.12)
  set(farside_FOUND FALSE)
  set(farside_NOT_FOUND_MESSAGE "farside needs CMake 3.12 or later")
  return()
endif()

get_filename_component(_farside_prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_farside_prefix "${_farside_prefix}/../../.." ABSOLUTE)

if(NOT TARGET farside::farside)
  add_library(farside::farside SHARED IMPORTED)
  set_target_properties(farside::farside PROPERTIES
    IMPORTED_LOCATION "${_farside_prefix}/lib/libfarside.so.0"
    IMPORTED_SONAME libfarside.so.0
    INTERFACE_INCLUDE_DIRECTORIES "${_farside_prefix}/include")
endif()

function(_farside_add_module name source)
  set(modules "${CMAKE_CURRENT_BINARY_DIR}/farside_${name}")
  add_library(farside_${name} STATIC EXCLUDE_FROM_ALL "${_farside_prefix}/include/${source}")
  add_library(farside::${name} ALIAS farside_${name})
  set_target_properties(farside_${name} PROPERTIES
    Fortran_MODULE_DIRECTORY "${modules}" POSITION_INDEPENDENT_CODE ON)
  target_include_directories(farside_${name} INTERFACE "${modules}")
  target_link_libraries(farside_${name} PUBLIC ${ARGN})
endfunction()

if(CMAKE_Fortran_COMPILER_LOADED AND NOT TARGET farside_fortran)
  _farside_add_module(fortran farside.f90 farside::farside)
  _farside_add_module(fortran_mpi farside_mpi.f90
    farside_fortran "$<TARGET_NAME_IF_EXISTS:MPI::MPI_Fortran>")
endif()

unset(_farside_prefix)

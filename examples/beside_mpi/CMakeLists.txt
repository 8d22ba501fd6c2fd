# Programs that keep their MPI, and give farside a sum or their halo exchange.
#
#     cmake -S examples/beside_mpi -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
#     mpiexec -n 4 build/halo_c

cmake_minimum_required(VERSION 3.12)
project(halo C Fortran)

find_package(MPI REQUIRED)
find_package(farside 0.1 REQUIRED)

add_executable(sum sum.c)
target_link_libraries(sum PRIVATE MPI::MPI_C farside::farside) # in Fortran, farside::fortran_mpi

add_executable(halo_c halo.c)
target_link_libraries(halo_c MPI::MPI_C farside::farside m)

add_executable(halo_fortran halo.f90)
target_link_libraries(halo_fortran MPI::MPI_Fortran farside::fortran_mpi)

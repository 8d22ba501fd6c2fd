# shellcheck shell=bash
# The packages that were built for MPICH. scripts/test-programs sources it.
# shellcheck disable=SC2154 # that sets the variables

drivers=$root/scripts/programs

# Runs a job through with-farside. On MPICH it would pass too, so farside must be seen to serve it.
mpich_job() { # LOG RANKS COMMAND...
    FARSIDE_STATS=on job "$1" "$2" "$bin/../../mpich/bin/with-farside" "${@:3}"
    grep -q '^farside: rank 0: ' "$1" || fail "${*:3} did not run on farside: see $PWD/$1"
}

# Its suite is in the source package.
build_mpi4py_wheel() {
    fetch_mpi4py
    logged build.log venv/bin/pip install --only-binary :all: "${MPI4PY/-/==}"
}

run_mpi4py_wheel() {
    # The wheel lacks the newest Fortran types, so this module fails on MPICH 5 too.
    # shellcheck disable=SC2034 # the suite reads it
    local excluded=(-e 'test_mpiabi\.py')
    mpi4py_suite "mpi4py's wheel" mpich_job 2 4
}

build_lammps() {
    python3 -m venv venv
    logged build.log venv/bin/pip install --no-compile --only-binary :all: lammps
}

run_lammps() {
    local ranks problems=(lj eam chain chute rhodo)
    if $small; then problems=(lj); fi
    for ranks in 2 4; do mpich_job "run-$ranks.log" "$ranks" venv/bin/python "$drivers/lammps_bench.py" "${problems[@]}"; done
    say "LAMMPS: ${problems[*]} passed"
}

# h5py, netCDF and PETSc share one environment, and its MPICH.
build_conda() {
    local folder
    folder=$(from_conda_forge programs/conda 'h5py=*=mpi_mpich*' 'netcdf4=*=mpi_mpich*' petsc4py pytest-mpi)
    ln -s "$folder/bin/python" python
}

build_h5py() { build_conda; }

run_h5py() {
    local ranks
    for ranks in 2 4; do
        $small || mpich_job "suite-$ranks.log" "$ranks" ./python -m pytest -p no:cacheprovider --only-mpi --pyargs h5py.tests.test_file
        mpich_job "run-$ranks.log" "$ranks" ./python "$drivers/files.py"
    done
    say "h5py, netCDF-4 and PnetCDF passed"
}

build_petsc() { build_conda; }

run_petsc() {
    local ranks side=100
    if $small; then side=16; fi
    for ranks in 2 4; do mpich_job "run-$ranks.log" "$ranks" ./python "$drivers/poisson.py" "$side"; done
    say "PETSc passed, with hypre and MUMPS"
}

build_scalapack() {
    local folder
    folder=$(from_debian programs/scalapack scalapack-mpi-test scalapack-test-common libscalapack-mpich2.2)
    ln -s "$folder"/usr/lib/*-linux-gnu lib
    cp lib/scalapack/mpich-tests/{,BLACS/,PBLAS/}*.dat .
}

# The drivers exit with 0 whatever they find. They skip the grids that need more ranks than they have.
run_scalapack() {
    local test log tests=(lib/scalapack/mpich-tests/{x[sdcz]*,PBLAS/?pb?tst})
    local failed='FAILED +[^S ]|FAILED$|Failed|[1-9][0-9]* (tests completed and failed|FAILED)|\*\*\* ERROR'
    export LD_LIBRARY_PATH=$PWD/lib:$LD_LIBRARY_PATH
    if $small; then tests=(lib/scalapack/mpich-tests/{xdsvd,xdqr,PBLAS/dpb1tst}); fi
    for test in "${tests[@]}"; do
        log=${test##*/}.log
        mpich_job "$log" 4 "$test"
        if ! grep -aqi passed "$log" || grep -aE "$failed" "$log"; then fail "$test failed: see $PWD/$log"; fi
    done
    say "ScaLAPACK: ${#tests[@]} drivers passed"
    ! $small || return 0

    # The last test of BLACS is that it can abort.
    for test in xCbtest xFbtest; do
        attempt mpiexec -n 4 "$bin/../../mpich/bin/with-farside" "lib/scalapack/mpich-tests/$test"
        if [[ $output != *"0 FAILED."*"farside: rank"*"MPI_Abort"* ]] || grep -aE "$failed" <<<"$output"; then
            fail "$test failed:"$'\n'"$output"
        fi
    done
    say "BLACS passed"
}

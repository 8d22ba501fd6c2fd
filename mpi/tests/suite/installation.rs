//! The installation, as build systems use it.

use crate::harness::*;
use std::fs;

/// Runs a script in an empty folder that has `main.c`, with only the PATH set up as the manual says.
pub fn shell(folder: &str, script: &str) -> String {
    let path = format!("{}:{}", installed("mpi/bin").display(), std::env::var("PATH").unwrap());
    let folder = format!("{SCRATCH}/{folder}");
    run(command("rm").args(["-rf", &folder])).succeeded();
    fs::create_dir(&folder).unwrap();
    let main = "#include <mpix.h>\nint main(void) { return MPI_Init(0, 0) || MPI_Finalize(); }\n";
    fs::write(format!("{folder}/main.c"), main).unwrap();
    run(command("bash").args(["-ec", script]).current_dir(folder).env("PATH", path)).succeeded()
}

#[test]
fn the_wrappers_compile_link_and_show() {
    let script = r#"
        mpicc -std=c99 -pedantic -Wall -Wextra -Werror -c main.c && mpicc main.o -o 'in steps'
        mpicxx -pedantic -Wall -Wextra -Werror -x c++ main.c -o cxx
        eval "$(mpicc -show main.c -o 'as $"shown"')"
        for program in 'in steps' cxx 'as $"shown"'; do mpiexec -np 2 "./$program"; done
        mpirun ./cxx
        mpic++ --showme:version | grep ^farside
        readelf --dynamic cxx"#;
    assert!(shell("wrappers", script).contains("[libmpi_abi.so.1]"));
}

#[test]
fn pkg_config_finds_it() {
    let script = r#"
        export PKG_CONFIG_PATH=$(dirname "$(command -v mpicc)")/../lib/pkgconfig
        eval "cc main.c $(pkg-config --cflags --libs mpi)"
        ./a.out
        pkg-config --modversion mpi_abi"#;
    assert_eq!(shell("pkg-config", script).trim(), env!("CARGO_PKG_VERSION"));
}

#[test]
fn autoconf_finds_it() {
    let script = "
        printf '%s\n' 'AC_INIT([main], [1])' 'AC_PROG_CC([mpicc])' \
            'AC_CHECK_HEADER([mpi.h], [], [AC_MSG_FAILURE([no header])])' \
            'AC_SEARCH_LIBS([MPI_Init], [mpi mpich], [], [AC_MSG_FAILURE([no library])])' \
            'AC_CHECK_DECL([MPI_Ssend], [], [AC_MSG_FAILURE([no call])], [#include <mpi.h>])' \
            >configure.ac
        autoconf && ./configure";
    assert!(shell("autoconf", script).contains("MPI_Init... none required"));
}

#[test]
fn cmake_finds_it() {
    let script = "
        printf '%s\n' 'cmake_minimum_required(VERSION 3.16)' 'project(main C CXX)' \
            'find_package(MPI 5.0 REQUIRED)' 'add_executable(main main.c)' \
            'target_link_libraries(main MPI::MPI_C MPI::MPI_CXX)' 'enable_testing()' \
            'add_test(NAME two COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 2 ./main)' \
            >CMakeLists.txt
        cmake . && cmake --build . && ctest --no-tests=error
        grep 'MPIEXEC_EXECUTABLE:.*moved here' CMakeCache.txt";
    assert!(shell("cmake", script).contains("libmpi_abi.so"));
}

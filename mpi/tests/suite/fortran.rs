//! The Fortran bindings: the programs in `tests/fortran`, and what build systems find.

use crate::harness::*;
use crate::installation::shell;

/// Builds those files as one optimized program, and runs it on one rank and on three.
fn passes(name: &str, files: &str) {
    let script = format!(
        "cp '{SOURCE}'/tests/fortran/* .
        mpicc -Wall -Werror -c profiled.c
        mpifort -O2 -g check.f90 {files}
        mpiexec -n 1 ./a.out && mpiexec -n 3 ./a.out"
    );
    shell(&format!("fortran-{name}"), &script);
}

/// A mismatch of arguments is only a warning with the wrapper's options.
const STRICT: &str = "-Wall -Werror -Wno-unused-dummy-argument";

#[test]
fn the_include_file() {
    passes("include", "include_file.f");
}

#[test]
fn the_module_mpi() {
    passes("module", &format!("{STRICT} module.f90"));
}

#[test]
fn the_module_mpi_f08() {
    passes("modern", &format!("{STRICT} -std=f2018 modern.f90"));
}

#[test]
fn array_sections() {
    passes("sections", &format!("{STRICT} sections.f90"));
}

#[test]
fn the_manuals_example() {
    passes("manual", &format!("{STRICT} manual.f90"));
}

#[test]
fn profiling_tools_and_mixed_languages() {
    passes("profiled", "profiled.f90 profiled.o");
}

const PROGRAM: &str =
    "printf '%s\n' 'use mpi' 'call MPI_Init(i)' 'call MPI_Finalize(i)' end >main.f90";

#[test]
fn autoconf_and_pkg_config_find_it() {
    let script = format!(
        r#"{PROGRAM}
        printf '%s\n' 'AC_INIT([main], [1])' 'AC_PROG_FC([mpif90])' 'AC_PROG_F77([mpif77])' \
            'AC_LANG([Fortran])' 'AC_SEARCH_LIBS([MPI_INIT], [mpichf90], [], [AC_MSG_FAILURE([none])])' \
            >configure.ac
        autoconf && ./configure
        export PKG_CONFIG_PATH=$(dirname "$(command -v mpicc)")/../lib/pkgconfig
        eval "gfortran main.f90 $(pkg-config --cflags --libs mpi-fort)"
        ./a.out"#
    );
    assert!(shell("fortran-autoconf", &script).contains("MPI_INIT... none required"));
}

/// Configures a project for C and Fortran, with another MPI's wrappers later on the PATH.
const CMAKE: &str = r#"
    mkdir other
    for name in mpif95 mpif90 mpigfortran; do ln -s /bin/true other/$name; done
    printf '%s\n' 'cmake_minimum_required(VERSION 3.16)' 'project(main C Fortran)' \
        'find_package(MPI)' 'if(MPI_Fortran_HAVE_F77_HEADER AND MPI_Fortran_HAVE_F08_MODULE)' \
        'add_executable(main main.f90)' 'target_link_libraries(main MPI::MPI_Fortran)' 'endif()' \
        >CMakeLists.txt
    PATH=$PATH:$PWD/other cmake .
    grep MPI_Fortran_COMPILER: CMakeCache.txt"#;

#[test]
fn cmake_finds_it() {
    let script = format!("{PROGRAM}\n{CMAKE}\ncmake --build .\nmpiexec -n 2 ./main");
    assert!(shell("fortran-cmake", &script).contains("moved here/mpi/bin/mpif90"));
}

#[test]
fn without_the_bindings_cmake_takes_no_other_mpis() {
    let script = format!(
        r#"{PROGRAM}
        cp -rs "$(dirname "$(command -v mpicc)")/.." mpi
        cp --remove-destination "$(command -v mpicc)" mpi/bin
        ln -sf mpicc mpi/bin/mpif90
        ln -s /bin/false mpi/bin/gfortran
        PATH=$PWD/mpi/bin:$PATH
        FC= CARGO_TARGET_DIR=target '{SOURCE}/../scripts/install-fortran' /bin/true . 2>&1
        rm mpi/bin/gfortran
        if mpif90 main.f90 2>&1; then exit 1; fi
        {CMAKE}"#
    );
    let said = shell("fortran-absent", &script);
    let signs = [
        "are left out",
        "installed without",
        "Could NOT find MPI_Fortran",
        "absent/mpi/bin/mpif90",
    ];
    for words in signs {
        assert!(said.contains(words), "no {words:?} in:\n{said}");
    }
}

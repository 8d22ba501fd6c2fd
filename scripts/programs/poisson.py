"""Solves Poisson's equation on a square of the given side with PETSc, for a known solution."""

import sys

from petsc4py import PETSc

SOLVERS = {
    "hypre": "-ksp_type cg -pc_type hypre",
    "MUMPS": "-ksp_type preonly -pc_type lu -pc_factor_mat_solver_type mumps",
    "GAMG": "-ksp_type pipecg -pc_type gamg",
}


def laplacian(side: int) -> PETSc.Mat:
    matrix = PETSc.Mat().createAIJ((side * side, side * side), nnz=(5, 4))
    for row in range(*matrix.getOwnershipRange()):
        y, x = divmod(row, side)
        around = [(y - 1, x), (y, x - 1), (y, x + 1), (y + 1, x)]
        others = [side * j + i for j, i in around if 0 <= j < side and 0 <= i < side]
        matrix.setValues(row, [row, *others], [4] + [-1] * len(others))
    matrix.assemble()
    return matrix


def solve(matrix: PETSc.Mat, name: str) -> None:
    exact, right = matrix.createVecs()
    exact.setRandom()
    matrix.mult(exact, right)
    PETSc.Options().clear()
    PETSc.Options().insertString(SOLVERS[name] + " -ksp_rtol 1e-11")
    solver, found = PETSc.KSP().create(), exact.duplicate()
    solver.setOperators(matrix)
    solver.setFromOptions()
    solver.solve(right, found)
    error = (found - exact).norm() / exact.norm()
    PETSc.Sys.Print(f"{name}: {solver.getIterationNumber()} iterations, error {error:.1e}")
    assert error < 1e-8


def main() -> None:
    assert PETSc.COMM_WORLD.size > 1
    matrix = laplacian(int(sys.argv[1]))
    for name in SOLVERS:
        solve(matrix, name)


main()

/* A medium on the ranks' strips of a grid in Fortran's order, for two sources whose fields are known; a region; an interface. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <volx.h>

enum { NX = 120, NY = 100 };
static double permittivity[NX * NY], density[NX * NY], exact[NX * NY], field[NX * NY];

int main(int argc, char **argv) {
    int rank, size, provided, failures = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const int first = NY * rank / size, rows = NY * (rank + 1) / size - first, length = NX * rows;
    const volx_grid grid = {2, 1, {-0.6, -0.5}, {0.6, 0.5}, {NX, NY}, {0, first}, {NX, rows}};
    for (int at = 0; at < length; at++) {
        const int column = at % NX, row = first + at / NX;
        const double x = (column + 0.5) / 100 - 0.6, y = (row + 0.5) / 100 - 0.5, square = x * x + y * y;
        const double bump = 9 * exp(-100 * ((x - 0.05) * (x - 0.05) + y * y));
        permittivity[at] = 2 + bump;
        exact[at] = exp(-100 * square);
        density[at] = exact[at] * (permittivity[at] * 400 * (1 - 100 * square) - 40000 * bump * (square - 0.05 * x) + 25);
    }

    volx_medium *medium;
    const int comm = (int)MPI_Comm_c2f(MPI_COMM_WORLD);
    failures += volx_medium_create(&medium, &comm, &grid, "", permittivity, NULL, length - rank) != VOLX_BAD_INPUT;
    failures += volx_medium_create(&medium, &comm, &grid, "medium.screening = 25", permittivity, NULL, length) != VOLX_OK;
    for (int factor = 1; factor <= 2; factor++) {
        double energies[2] = {0}, energy = 0;
        failures += volx_medium_solve(medium, density, length, field, length, energies) != VOLX_OK;
        for (int at = 0; at < length; at++) {
            failures += !(fabs(field[at] - factor * exact[at]) < factor * 1e-5);
            energy += density[at] * field[at] / 2 * 1e-4;
            density[at] *= 2;
        }
        MPI_Allreduce(MPI_IN_PLACE, &energy, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        failures += !(fabs(energies[0] / energy - 1) < 1e-5 && energies[1] < 0);
    }
    failures += volx_medium_solve(medium, density, length, field, length - 1, NULL) != VOLX_BAD_INPUT;
    volx_medium_destroy(medium);

    const char *disc = "region = { inside = 'hypot(x, y) < 0.3', dirichlet = 0 }";
    for (int at = 0; at < length; at++) density[at] = 4;
    failures += volx_medium_create(&medium, &comm, &grid, disc, NULL, NULL, length) != VOLX_OK;
    failures += volx_medium_solve(medium, density, length, field, length, NULL) != VOLX_OK;
    for (int at = 0; at < length; at++) {
        const double depth = 0.09 + log(exact[at]) / 100;
        failures += depth > 0 ? !(fabs(field[at] - depth) < 9e-7) : !isnan(field[at]);
    }
    volx_medium_destroy(medium);

    const char *rod = "medium.permittivity = '1 + 3*(hypot(x, y) < 0.35)'";
    for (int at = 0; at < length; at++) density[at] = 400 * exact[at] * exact[at];
    failures += volx_medium_create(&medium, &comm, &grid, rod, NULL, NULL, length) != VOLX_OK;
    failures += volx_medium_solve(medium, density, length, field, length, NULL) != VOLX_OK;
    for (int at = 0; at < length; at++) {
        /* Beyond 0.28 the source is a line charge of 2 pi. */
        const double r = sqrt(-log(exact[at]) / 100), line = -log(fmax(r, 0.35)) - log(fmin(r / 0.35, 1)) / 4;
        failures += r > 0.28 && !(fabs(field[at] - line) < 1e-5);
    }
    if (failures) fprintf(stderr, "%d failures; the last message is \"%s\"\n", failures, volx_last_error());
    volx_medium_destroy(medium);
    MPI_Finalize();
    return failures != 0;
}

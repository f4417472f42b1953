/* Answers rows from an exported file: serve MODEL.npz CONFIDENCE < rows.tsv
 *
 * A line has a tab between cells, and an empty cell is missing. It prints each row's bounds, or
 * the classes in its set.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "shiftcps.h"

static void check(ShiftcpsStatus status) {
    if (status != SHIFTCPS_STATUS_OK) {
        fprintf(stderr, "%s\n", shiftcps_last_error());
        exit(status);
    }
}

/* Returns the number of cells on the line, having read at most one more than the model takes. */
static size_t read_cells(const ShiftcpsModel *model, char *line, double *cells) {
    size_t count = 0;
    line[strcspn(line, "\r\n")] = '\0';
    for (char *next; line && count <= shiftcps_column_count(model); line = next, count++) {
        if ((next = strchr(line, '\t'))) *next++ = '\0';
        if (!*line) cells[count] = NAN;
        else if (shiftcps_is_category(model, count)) check(shiftcps_category_code(line, &cells[count]));
        else cells[count] = strtod(line, NULL);
    }
    return count;
}

int main(int argc, char **argv) {
    if (argc != 3) return fputs("usage: serve MODEL.npz CONFIDENCE < rows.tsv\n", stderr), 64;
    ShiftcpsModel *model;
    check(shiftcps_load(argv[1], &model));
    size_t classes = shiftcps_class_count(model);
    double confidence = strtod(argv[2], NULL), low, high;
    double *cells = calloc(shiftcps_column_count(model) + 1, sizeof *cells);
    bool *members = calloc(classes + 1, sizeof *members);
    static char line[1 << 16];

    while (cells && members && fgets(line, sizeof line, stdin)) {
        ShiftcpsRow row = {.cells = cells, .cell_count = read_cells(model, line, cells)};
        if (classes) {
            check(shiftcps_set(model, &row, confidence, members, classes));
            for (size_t at = 0; at < classes; at++)
                if (members[at]) printf("%s ", shiftcps_class_name(model, at));
            puts("");
        } else {
            check(shiftcps_interval(model, &row, confidence, &low, &high));
            printf("%.17g %.17g\n", low, high);
        }
    }
    free(members);
    free(cells);
    shiftcps_free(model);
    return 0;
}

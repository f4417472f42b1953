/* Serves a file from a shiftcps estimator's export. See docs/rust.md. */

#ifndef SHIFTCPS_H
#define SHIFTCPS_H

/* Written by cbindgen from capi/src/lib.rs: run `make header`. */

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

// How a call ended. After a failure, `shiftcps_last_error` says why.
typedef enum ShiftcpsStatus {
  // The results are written.
  SHIFTCPS_STATUS_OK = 0,
  // The file could not be opened.
  SHIFTCPS_STATUS_IO = 1,
  // The file is damaged or inconsistent, or holds no exported estimator.
  SHIFTCPS_STATUS_INVALID_FILE = 2,
  // The file is from a newer release.
  SHIFTCPS_STATUS_NEWER_FILE = 3,
  // A pointer is null, a length or a number is wrong, or the model has no answer for the row.
  SHIFTCPS_STATUS_BAD_ARGUMENT = 4,
  // Memory ran out, or the library has a bug.
  SHIFTCPS_STATUS_INTERNAL = 5,
} ShiftcpsStatus;

// A loaded model, with the memory for answering a row. One thread may use it at a time.
typedef struct ShiftcpsModel ShiftcpsModel;

// One row. Zero every field, then set the cells and whatever `export` said it could not save.
typedef struct ShiftcpsRow {
  // A number, seconds or a `shiftcps_category_code` for each column; NaN if it is missing.
  const double *cells;
  // The number of cells.
  size_t cell_count;
  // The wrapped model's prediction, quantiles or probabilities.
  const double *outputs;
  // The number of outputs.
  size_t output_count;
  // The likelihood ratio.
  const double *likelihood_ratio;
  // The difficulty.
  const double *sigma;
  // The bin's label, if that is text.
  const char *bin_text;
  // The bin's label, if that is a number.
  const double *bin_number;
} ShiftcpsRow;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The reason for this thread's last failure. It lasts until the next one.
const char *shiftcps_last_error(void);

// Reads a file. On success, `*model` is for `shiftcps_free`.
//
// # Safety
// `path` is UTF-8 that ends in a zero byte.
enum ShiftcpsStatus shiftcps_load(const char *path, struct ShiftcpsModel **model);

// Makes a handle for another thread, which shares the model's arrays. Free it like the first.
enum ShiftcpsStatus shiftcps_share(const struct ShiftcpsModel *model, struct ShiftcpsModel **other);

// Frees a handle. A null one is ignored.
void shiftcps_free(struct ShiftcpsModel *model);

// The number of cells in a row.
size_t shiftcps_column_count(const struct ShiftcpsModel *model);

// A column's name, which lasts as long as the handle; null if there is no such column.
const char *shiftcps_column_name(const struct ShiftcpsModel *model, size_t column);

// Whether a column's cells are from `shiftcps_category_code`.
bool shiftcps_is_category(const struct ShiftcpsModel *model, size_t column);

// The number of a classifier's classes; zero for a regressor.
size_t shiftcps_class_count(const struct ShiftcpsModel *model);

// A class's label as text, which lasts as long as the handle; null if there is no such class.
const char *shiftcps_class_name(const struct ShiftcpsModel *model, size_t index);

// Writes the cell that stands for a category.
//
// # Safety
// `text` is UTF-8 that ends in a zero byte.
enum ShiftcpsStatus shiftcps_category_code(const char *text, double *cell);

// Writes a row's central interval. A bound that the data cannot support is infinite.
//
// # Safety
// Each of the row's pointers is null, or points to what its field describes.
enum ShiftcpsStatus shiftcps_interval(struct ShiftcpsModel *model,
                                      const struct ShiftcpsRow *row,
                                      double confidence,
                                      double *low,
                                      double *high);

// Writes a row's quantile: a lower bound below level one half, and an upper bound above it.
//
// # Safety
// As for `shiftcps_interval`.
enum ShiftcpsStatus shiftcps_quantile(struct ShiftcpsModel *model,
                                      const struct ShiftcpsRow *row,
                                      double level,
                                      double *quantile);

// Writes whether each of a classifier's classes is in a row's set.
//
// # Safety
// As for `shiftcps_interval`, and `members` has room for `count` values.
enum ShiftcpsStatus shiftcps_set(struct ShiftcpsModel *model,
                                 const struct ShiftcpsRow *row,
                                 double confidence,
                                 bool *members,
                                 size_t count);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* SHIFTCPS_H */

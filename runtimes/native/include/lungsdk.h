/* lungsdk: flag lung nodules offline. Decision support, not a cleared medical device.
 *
 * Threads: any number may use one model at once, and each has its own last error. Close a model, or free a result,
 * only when no other thread is using it. A result may outlive its model.
 *
 *     lungsdk_model *model = NULL;
 *     lungsdk_result *result = NULL;
 *     lungsdk_film film = {0};
 *     film.size = sizeof film;
 *     film.type = LUNGSDK_UINT16;
 *     film.pixels = pixels;
 *     film.width = width;
 *     film.height = height;
 *     film.row_stride_bytes = 2 * width;
 *     film.length_bytes = 2 * width * height;
 *
 *     if (lungsdk_open("cxr-nodule", NULL, &model) || lungsdk_assess_film(model, &film, &result)) {
 *         fprintf(stderr, "%s\n", lungsdk_last_error());
 *     } else {
 *         const lungsdk_verdict *verdict = lungsdk_result_verdict(result);
 *         puts(verdict->reason_code ? verdict->reason_message : verdict->flagged ? "flagged" : "not flagged");
 *         for (size_t i = 0; i < lungsdk_result_mark_count(result); i++) {
 *             const lungsdk_mark *mark = lungsdk_result_mark(result, i);
 *             printf("%.3f at %d, %d\n", mark->score, mark->x0, mark->y0);
 *         }
 *     }
 *     lungsdk_result_free(result);
 *     lungsdk_close(model);
 *
 * Zero each struct that you fill, and set its `size`: zero is every optional field's default. Text is UTF-8. What
 * the library returns is its own, and lasts as long as the model or result that it came from. It keeps no pointer of
 * yours, and never throws, exits or prints.
 */
#ifndef LUNGSDK_H
#define LUNGSDK_H

#include <stddef.h>
#include <stdint.h>

#if !defined(_WIN32)
#define LUNGSDK_API __attribute__((visibility("default")))
#elif defined(LUNGSDK_BUILDING)
#define LUNGSDK_API __declspec(dllexport)
#else
#define LUNGSDK_API __declspec(dllimport)
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Whether the call worked. A case that cannot be assessed is LUNGSDK_OK, with a reason in its verdict. */
typedef enum lungsdk_status {
    LUNGSDK_OK = 0,
    LUNGSDK_BAD_ARGUMENT = 1, /* a null pointer, a wrong size or stride, or the wrong call for this model */
    LUNGSDK_BAD_BUNDLE = 2,   /* missing, damaged, too new, or in need of a Python host step */
    LUNGSDK_ENGINE_FAILED = 3,
    LUNGSDK_OUT_OF_MEMORY = 4
} lungsdk_status;

/* In the machine's byte order, with any overlay bits cleared and the sign extended. */
enum { LUNGSDK_UINT8 = 1, LUNGSDK_INT8, LUNGSDK_UINT16, LUNGSDK_INT16, LUNGSDK_FLOAT32 };
enum { LUNGSDK_BONES_WHITE = 0, LUNGSDK_BONES_DARK }; /* DICOM's MONOCHROME2 and MONOCHROME1 */
enum { LUNGSDK_WINDOW_LINEAR = 0, LUNGSDK_WINDOW_LINEAR_EXACT, LUNGSDK_WINDOW_SIGMOID };
/* The last two are a detector's values FOR PROCESSING, which rise with the dose or with its logarithm. */
enum { LUNGSDK_FOR_PRESENTATION = 0, LUNGSDK_RAW_LINEAR, LUNGSDK_RAW_LOG };
enum { LUNGSDK_SIDE_UNKNOWN = 0, LUNGSDK_SIDE_LEFT, LUNGSDK_SIDE_RIGHT }; /* the patient's */

typedef struct lungsdk_model lungsdk_model;
typedef struct lungsdk_result lungsdk_result;

typedef struct lungsdk_options {
    size_t size;
    const char *runtime;      /* "openvino", "onnxruntime" or "tensorrt"; by default the fastest that works */
    const char *precision;    /* "int8", "fp16" or "fp32"; likewise */
    const char *cache_folder; /* for built engines; by default nothing is written anywhere */
    const double *threshold;  /* 0 to 1; by default the bundle's own */
    int32_t threads;          /* by default every core */
} lungsdk_options;

/* A frontal chest film of an adult, or a picture that holds one. The library sees no header, so checking its age and
 * view is yours, and so is blackening what its shutters hide. */
typedef struct lungsdk_film {
    size_t size;
    const void *pixels;  /* the top row first */
    size_t length_bytes; /* of that buffer */
    size_t width, height, row_stride_bytes;
    int32_t type, polarity;
    double rescale_slope, rescale_intercept; /* a slope of 0 means 1 */
    double window_centre, window_width;      /* after the rescale; a width of 0 means no window */
    int32_t window_function;
    double column_spacing_mm, row_spacing_mm; /* across and down; optional, for a mark's size */
    int32_t values;                           /* raw ones have no polarity or window */
    int32_t side_at_right;                    /* of the picture; optional, from PatientOrientation */
} lungsdk_film;

/* Evenly spaced CT slices. Positions and steps are x, y, z in patient coordinates (LPS). */
typedef struct lungsdk_volume {
    size_t size;
    const void *voxels;
    size_t length_bytes;
    size_t columns, rows, slices, row_stride_bytes, slice_stride_bytes;
    int32_t type;
    double rescale_slope, rescale_intercept; /* to HU; a slope of 0 means 1 */
    double origin_mm[3];                     /* the centre of the first voxel */
    double column_step_mm[3], row_step_mm[3], slice_step_mm[3]; /* the move to the next column, row and slice */
    double thickness_mm;                                        /* optional */
} lungsdk_volume;

typedef struct lungsdk_info {
    size_t size;
    const char *name, *version, *digest, *task;
    const char *runtime, *precision, *device; /* what really runs */
    double threshold;
    size_t label_count;
    const char *const *labels;
    size_t feature_count;             /* what lungsdk_assess_features takes; 0 for a film or CT model */
    const char *const *feature_names; /* NULL where the bundle names none */
} lungsdk_info;

/* With a reason there is no answer: `score` is NaN and `flagged` is -1. Never show that as "not flagged". */
typedef struct lungsdk_verdict {
    size_t size;
    const char *status;                       /* "ok", "not_assessed" or "error" */
    const char *reason_code, *reason_message; /* NULL when ok */
    double score;
    int32_t flagged;
    size_t class_count;
    const double *classes; /* a classifier's probability for each of the model's labels */
    size_t correction_count;
    const char *const *corrections; /* what was put right: "cropped", "rotated", "inverted" or "window" */
} lungsdk_verdict;

typedef struct lungsdk_mark {
    size_t size;
    int32_t x0, y0, x1, y1; /* in the film's pixels */
    double score;
    const char *side; /* the patient's "left" or "right"; NULL if in doubt */
    const char *zone; /* "upper", "middle" or "lower"; NULL from a bundle without a locator */
    double size_mm;   /* the box's longer side; NaN without the film's spacing */
} lungsdk_mark;

/* The measurements are NaN where the verdict has a reason. */
typedef struct lungsdk_nodule {
    size_t size;
    double centre_mm[3], diameter_mm, volume_mm3, mean_hu; /* the diameter is the longest axial one */
} lungsdk_nodule;

LUNGSDK_API const char *lungsdk_version(void);
/* The cause of this thread's last failed call. It lasts until the next one fails. */
LUNGSDK_API const char *lungsdk_last_error(void);

/* `bundle` is "cxr-nodule", "ct-nodule" or a folder. `options` may be NULL. */
LUNGSDK_API lungsdk_status lungsdk_open(const char *bundle, const lungsdk_options *options, lungsdk_model **model);
LUNGSDK_API const lungsdk_info *lungsdk_model_info(const lungsdk_model *model);
LUNGSDK_API void lungsdk_close(lungsdk_model *model);

LUNGSDK_API lungsdk_status lungsdk_assess_film(const lungsdk_model *model, const lungsdk_film *film,
                                               lungsdk_result **result);
LUNGSDK_API lungsdk_status lungsdk_assess_nodule(const lungsdk_model *model, const lungsdk_volume *volume,
                                                 const double at_mm[3], lungsdk_result **result);
LUNGSDK_API lungsdk_status lungsdk_assess_features(const lungsdk_model *model, const float *values, size_t count,
                                                   lungsdk_result **result);

/* Each gives NULL, or 0, where there is no such thing. Marks come strongest first. */
LUNGSDK_API const lungsdk_verdict *lungsdk_result_verdict(const lungsdk_result *result);
LUNGSDK_API size_t lungsdk_result_mark_count(const lungsdk_result *result);
LUNGSDK_API const lungsdk_mark *lungsdk_result_mark(const lungsdk_result *result, size_t index);
LUNGSDK_API const lungsdk_nodule *lungsdk_result_nodule(const lungsdk_result *result);
/* The whole result, as `lungsdk infer --format jsonl` gives it. */
LUNGSDK_API const char *lungsdk_result_json(const lungsdk_result *result);
LUNGSDK_API void lungsdk_result_free(lungsdk_result *result);

#ifdef __cplusplus
}
#endif
#endif

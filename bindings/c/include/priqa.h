/*
 * priqa: offline partial-reference image quality assessment.
 *
 * Errors     A function that can fail returns a PriqaCode, and priqa_last_error() then gives the message. A null
 *            pointer is refused with PRIQA_ERROR_USAGE unless the function allows it, and so is an unknown constant.
 * Ownership  A function with a last argument `T **out` stores a new handle there, or NULL if it fails. Free each handle
 *            once, in any order, when no call is using it. No function keeps a pointer to an argument unless it says so.
 * Threads    Any handle may move between threads. Calls that take it as `const` may run at the same time; a call that
 *            takes it without `const` must be the only one using it.
 * Structs    A struct that starts with `size` may gain fields. Set `size` to its `sizeof`, and zero the fields of
 *            options that you do not use.
 */

#ifndef PRIQA_H
#define PRIQA_H

/* Generated from bindings/c/src. To update it, run `cbindgen --config cbindgen.toml -o include/priqa.h src/lib.rs` in bindings/c. */

#include <stddef.h>
#include <stdint.h>

/**
 * The result for one query. Every number in it is finite.
 */
typedef struct PriqaAssessment PriqaAssessment;

/**
 * Where an image was taken, and through what lens. As in COLMAP, the centre of the first pixel is (0.5, 0.5), and the
 * camera describes a file's stored pixels, before any EXIF turn. Its image may be a resized copy.
 */
typedef struct PriqaCamera PriqaCamera;

/**
 * For each pixel, the distance along the optical axis in the cameras' unit.
 */
typedef struct PriqaDepth PriqaDepth;

/**
 * The loaded networks and their threads. It never changes.
 */
typedef struct PriqaEngine PriqaEngine;

/**
 * The parts of a query to leave out, such as a timestamp or the sky.
 */
typedef struct PriqaIgnoreMask PriqaIgnoreMask;

/**
 * A decoded file, or a view of the caller's pixels.
 */
typedef struct PriqaImage PriqaImage;

/**
 * The weights that engines are built from.
 */
typedef struct PriqaModel PriqaModel;

/**
 * Watches one fixed camera, from the assessment of each frame against a picture that it took while all was well.
 */
typedef struct PriqaMonitor PriqaMonitor;

/**
 * Real photos of a scene, prepared once for any number of queries, by any scorer of the same engine.
 */
typedef struct PriqaReferences PriqaReferences;

/**
 * Scores one query at a time. Make one for each thread.
 */
typedef struct PriqaScorer PriqaScorer;

/**
 * `PRIQA_OK`, or a `PRIQA_ERROR_` constant. Later versions may add errors.
 */
typedef int32_t PriqaCode;

/**
 * Whether a query could be judged against its references. Later versions may add values.
 */
typedef uint32_t PriqaStatus;

/**
 * The numbers of an assessment.
 */
typedef struct PriqaSummary {
  /**
   * Set it to `sizeof(PriqaSummary)` before the call.
   */
  size_t size;
  /**
   * Whether the query could be judged.
   */
  PriqaStatus status;
  /**
   * The mean of the quality map, from 0 to 1, without ignored pixels.
   */
  float score;
  /**
   * 1, or 0 for a fast engine.
   */
  uint32_t has_fidelity;
  /**
   * The mean of the fidelity map, without ignored pixels; 0 if there is none.
   */
  float fidelity;
  /**
   * The share of the query that was found in any reference.
   */
  float overlap;
  /**
   * The query's fine detail over the reference's: 1 if they are equally sharp, and towards 0 with blur.
   */
  float sharpness;
  /**
   * The distance of the query's colours from the reference's, in CIELAB: 0 for a copy, 5 or more for a plain tint.
   */
  float color_shift;
  /**
   * The index of the reference that overlaps most.
   */
  uint32_t reference;
  /**
   * 1 if the cameras and depth put most of the query elsewhere in that reference than the features do, or else 0.
   */
  uint32_t geometry_disagrees;
  /**
   * The number of boxes around what is wrong. A clean image has none.
   */
  uint32_t region_count;
  /**
   * The lower of the score and the fidelity, by which views are ranked and gated.
   */
  float merit;
  /**
   * Both lie within this distance of their true values about four times in five; 0 if it is not known.
   */
  float uncertainty;
  /**
   * 1 if the query's pose was checked against the references' cameras, or else 0.
   */
  uint32_t has_pose;
  /**
   * How far the query's content lies from where its camera allows, in its pixels; 0 without `has_pose`.
   */
  float pose_error;
  /**
   * 1 if that is more than the cameras' own inexactness explains, or else 0.
   */
  uint32_t wrong_pose;
  /**
   * Always 0.
   */
  uint32_t reserved;
} PriqaSummary;

/**
 * One of an assessment's maps.
 */
typedef uint32_t PriqaMapKind;

/**
 * A grid that covers the whole query, whatever the query's shape.
 */
typedef struct PriqaMap {
  /**
   * `width * height` values in row-major order, top row first.
   */
  const float *values;
  /**
   * The number of columns.
   */
  size_t width;
  /**
   * The number of rows.
   */
  size_t height;
} PriqaMap;

/**
 * A box in the query's pixels, and its score.
 */
typedef struct PriqaRegion {
  /**
   * The leftmost column.
   */
  size_t x;
  /**
   * The top row.
   */
  size_t y;
  /**
   * The number of columns.
   */
  size_t width;
  /**
   * The number of rows.
   */
  size_t height;
  /**
   * The mean of the quality map over the box, from 0 to 1.
   */
  float score;
  /**
   * The mean of the fidelity map over the box; 0 if there is none.
   */
  float fidelity;
} PriqaRegion;

/**
 * The arithmetic of the backbone's matrix products.
 */
typedef uint32_t PriqaPrecision;

/**
 * Settings of an engine. Zero is each field's default.
 */
typedef struct PriqaEngineOptions {
  /**
   * `sizeof(PriqaEngineOptions)`
   */
  size_t size;
  /**
   * The threads that work on one query, up to 1,024; by default, all cores. With 1, each scorer runs on its
   * caller's thread, so that several queries can run at once.
   */
  size_t threads;
  /**
   * A packed model has only one.
   */
  PriqaPrecision precision;
  /**
   * Any value but 0 leaves out the pixel stage, so that assessments have no fidelity. A monitor needs none.
   */
  uint32_t fast;
} PriqaEngineOptions;

/**
 * The order of a camera's parameters, as in COLMAP.
 */
typedef uint32_t PriqaCameraModel;

/**
 * How bytes make pixels. Every sample has 8 bits.
 */
typedef uint32_t PriqaPixelFormat;

/**
 * One plane of pixels in the caller's memory, top row first.
 */
typedef struct PriqaPlane {
  /**
   * The first sample.
   */
  const void *data;
  /**
   * The bytes that may be read from `data` on. The padding after the last row may be missing.
   */
  size_t size;
  /**
   * The bytes from one row to the next. 0 means no padding in the first plane, and in the others, padding in
   * proportion to the first's.
   */
  size_t stride;
} PriqaPlane;

/**
 * The values that YCbCr and grey samples take.
 */
typedef uint32_t PriqaColorRange;

/**
 * The standard by which YCbCr was made from RGB.
 */
typedef uint32_t PriqaColorMatrix;

/**
 * A setting of a monitor.
 */
typedef uint32_t PriqaMonitorSetting;

/**
 * What is wrong with a camera. Later versions may add values.
 */
typedef uint32_t PriqaAlarm;

/**
 * What a monitor makes of one frame. Every number in it is finite.
 */
typedef struct PriqaReading {
  /**
   * Set it to `sizeof(PriqaReading)` before the call.
   */
  size_t size;
  /**
   * A fault that has lasted long enough.
   */
  PriqaAlarm alarm;
  /**
   * 1 if `shift` could be measured, or else 0.
   */
  uint32_t has_shift;
  /**
   * How far the picture has moved from the reference, in the frame's pixels.
   */
  float shift;
  /**
   * The brightness, as a share of the reference's.
   */
  float light;
  /**
   * The detail at a scale that noise hardly reaches, as a share of the reference's.
   */
  float focus;
  /**
   * The share of the scene that no longer looks like the reference.
   */
  float changed;
  /**
   * 1 if fog, snow, glare or darkness hides much of the scene, or else 0. That raises no alarm.
   */
  uint32_t is_visibility_low;
  /**
   * 0.
   */
  uint32_t reserved;
} PriqaReading;

/**
 * What is known about a query beside its pixels. Any pointer may be NULL.
 */
typedef struct PriqaQueryOptions {
  /**
   * `sizeof(PriqaQueryOptions)`
   */
  size_t size;
  /**
   * The query's camera.
   */
  const struct PriqaCamera *camera;
  /**
   * Aligns by reprojecting this depth, instead of by the features. The query and the references need cameras.
   */
  const struct PriqaDepth *depth;
  /**
   * Pixels to leave out of the score, the regions, the sharpness and the colour shift.
   */
  const struct PriqaIgnoreMask *ignore;
} PriqaQueryOptions;

/**
 * The images show the same scene.
 */
#define PRIQA_STATUS_OK 0

/**
 * They do not, or too little of it. There are still maps and a score, but do not trust them.
 */
#define PRIQA_STATUS_NO_OVERLAP 1

/**
 * Near 1 where the query is right, and lower where it is wrong. It is not clamped.
 */
#define PRIQA_MAP_QUALITY 1

/**
 * The quality where it was measured against a reference directly, and 0 elsewhere.
 */
#define PRIQA_MAP_PARTIAL 2

/**
 * 1 where the partial map holds a measurement, and 0 elsewhere.
 */
#define PRIQA_MAP_PARTIAL_MASK 3

/**
 * An estimate of SSIM against the true photo, from 0 to 1. It is an error unless the summary says `has_fidelity`.
 */
#define PRIQA_MAP_FIDELITY 4

/**
 * A packed model's own precision, and otherwise int8.
 */
#define PRIQA_PRECISION_DEFAULT 0

/**
 * 8-bit integers.
 */
#define PRIQA_PRECISION_INT8 1

/**
 * 32-bit floats.
 */
#define PRIQA_PRECISION_F32 2

/**
 * The call succeeded.
 */
#define PRIQA_OK 0

/**
 * A null pointer, an unknown constant, a setting out of range, or arguments that do not fit together.
 */
#define PRIQA_ERROR_USAGE 1

/**
 * An image, a camera, depth, a mask or a box cannot be used.
 */
#define PRIQA_ERROR_INPUT 2

/**
 * The model is missing, unreadable, damaged or of a newer format.
 */
#define PRIQA_ERROR_MODEL 3

/**
 * A network cannot be loaded or run.
 */
#define PRIQA_ERROR_GRAPH 4

/**
 * A bug in priqa. Free the handles that the call could change.
 */
#define PRIQA_ERROR_INTERNAL 5

/**
 * f, cx, cy
 */
#define PRIQA_CAMERA_SIMPLE_PINHOLE 1

/**
 * fx, fy, cx, cy
 */
#define PRIQA_CAMERA_PINHOLE 2

/**
 * f, cx, cy, k
 */
#define PRIQA_CAMERA_SIMPLE_RADIAL 3

/**
 * f, cx, cy, k1, k2
 */
#define PRIQA_CAMERA_RADIAL 4

/**
 * fx, fy, cx, cy, k1, k2, p1, p2
 */
#define PRIQA_CAMERA_OPENCV 5

/**
 * fx, fy, cx, cy, k1, k2, p1, p2, k3, k4, k5, k6
 */
#define PRIQA_CAMERA_FULL_OPENCV 6

/**
 * fx, fy, cx, cy, k1, k2, k3, k4
 */
#define PRIQA_CAMERA_OPENCV_FISHEYE 7

/**
 * Red, green, blue.
 */
#define PRIQA_FORMAT_RGB 1

/**
 * Blue, green, red.
 */
#define PRIQA_FORMAT_BGR 2

/**
 * Red, green, blue and a byte that is ignored.
 */
#define PRIQA_FORMAT_RGBX 3

/**
 * Blue, green, red and a byte that is ignored.
 */
#define PRIQA_FORMAT_BGRX 4

/**
 * One grey value.
 */
#define PRIQA_FORMAT_GRAY 5

/**
 * Planes of Y, Cb and Cr, with chroma at half the width and half the height.
 */
#define PRIQA_FORMAT_I420 6

/**
 * Planes of Y, Cb and Cr, with chroma at half the width.
 */
#define PRIQA_FORMAT_I422 7

/**
 * Planes of Y, Cb and Cr, all of one size.
 */
#define PRIQA_FORMAT_I444 8

/**
 * A plane of Y, and one of interleaved Cb and Cr at half the width and half the height.
 */
#define PRIQA_FORMAT_NV12 9

/**
 * Y, Cb, Y, Cr for each two pixels.
 */
#define PRIQA_FORMAT_YUYV 10

/**
 * Luma from 16 to 235, and chroma from 16 to 240.
 */
#define PRIQA_RANGE_LIMITED 1

/**
 * 0 to 255.
 */
#define PRIQA_RANGE_FULL 2

/**
 * ITU-R BT.601, which JPEG uses too.
 */
#define PRIQA_MATRIX_BT601 1

/**
 * ITU-R BT.709.
 */
#define PRIQA_MATRIX_BT709 2

/**
 * Nothing.
 */
#define PRIQA_ALARM_NONE 0

/**
 * The lens is covered.
 */
#define PRIQA_ALARM_COVERED 1

/**
 * The picture is out of focus.
 */
#define PRIQA_ALARM_BLURRED 2

/**
 * The camera no longer points where it did.
 */
#define PRIQA_ALARM_MOVED 3

/**
 * Much of the picture is wrong in another way: dirt, drops, heavy noise, a broken stream.
 */
#define PRIQA_ALARM_DEGRADED 4

/**
 * No frames come, or a live picture has frozen.
 */
#define PRIQA_ALARM_STALLED 5

/**
 * The seconds that a fault must last to raise an alarm; by default 3.
 */
#define PRIQA_MONITOR_ALARM_AFTER 1

/**
 * The shift beyond which the camera has moved, as a share from 0 to 1 of the frame's longer side; by default 0.02.
 */
#define PRIQA_MONITOR_MAX_SHIFT 2

/**
 * The score, from 0 to 1, below which a picture of good visibility is degraded; by default 0.
 */
#define PRIQA_MONITOR_MIN_SCORE 3

/**
 * 1 to follow light, weather and lasting changes of the scene, but never a fault; by default 0.
 */
#define PRIQA_MONITOR_LEARN 4

/**
 * The seconds that the frames must be sound to clear an alarm; by default 0.
 */
#define PRIQA_MONITOR_CLEAR_AFTER 5

/**
 * A `PriqaAlarm` that is never to be raised. Set it once for each.
 */
#define PRIQA_MONITOR_MUTE 6

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * Fills the caller's summary, whose `size` is set. Threads may share `assessment`.
 */
PriqaCode priqa_assessment_summary(const struct PriqaAssessment *assessment, struct PriqaSummary *out);

/**
 * A map at its own size. The assessment owns the values, which are valid until it is freed.
 * Threads may share `assessment`.
 */
PriqaCode priqa_assessment_map(const struct PriqaAssessment *assessment, PriqaMapKind kind, struct PriqaMap *out);

/**
 * Resizes a map bilinearly into the caller's `width * height` values, of which there may be 150 million.
 * Threads may share `assessment`.
 */
PriqaCode priqa_assessment_resized_map(const struct PriqaAssessment *assessment,
                                       PriqaMapKind kind,
                                       size_t width,
                                       size_t height,
                                       float *out);

/**
 * Copies a box around something wrong. `index` is below the summary's `region_count`, and the lowest score comes first.
 * Threads may share `assessment`.
 */
PriqaCode priqa_assessment_region(const struct PriqaAssessment *assessment, size_t index, struct PriqaRegion *out);

/**
 * Scores a box of the caller's, cut to the query. It is an error if nothing of it is left.
 * Threads may share `assessment`.
 */
PriqaCode priqa_assessment_roi(const struct PriqaAssessment *assessment,
                               size_t x,
                               size_t y,
                               size_t width,
                               size_t height,
                               struct PriqaRegion *out);

/**
 * Frees an assessment that no thread is using, and its maps. NULL is ignored.
 */
void priqa_assessment_free(struct PriqaAssessment *assessment);

/**
 * The library's version, such as "0.2.0". The text is static. Any thread may ask.
 */
const char *priqa_version(void);

/**
 * Opens a packed model, or `model.safetensors` of facebook/dinov2-small, or its folder. It never uses the network.
 * Free the result with `priqa_model_free`. Any thread may call it.
 */
PriqaCode priqa_model_open(const char *path, struct PriqaModel **out);

/**
 * Reads a model from the `size` bytes of such a file. They are copied, and may be freed after the call.
 * Free the result with `priqa_model_free`. Any thread may call it.
 */
PriqaCode priqa_model_from_bytes(const void *bytes, size_t size, struct PriqaModel **out);

/**
 * Frees a model that no thread is using. Engines built from it keep working. NULL is ignored.
 */
void priqa_model_free(struct PriqaModel *model);

/**
 * Loads and optimises the networks. `options` may be NULL for the defaults.
 * Free the result with `priqa_engine_free`. Threads may share `model`.
 */
PriqaCode priqa_engine_new(const struct PriqaModel *model,
                           const struct PriqaEngineOptions *options,
                           struct PriqaEngine **out);

/**
 * The name of the engine's networks. Scores compare only under one name.
 * The engine owns the text, which is valid until the engine is freed. Threads may share `engine`.
 */
PriqaCode priqa_engine_model_name(const struct PriqaEngine *engine, const char **out);

/**
 * Frees an engine that no thread is using. Its scorers keep the networks alive, and keep working. NULL is ignored.
 */
void priqa_engine_free(struct PriqaEngine *engine);

/**
 * The message of the calling thread's last failure, in UTF-8, or "" if it has had none.
 * The library owns the text, which is valid until this thread's next failure or its end.
 */
const char *priqa_last_error(void);

/**
 * Makes a camera at the origin that looks along z, with x right and y down. The parameters are copied.
 * Free the result with `priqa_camera_free`. Any thread may call it.
 */
PriqaCode priqa_camera_new(PriqaCameraModel model,
                           size_t width,
                           size_t height,
                           const double *parameters,
                           size_t parameter_count,
                           struct PriqaCamera **out);

/**
 * Places a camera as COLMAP does: world to camera, with y down and z forward. It copies the four values w, x, y, z of
 * `quaternion` and the three of `translation`. No other thread may be using `camera`.
 */
PriqaCode priqa_camera_set_pose(struct PriqaCamera *camera, const double *quaternion, const double *translation);

/**
 * Places a camera as transforms.json does: camera to world, with y up and z back. It copies the 16 values of `matrix`,
 * which are in row-major order. No other thread may be using `camera`.
 */
PriqaCode priqa_camera_set_transform_matrix(struct PriqaCamera *camera, const double *matrix);

/**
 * Frees a camera that no thread is using. NULL is ignored.
 */
void priqa_camera_free(struct PriqaCamera *camera);

/**
 * Copies `width * height` depths in row-major order. They cover the whole image, at any resolution. Values that are
 * zero, negative or not finite mean unknown. Free the result with `priqa_depth_free`. Any thread may call it.
 */
PriqaCode priqa_depth_new(const float *values, size_t width, size_t height, struct PriqaDepth **out);

/**
 * Frees a depth map that no thread is using. NULL is ignored.
 */
void priqa_depth_free(struct PriqaDepth *depth);

/**
 * Reads a PNG, JPEG, WebP, TIFF, BMP or EXR file, and turns it upright by its EXIF orientation.
 * Free the result with `priqa_image_free`. Any thread may call it.
 */
PriqaCode priqa_image_open(const char *path, struct PriqaImage **out);

/**
 * Makes a view of the caller's pixels, without a copy. Each side has 1 to 65,535 pixels.
 *
 * `planes` has an entry for each plane of the format, or a single one for a buffer in which they follow each other.
 * Cb and Cr have one stride. YCbCr is taken as BT.601 at limited range, and grey as full range.
 *
 * The image keeps each plane's `data`, but not `planes`. The pixels must be valid and unchanged during each call that
 * takes the image; between calls, the next frame may be written there.
 * Free the result with `priqa_image_free`, which leaves the pixels alone. Any thread may call it.
 */
PriqaCode priqa_image_wrap(size_t width,
                           size_t height,
                           PriqaPixelFormat format,
                           const struct PriqaPlane *planes,
                           size_t plane_count,
                           struct PriqaImage **out);

/**
 * Says how to read the YCbCr or grey samples of an image from `priqa_image_wrap`. No other thread may be using `image`.
 */
PriqaCode priqa_image_set_color(struct PriqaImage *image, PriqaColorRange range, PriqaColorMatrix matrix);

/**
 * The upright size in pixels. Threads may share `image`.
 */
PriqaCode priqa_image_size(const struct PriqaImage *image, size_t *width, size_t *height);

/**
 * Frees an image that no thread is using. NULL is ignored.
 */
void priqa_image_free(struct PriqaImage *image);

/**
 * Makes a mask from an image of any size, which is stretched over the query. A pixel is left out if it is more than
 * half as bright as the brightest. A mask that leaves out everything is an error.
 * Free the result with `priqa_ignore_mask_free`. Threads may share `image`.
 */
PriqaCode priqa_ignore_mask_new(const struct PriqaImage *image, struct PriqaIgnoreMask **out);

/**
 * Frees a mask that no thread is using. NULL is ignored.
 */
void priqa_ignore_mask_free(struct PriqaIgnoreMask *mask);

/**
 * Makes a monitor with the default settings. Free it with `priqa_monitor_free`. Any thread may call it.
 */
PriqaCode priqa_monitor_new(struct PriqaMonitor **out);

/**
 * Changes one setting. No other thread may be using `monitor`.
 */
PriqaCode priqa_monitor_set(struct PriqaMonitor *monitor, PriqaMonitorSetting setting, double value);

/**
 * Takes in the frame at `seconds` after any fixed moment, and fills the caller's reading, whose `size` is set. The
 * monitor does not keep `assessment`, which threads may share. No other thread may be using `monitor`.
 */
PriqaCode priqa_monitor_observe(struct PriqaMonitor *monitor,
                                double seconds,
                                const struct PriqaAssessment *assessment,
                                struct PriqaReading *out);

/**
 * The alarm while the next frame is overdue by `seconds` on the caller's clock. Threads may share `monitor`.
 */
PriqaCode priqa_monitor_waiting(const struct PriqaMonitor *monitor, double seconds, PriqaAlarm *out);

/**
 * Frees a monitor that no thread is using. NULL is ignored.
 */
void priqa_monitor_free(struct PriqaMonitor *monitor);

/**
 * Makes a scorer, which shares the engine's networks. Free it with `priqa_scorer_free`. Threads may share `engine`.
 */
PriqaCode priqa_scorer_new(const struct PriqaEngine *engine, struct PriqaScorer **out);

/**
 * Frees a scorer that no thread is using. NULL is ignored.
 */
void priqa_scorer_free(struct PriqaScorer *scorer);

/**
 * Prepares one photo as a reference. `camera` may be NULL. The result keeps neither; free it with
 * `priqa_references_free`. No other thread may be using `scorer`; threads may share the other arguments.
 */
PriqaCode priqa_prepare(struct PriqaScorer *scorer,
                        const struct PriqaImage *photo,
                        const struct PriqaCamera *camera,
                        struct PriqaReferences **out);

/**
 * Adds the photos of `others`, which are the same engine's, after those of `references`. `others` is still the
 * caller's to free. No other thread may be using `references`; threads may share `others`.
 */
PriqaCode priqa_references_append(struct PriqaReferences *references, const struct PriqaReferences *others);

/**
 * Frees references that no thread is using. NULL is ignored.
 */
void priqa_references_free(struct PriqaReferences *references);

/**
 * Assesses a query. `options` may be NULL. Low overlap is a status, not an error. The result keeps no argument; free it
 * with `priqa_assessment_free`. No other thread may be using `scorer`; threads may share the other arguments.
 */
PriqaCode priqa_assess(struct PriqaScorer *scorer,
                       const struct PriqaImage *query,
                       const struct PriqaReferences *references,
                       const struct PriqaQueryOptions *options,
                       struct PriqaAssessment **out);

#ifdef __cplusplus
} // extern "C"
#endif // __cplusplus

#endif /* PRIQA_H */

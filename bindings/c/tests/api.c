/* Drives the C interface. Usage: api MODEL QUERY REFERENCE */
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <priqa.h>

#define CHECK(condition)                                                                            \
    do {                                                                                            \
        if (!(condition)) {                                                                         \
            fprintf(stderr, "line %d: %s; last error: %s\n", __LINE__, #condition, priqa_last_error()); \
            exit(1);                                                                                \
        }                                                                                           \
    } while (0)
#define OK(call) CHECK((call) == PRIQA_OK)
#define FAILS(call, code, phrase) CHECK((call) == (code) && strstr(priqa_last_error(), phrase))

enum { WIDTH = 160, HEIGHT = 120, PADDED = 192 };

static PriqaEngine *engine;

static PriqaSummary summary_of(const PriqaAssessment *assessment) {
    PriqaSummary summary = {.size = sizeof summary};
    OK(priqa_assessment_summary(assessment, &summary));
    return summary;
}

static PriqaAssessment *assess(const PriqaEngine *own, const PriqaImage *query, const PriqaImage *photo,
                               const PriqaCamera *camera, const PriqaQueryOptions *options) {
    PriqaScorer *scorer;
    PriqaReferences *references, *again;
    PriqaAssessment *assessment;
    OK(priqa_scorer_new(own, &scorer));
    OK(priqa_prepare(scorer, photo, camera, &references));
    OK(priqa_prepare(scorer, photo, camera, &again));
    OK(priqa_references_append(references, again));
    priqa_references_free(again);
    OK(priqa_assess(scorer, query, references, options, &assessment));
    priqa_references_free(references);
    priqa_scorer_free(scorer);
    return assessment;
}

static PriqaModel *model_from_memory(const char *path) {
    PriqaModel *model;
    FILE *file = fopen(path, "rb");
    CHECK(file && fseek(file, 0, SEEK_END) == 0);
    size_t size = (size_t)ftell(file);
    char *bytes = malloc(size);
    rewind(file);
    CHECK(fread(bytes, 1, size, file) == size && fclose(file) == 0);
    FAILS(priqa_model_from_bytes(bytes, size / 2, &model), PRIQA_ERROR_MODEL, "");
    CHECK(model == NULL);
    OK(priqa_model_from_bytes(bytes, size, &model));
    free(bytes);
    return model;
}

static void bad_arguments_are_refused(const PriqaImage *image) {
    PriqaModel *model;
    PriqaEngine *other;
    PriqaScorer *scorer;
    PriqaImage *wrapped;
    PriqaAssessment *assessment;
    PriqaSummary summary = {.size = sizeof summary};
    unsigned char byte = 0;
    PriqaPlane tiny = {&byte, 1, 0}, missing = {NULL, 100, 0};
    FAILS(priqa_model_open("missing.priqa", &model), PRIQA_ERROR_MODEL, "missing.priqa");
    FAILS(priqa_model_open(NULL, &model), PRIQA_ERROR_USAGE, "path");
    FAILS(priqa_engine_new(NULL, NULL, &other), PRIQA_ERROR_USAGE, "model");
    FAILS(priqa_scorer_new(engine, NULL), PRIQA_ERROR_USAGE, "out");
    FAILS(priqa_image_open("missing.png", &wrapped), PRIQA_ERROR_INPUT, "missing.png");
    FAILS(priqa_image_wrap(4, 4, PRIQA_FORMAT_RGB, &tiny, 1, &wrapped), PRIQA_ERROR_INPUT, "");
    FAILS(priqa_image_wrap(4, 4, PRIQA_FORMAT_RGB, &missing, 1, &wrapped), PRIQA_ERROR_USAGE, "");
    FAILS(priqa_image_wrap(1, 1, 99, &tiny, 1, &wrapped), PRIQA_ERROR_USAGE, "99");
    CHECK(priqa_image_wrap(SIZE_MAX, SIZE_MAX, PRIQA_FORMAT_GRAY, &tiny, 1, &wrapped) != PRIQA_OK);
    FAILS(priqa_assessment_summary(NULL, &summary), PRIQA_ERROR_USAGE, "assessment");
    OK(priqa_scorer_new(engine, &scorer));
    FAILS(priqa_assess(scorer, image, NULL, NULL, &assessment), PRIQA_ERROR_USAGE, "references");
    priqa_scorer_free(scorer);
    priqa_scorer_free(NULL);
}

static float maps_and_regions_agree_with_the_summary(const PriqaImage *query, const PriqaImage *photo) {
    PriqaAssessment *assessment = assess(engine, query, photo, NULL, NULL);
    PriqaSummary summary = summary_of(assessment), unsized = {0};
    PriqaRegion region, again;
    PriqaMap map;
    float mean = 0, resized[6];
    CHECK(summary.status == PRIQA_STATUS_OK && summary.has_fidelity && summary.region_count > 0);
    CHECK(summary.merit == (summary.score < summary.fidelity ? summary.score : summary.fidelity));
    CHECK(summary.uncertainty > 0 && !summary.has_pose);
    PriqaSummary first = {.size = offsetof(PriqaSummary, merit), .merit = -1};
    OK(priqa_assessment_summary(assessment, &first));
    CHECK(first.region_count == summary.region_count && first.merit == -1);
    FAILS(priqa_assessment_summary(assessment, &unsized), PRIQA_ERROR_USAGE, "size");
    OK(priqa_assessment_map(assessment, PRIQA_MAP_FIDELITY, &map));
    for (size_t cell = 0; cell < map.width * map.height; cell++) mean += map.values[cell];
    CHECK(fabsf(mean / (float)(map.width * map.height) - summary.fidelity) < 1e-3f);
    OK(priqa_assessment_resized_map(assessment, PRIQA_MAP_QUALITY, 3, 2, resized));
    CHECK(resized[5] > 0.5f && resized[5] <= 1);
    OK(priqa_assessment_region(assessment, 0, &region));
    OK(priqa_assessment_roi(assessment, region.x, region.y, region.width, region.height, &again));
    CHECK(region.score == again.score && region.fidelity == again.fidelity && region.fidelity < summary.fidelity);
    FAILS(priqa_assessment_region(assessment, summary.region_count, &region), PRIQA_ERROR_USAGE, "no region");
    priqa_assessment_free(assessment);
    return summary.score;
}

static void a_fast_engine_keeps_the_score(const PriqaModel *model, PriqaImage *query, PriqaImage *photo, float score) {
    PriqaEngineOptions options = {.size = sizeof options, .threads = 2, .fast = 1};
    PriqaEngine *fast;
    PriqaMap map;
    OK(priqa_engine_new(model, &options, &fast));
    PriqaAssessment *assessment = assess(fast, query, photo, NULL, NULL);
    priqa_engine_free(fast);
    CHECK(summary_of(assessment).score == score && !summary_of(assessment).has_fidelity);
    FAILS(priqa_assessment_map(assessment, PRIQA_MAP_FIDELITY, &map), PRIQA_ERROR_USAGE, "fast");
    priqa_assessment_free(assessment);
}

static unsigned char texture(size_t x, size_t y, size_t plane) {
    return (unsigned char)(40 + ((x / 9 + plane) * 7919 + y / 7 * 104729) % 251 * 170 / 251);
}

/* One picture as a packed I420 buffer, and as three padded planes. Each thread that runs this has its own scorers. */
static void *frames_cameras_and_the_monitor_work(void *unused) {
    unsigned char *packed = malloc(WIDTH * HEIGHT * 3 / 2), *next = packed, *separate[3];
    PriqaPlane whole = {packed, WIDTH * HEIGHT * 3 / 2, 0}, planes[3];
    for (size_t plane = 0; plane < 3; plane++) {
        size_t step = plane ? 2 : 1, stride = PADDED / step, size = stride * (HEIGHT / step - 1) + WIDTH / step;
        planes[plane] = (PriqaPlane){separate[plane] = calloc(size, 1), size, stride};
        for (size_t y = 0; y < HEIGHT / step; y++)
            for (size_t x = 0; x < WIDTH / step; x++) *next++ = separate[plane][y * stride + x] = texture(x, y, plane);
    }
    PriqaImage *photo, *frame;
    OK(priqa_image_wrap(WIDTH, HEIGHT, PRIQA_FORMAT_I420, &whole, 1, &photo));
    OK(priqa_image_wrap(WIDTH, HEIGHT, PRIQA_FORMAT_I420, planes, 3, &frame));

    const double lens[] = {WIDTH, WIDTH, WIDTH / 2, HEIGHT / 2};
    const float distance = 2;
    PriqaCamera *camera;
    PriqaDepth *depth;
    OK(priqa_camera_new(PRIQA_CAMERA_PINHOLE, WIDTH, HEIGHT, lens, 4, &camera));
    OK(priqa_depth_new(&distance, 1, 1, &depth));
    PriqaQueryOptions posed = {.size = sizeof posed, .camera = camera, .depth = depth};
    PriqaAssessment *sound = assess(engine, frame, photo, camera, &posed);
    CHECK(summary_of(sound).score > 0.99f && summary_of(sound).color_shift == 0);
    CHECK(summary_of(sound).has_pose && !summary_of(sound).wrong_pose && summary_of(sound).pose_error < 0.5f);
    const double turn[] = {1, 0, 0.025, 0}, origin[] = {0, 0, 0};
    PriqaCamera *turned;
    OK(priqa_camera_new(PRIQA_CAMERA_PINHOLE, WIDTH, HEIGHT, lens, 4, &turned));
    OK(priqa_camera_set_pose(turned, turn, origin));
    PriqaQueryOptions misposed = {.size = sizeof misposed, .camera = turned};
    PriqaAssessment *astray = assess(engine, frame, photo, camera, &misposed);
    CHECK(summary_of(astray).wrong_pose && summary_of(astray).pose_error > 5);
    priqa_assessment_free(astray);
    priqa_camera_free(turned);
    for (size_t plane = 0; plane < 3; plane++) memset(separate[plane], plane ? 128 : 16, planes[plane].size);
    PriqaAssessment *covered = assess(engine, frame, photo, NULL, NULL);

    PriqaMonitor *monitor;
    PriqaReading reading = {.size = sizeof reading};
    OK(priqa_monitor_new(&monitor));
    OK(priqa_monitor_set(monitor, PRIQA_MONITOR_ALARM_AFTER, 1));
    OK(priqa_monitor_set(monitor, PRIQA_MONITOR_LEARN, 1));
    FAILS(priqa_monitor_observe(monitor, NAN, sound, &reading), PRIQA_ERROR_USAGE, "");
    OK(priqa_monitor_observe(monitor, 0, sound, &reading));
    CHECK(reading.alarm == PRIQA_ALARM_NONE && !reading.is_visibility_low);
    FAILS(priqa_monitor_set(monitor, PRIQA_MONITOR_MUTE, PRIQA_ALARM_NONE), PRIQA_ERROR_USAGE, "no cause");
    OK(priqa_monitor_set(monitor, PRIQA_MONITOR_MUTE, PRIQA_ALARM_MOVED));
    for (int second = 1; second < 4; second++) OK(priqa_monitor_observe(monitor, second, covered, &reading));
    CHECK(reading.alarm == PRIQA_ALARM_COVERED);

    priqa_monitor_free(monitor);
    priqa_assessment_free(covered);
    priqa_assessment_free(sound);
    priqa_depth_free(depth);
    priqa_camera_free(camera);
    priqa_image_free(frame);
    priqa_image_free(photo);
    for (size_t plane = 0; plane < 3; plane++) free(separate[plane]);
    free(packed);
    return unused;
}

int main(int argc, char **argv) {
    PriqaEngineOptions options = {.size = sizeof options, .threads = 1};
    PriqaImage *query, *photo;
    pthread_t threads[2];
    CHECK(argc == 4);
    PriqaModel *model = model_from_memory(argv[1]);
    OK(priqa_engine_new(model, &options, &engine));
    OK(priqa_image_open(argv[2], &query));
    OK(priqa_image_open(argv[3], &photo));

    bad_arguments_are_refused(query);
    a_fast_engine_keeps_the_score(model, query, photo, maps_and_regions_agree_with_the_summary(query, photo));
    priqa_model_free(model);
    for (int at = 0; at < 2; at++) CHECK(pthread_create(&threads[at], NULL, frames_cameras_and_the_monitor_work, NULL) == 0);
    for (int at = 0; at < 2; at++) CHECK(pthread_join(threads[at], NULL) == 0);

    priqa_image_free(photo);
    priqa_image_free(query);
    priqa_engine_free(engine);
    puts("the C interface passed");
    return 0;
}

/* Prints the score of an image against a real photo. It builds as C and as C++:
 *
 *     cc score.c $(pkg-config --cflags --libs priqa) -o score
 *     ./score MODEL QUERY REFERENCE
 */
#include <stdio.h>

#include <priqa.h>

int main(int argc, char **argv) {
    PriqaModel *model = NULL;
    PriqaEngine *engine = NULL;
    PriqaScorer *scorer = NULL;
    PriqaImage *query = NULL, *photo = NULL;
    PriqaReferences *references = NULL;
    PriqaAssessment *assessment = NULL;
    PriqaSummary summary;
    int failed;

    if (argc != 4) {
        fprintf(stderr, "usage: %s MODEL QUERY REFERENCE\n", argv[0]);
        return 2;
    }
    summary.size = sizeof summary;
    /* PRIQA_OK is 0, so the first failure ends the chain. */
    failed = priqa_model_open(argv[1], &model) ||
             priqa_engine_new(model, NULL, &engine) ||
             priqa_scorer_new(engine, &scorer) ||
             priqa_image_open(argv[2], &query) ||
             priqa_image_open(argv[3], &photo) ||
             priqa_prepare(scorer, photo, NULL, &references) ||
             priqa_assess(scorer, query, references, NULL, &assessment) ||
             priqa_assessment_summary(assessment, &summary);
    if (failed) {
        fprintf(stderr, "%s\n", priqa_last_error());
    } else {
        printf("%.6f\n", summary.score);
        if (summary.status != PRIQA_STATUS_OK) {
            fprintf(stderr, "the images do not overlap, so the score means little\n");
        }
    }

    priqa_assessment_free(assessment);
    priqa_references_free(references);
    priqa_image_free(photo);
    priqa_image_free(query);
    priqa_scorer_free(scorer);
    priqa_engine_free(engine);
    priqa_model_free(model);
    return failed ? 3 : 0;
}

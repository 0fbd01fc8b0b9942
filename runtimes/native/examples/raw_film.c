/* Assess a film of raw 16-bit pixels with bones white: raw_film FILE WIDTH HEIGHT */
#include <lungsdk.h>
#include <stdio.h>
#include <stdlib.h>

int main(int count, char **arguments) {
    FILE *file = count == 4 ? fopen(arguments[1], "rb") : NULL;
    if (!file) {
        fputs("Usage: raw_film FILE WIDTH HEIGHT\n", stderr);
        return 2;
    }
    lungsdk_film film = {.size = sizeof film, .type = LUNGSDK_UINT16};
    film.width = strtoul(arguments[2], NULL, 10);
    film.height = strtoul(arguments[3], NULL, 10);
    film.row_stride_bytes = 2 * film.width;
    void *pixels = calloc(film.height, film.row_stride_bytes);
    film.pixels = pixels;
    film.length_bytes = pixels ? fread(pixels, 1, film.height * film.row_stride_bytes, file) : 0;
    fclose(file);

    lungsdk_model *model = NULL;
    lungsdk_result *result = NULL;
    const int failed = lungsdk_open("cxr-nodule", NULL, &model) || lungsdk_assess_film(model, &film, &result);
    const lungsdk_verdict *verdict = lungsdk_result_verdict(result);
    if (failed) fprintf(stderr, "%s\n", lungsdk_last_error());
    else if (verdict->reason_code) printf("not assessed: %s\n", verdict->reason_message);
    else printf("%s, score %.3f\n", verdict->flagged ? "FLAGGED" : "not flagged", verdict->score);
    for (size_t at = 0; at < lungsdk_result_mark_count(result); at++) {
        const lungsdk_mark *mark = lungsdk_result_mark(result, at);
        printf("  %.3f at x %d-%d, y %d-%d\n", mark->score, mark->x0, mark->x1, mark->y0, mark->y1);
    }
    lungsdk_result_free(result);
    lungsdk_close(model);
    free(pixels);
    return failed;
}

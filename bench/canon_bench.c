// Times each canonicalization profile, and libcurl's URL API, on lists of URLs; then the profiles
// on the longest URLs of the most costly shapes. Prints "name TAB value" lines.
#include <curl/curl.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/macros.h"
#include "base/random.h"
#include "uniqfilter/canon/canon.h"
#include "uniqfilter/canon/text.h"

enum { ROUNDS = 9, GROUP = BIT_SET_SIZE };

// Each URL has a NUL after it, for libcurl.
typedef struct {
    const Slice *urls;
    size_t count;
} UrlList;

typedef void Subject(void *context, UrlList group);

typedef struct {
    Canonicalizer *canonicalizer;
    CanonScratch *scratch;
} ProfileRun;

// A URL that is `start`, then `piece` again and again. Each "*" becomes a random letter.
typedef struct {
    const char *name;
    const char *start;
    const char *piece;
} Shape;

static const Shape shapes[] = {
    {"parameters", "http://example.org/?", "***=1&"},
    {"dot_segments", "http://example.org/", "*/*/../"},
    {"escapes", "http://example.org/", "%20%2F*"},
    {"path_sessions", "http://example.org/", "*;jsessionid=1//(S(*))/"},
    {"labels", "http://", "www."},
    {"international_host", "http://", "\u00fc*"},
};

static double cpu_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static int compare_times(const void *left, const void *right) {
    const double difference = *(const double *)left - *(const double *)right;
    return (difference > 0) - (difference < 0);
}

static double median_ns_per_url(Subject *subject, void *context, UrlList list) {
    double times[ROUNDS];
    for (size_t round = 0; round < ROUNDS; round++) {
        const double start = cpu_ns();
        for (size_t first = 0; first < list.count; first += GROUP) {
            subject(context, (UrlList){list.urls + first, MIN(GROUP, list.count - first)});
        }
        times[round] = (cpu_ns() - start) / (double)list.count;
    }
    qsort(times, ROUNDS, sizeof *times, compare_times);
    return times[ROUNDS / 2];
}

// As the server does it.
static void run_profile(void *context, UrlList group) {
    const ProfileRun *run = context;
    Precheck precheck;
    const BitSet own_keys =
        canonicalize_precheck(run->canonicalizer, group.urls, group.count, &precheck);
    for (BitSet left = bit_set_below(group.count) & ~own_keys; left != 0;) {
        if (canonicalize_uri(run->canonicalizer, run->scratch, group.urls[bit_set_take(&left)],
                             &(CanonResult){0}) == STATUS_RESOURCE_EXHAUSTED) {
            errx(EXIT_FAILURE, "out of memory");
        }
    }
}

static double time_profile(Profile profile, UrlList list) {
    ProfileRun run = {.scratch = canon_scratch_create()};
    Error error;
    if (!run.scratch || canonicalizer_create(&(CanonRules){.profile = profile}, &run.canonicalizer,
                                             &error) != STATUS_OK) {
        errx(EXIT_FAILURE, "out of memory");
    }
    const double time = median_ns_per_url(run_profile, &run, list);
    canonicalizer_destroy(run.canonicalizer);
    canon_scratch_destroy(run.scratch);
    return time;
}

static void run_libcurl(void *handle, UrlList group) {
    for (size_t i = 0; i < group.count; i++) {
        char *text;
        // Emptied first, or the URL would be resolved against the one before.
        curl_url_set(handle, CURLUPART_URL, NULL, 0);
        if (curl_url_set(handle, CURLUPART_URL, group.urls[i].data, 0) == CURLUE_OK &&
            curl_url_get(handle, CURLUPART_URL, &text, CURLU_NO_DEFAULT_PORT) == CURLUE_OK) {
            curl_free(text);
        }
    }
}

static void time_list(UrlList list) {
    printf("urls\t%zu\n", list.count);
    for (Profile profile = PROFILE_STANDARD; profile <= PROFILE_NONE; profile++) {
        printf("%s_ns\t%.1f\n", profile_name(profile), time_profile(profile, list));
    }
    CURLU *handle = curl_url();
    printf("libcurl_ns\t%.1f\n", median_ns_per_url(run_libcurl, handle, list));
    curl_url_cleanup(handle);
}

static void time_shape(const Shape *shape) {
    static char url[CANON_MAX_URI_BYTES];
    Random random = {1};
    const size_t start_size = strlen(shape->start);
    memcpy(url, shape->start, start_size);
    for (size_t i = start_size; i < sizeof url; i++) {
        const char c = shape->piece[(i - start_size) % strlen(shape->piece)];
        url[i] = (char)(c == '*' ? 'a' + (int)random_below(&random, 26) : c);
    }
    for (Profile profile = PROFILE_STANDARD; profile <= PROFILE_HERITRIX; profile++) {
        for (size_t size = sizeof url / 4; size <= sizeof url; size *= 2) {
            printf("%s_%s_%zukib_us\t%.1f\n", profile_name(profile), shape->name, size / KIB,
                   time_profile(profile, (UrlList){&(Slice){url, size}, 1}) / 1000);
        }
    }
}

// Appends the file's lines, each with a NUL after it.
static void read_lines(const char *path, Buffer *lines) {
    FILE *file = fopen(path, "r");
    if (!file) {
        err(EXIT_FAILURE, "%s", path);
    }
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, file) > 0) {
        buffer_format(lines, "%.*s%c", SLICE_ARGS(text_trim(slice_of(line))), '\0');
    }
    free(line);
    fclose(file);
}

int main(int argc, char **argv) {
    Buffer lines = {0};
    for (int i = 1; i < argc; i++) {
        read_lines(argv[i], &lines);
    }
    Buffer urls = {0};
    for (Slice rest = buffer_slice(&lines), url; text_next_piece(&rest, '\0', &url);) {
        if (url.size > 0) {
            buffer_append(&urls, &url, sizeof url);
        }
    }
    if (lines.failed || urls.failed) {
        errx(EXIT_FAILURE, "out of memory");
    }
    if (urls.size == 0) {
        errx(EXIT_FAILURE, "no URLs; name one or more files with a URL on each line");
    }
    time_list((UrlList){(const Slice *)urls.data, urls.size / sizeof(Slice)});
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        time_shape(&shapes[i]);
    }
    buffer_free(&urls);
    buffer_free(&lines);
    return EXIT_SUCCESS;
}

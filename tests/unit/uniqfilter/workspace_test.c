// Hashing a batch in groups, against canonicalizing and hashing each URI alone.
#include <criterion/criterion.h>
#include <stdio.h>

#include "base/macros.h"
#include "base/random.h"
#include "uniqfilter/workspace.h"

enum { COUNT = 12 * HASH_EACH_MAX + 7, SEED = 5 };

static void fill_with_every_kind(Slice *inputs) {
    static const char *const starts[] = {
        "https://a.org/", "https://a.org/%20", "HTTP://A.org:80/", "https://a.org/%7e",
        "http://[",       "https://a.org/#",   "https://b.a.org/1"};
    static char texts[COUNT][300];
    Random random = {1};
    for (int i = 0; i < COUNT; i++) {
        snprintf(texts[i], sizeof texts[i], "%s%0*d",
                 starts[random_below(&random, COUNT_OF(starts))], (int)random_below(&random, 270),
                 i);
        inputs[i] = slice_of(texts[i]);
    }
}

static void expect_hashes_of_keys(CanonRules rules, bool are_keys) {
    static Slice inputs[COUNT];
    fill_with_every_kind(inputs);
    const Batch batch = {.inputs = inputs, .count = COUNT, .are_keys = are_keys};
    Definition definition = {.spec.hash_seed = SEED};
    Error error;
    cr_assert_eq(canonicalizer_create(&rules, &definition.canonicalizer, &error), STATUS_OK);
    Workspace *hashed = workspace_create();
    Workspace *keyed = workspace_create();
    CanonicalKeys keys;
    cr_assert_eq(workspace_hash(hashed, &definition, &batch, false, &error), STATUS_OK);
    cr_assert_eq(workspace_keys(keyed, &definition, &batch, &keys, &error), STATUS_OK);

    size_t valid = 0;
    for (size_t i = 0; i < COUNT; i++) {
        if (keys.keys[i].data) {
            cr_assert(hash_equals(hashed->hashes[valid++], hash_of(keys.keys[i], SEED)), "%zu", i);
        } else {
            cr_assert_eq(hashed->rejections[i - valid].index, i);
        }
    }
    cr_assert_eq(hashed->hash_count, valid);
    cr_assert_eq(hashed->rejection_count, COUNT - valid);
    workspace_destroy(keyed);
    workspace_destroy(hashed);
    canonicalizer_destroy(definition.canonicalizer);
}

Test(workspace, hashes_each_uri_as_its_key) {
    for (Profile profile = PROFILE_STANDARD; profile <= PROFILE_NONE; profile++) {
        expect_hashes_of_keys((CanonRules){.profile = profile}, false);
    }
    expect_hashes_of_keys((CanonRules){.keep_fragment = true}, false);
    const Rule rule = {"", "/10.*", "/", "b.a.org"};
    expect_hashes_of_keys((CanonRules){.rules = &rule, .rule_count = 1}, false);
    expect_hashes_of_keys((CanonRules){0}, true);
}

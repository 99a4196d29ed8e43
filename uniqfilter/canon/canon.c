// Runs a profile's steps over a URI, and then the rules of its host.
#include "uniqfilter/canon/canon.h"

#include <stdlib.h>

#include "base/macros.h"
#include "uniqfilter/canon/fast_path.h"
#include "uniqfilter/canon/host.h"
#include "uniqfilter/canon/profiles.h"
#include "uniqfilter/canon/rule_list.h"
#include "uniqfilter/canon/strip_params.h"
#include "uniqfilter/canon/text.h"

struct Canonicalizer {
    Idna *idna;
    StripList *strip_list;
    RuleList *rule_list; // Both are NULL if there are no rules.
    const RuleIndex *rules;
    const Scanner *scanner;
    bool has_precheck; // The steps are just those of the standard profile.
    bool keep_fragment;
    bool fast_path_is_all;  // No step or rule follows it.
    size_t fast_step_count; // How many of the first steps the fast path can stand in for.
    size_t step_count;
    CanonStep steps[];
};

struct CanonScratch {
    KeyBuilder builder;
    Buffer profile_key; // These two keep the text from before and after the rules.
    Buffer key;
    Buffer before;            // The text before the step that is being explained.
    PatternScratch *patterns; // Made when a pattern first runs.
};

// Who is told of each change, if anyone.
typedef struct {
    CanonObserver *observer;
    void *context;
} Explanation;

static void add_steps(Canonicalizer *canonicalizer, StepList list, const CanonRules *rules) {
    for (size_t i = 0; i < list.count; i++) {
        if (!list.steps[i].is_wanted || list.steps[i].is_wanted(rules)) {
            canonicalizer->steps[canonicalizer->step_count++] = list.steps[i];
        }
    }
}

// The canonicalizer has no rules yet, so this shows what the profile makes of a rule's host.
static bool find_key_host(void *context, Slice host, Buffer *out) {
    CanonScratch *scratch = canon_scratch_create();
    Buffer url = {0};
    buffer_format(&url, "http://%.*s/page", SLICE_ARGS(host));
    CanonResult result;
    const Status status = scratch && !url.failed
                              ? canonicalize_uri(context, scratch, buffer_slice(&url), &result)
                              : STATUS_RESOURCE_EXHAUSTED;
    text_append(out, status == STATUS_OK ? url_split(result.key).host : host);
    buffer_free(&url);
    canon_scratch_destroy(scratch);
    return status != STATUS_RESOURCE_EXHAUSTED;
}

Status canonicalizer_create(const CanonRules *rules, Canonicalizer **out, Error *error) {
    CanonRules resolved = *rules;
    TRY(canon_rules_resolve(&resolved, error));
    const ProfileVersion *profile = profile_find(resolved.profile, resolved.version);

    const size_t most_steps = standard_steps.count + option_steps.count + profile->own.count;
    Canonicalizer *canonicalizer =
        calloc(1, sizeof *canonicalizer + most_steps * sizeof(CanonStep));
    if (!canonicalizer || !(canonicalizer->idna = idna_create())) {
        free(canonicalizer);
        return error_no_memory(error);
    }
    canonicalizer->scanner = scanner_at(scanner_count() - 1);
    canonicalizer->keep_fragment = rules->keep_fragment;
    if (profile->extends_standard) {
        add_steps(canonicalizer, standard_steps, rules);
        canonicalizer->fast_step_count = canonicalizer->step_count;
        add_steps(canonicalizer, option_steps, rules);
    }
    add_steps(canonicalizer, profile->own, rules);
    if (profile->extends_standard && canonicalizer->step_count == canonicalizer->fast_step_count) {
        canonicalizer->has_precheck = true;
        canonicalizer->fast_path_is_all = rules->rule_count == 0;
    }

    Status status = strip_list_create(rules->strip_params, rules->strip_param_count,
                                      &canonicalizer->strip_list, error);
    if (status == STATUS_OK && rules->rule_count > 0) {
        status = rule_list_create(rules->rules, rules->rule_count, find_key_host, canonicalizer,
                                  &canonicalizer->rule_list, error);
    }
    if (status != STATUS_OK) {
        canonicalizer_destroy(canonicalizer);
        return status;
    }
    canonicalizer->rules =
        canonicalizer->rule_list ? rule_list_index(canonicalizer->rule_list) : NULL;
    *out = canonicalizer;
    return STATUS_OK;
}

void canonicalizer_destroy(Canonicalizer *canonicalizer) {
    if (canonicalizer) {
        idna_destroy(canonicalizer->idna);
        strip_list_destroy(canonicalizer->strip_list);
        rule_list_destroy(canonicalizer->rule_list);
        free(canonicalizer);
    }
}

void canonicalizer_list_rule_hosts(const Canonicalizer *canonicalizer, Slice domain,
                                   Buffer *hosts) {
    Buffer scratch = {0};
    Buffer suffix = {0};
    text_append(&suffix, SLICE("."));
    // What cannot be a rule's host is above none.
    if (canonicalizer->rules &&
        !host_append_typed(canonicalizer->idna, domain, &scratch, &suffix)) {
        rule_index_hosts(canonicalizer->rules, buffer_slice(&suffix), hosts);
    }
    hosts->failed |= scratch.failed || suffix.failed;
    buffer_free(&scratch);
    buffer_free(&suffix);
}

CanonScratch *canon_scratch_create(void) {
    return calloc(1, sizeof(CanonScratch));
}

void canon_scratch_destroy(CanonScratch *scratch) {
    if (scratch) {
        key_builder_free(&scratch->builder);
        buffer_free(&scratch->profile_key);
        buffer_free(&scratch->key);
        buffer_free(&scratch->before);
        pattern_scratch_destroy(scratch->patterns);
        free(scratch);
    }
}

static Refusal begin(const Canonicalizer *canonicalizer, KeyBuilder *builder, Slice uri) {
    builder->idna = canonicalizer->idna;
    builder->strip_list = canonicalizer->strip_list;
    key_builder_set(builder, uri);
    if (uri.size == 0) {
        return REFUSE_EMPTY;
    }
    return uri.size > CANON_MAX_URI_BYTES ? REFUSE_TOO_LONG : NULL;
}

static Status give_up_for_memory(KeyBuilder *builder, CanonResult *result) {
    key_builder_free(builder);
    *result = (CanonResult){0};
    return STATUS_RESOURCE_EXHAUSTED;
}

static inline Status finish(KeyBuilder *builder, Refusal refusal, CanonResult *result) {
    // This comes first, because a refusal may be of a text that was cut short.
    if (key_builder_failed(builder)) {
        return give_up_for_memory(builder, result);
    }
    if (refusal) {
        *result = (CanonResult){.reason = refusal};
        return STATUS_INVALID_ARGUMENT;
    }
    *result = (CanonResult){.key = builder->text};
    return STATUS_OK;
}

// ---- Explaining

static void before_change(CanonScratch *scratch, Explanation explanation) {
    if (explanation.observer) {
        buffer_reset(&scratch->before);
        text_append(&scratch->before, scratch->builder.text);
        scratch->builder.scratch.failed |= scratch->before.failed;
    }
}

static void after_change(CanonScratch *scratch, Explanation explanation, const char *name) {
    const KeyBuilder *builder = &scratch->builder;
    if (explanation.observer && !key_builder_failed(builder) &&
        !slice_equals(builder->text, buffer_slice(&scratch->before))) {
        explanation.observer(explanation.context, name, builder->text);
    }
}

static Refusal run_step(const CanonStep *step, CanonScratch *scratch, Explanation explanation) {
    before_change(scratch, explanation);
    const Refusal refusal = step->apply(&scratch->builder);
    after_change(scratch, explanation, step->name);
    return refusal;
}

// ---- Rules

static void run_built_in(const Canonicalizer *canonicalizer, const ReadyRule *rule,
                         CanonScratch *scratch, Explanation explanation) {
    const size_t old_size = scratch->builder.text.size;
    before_change(scratch, explanation);
    rule->built_in->apply(&scratch->builder);
    after_change(scratch, explanation, rule->text);
    if (rule->built_in->repairs_param_names && scratch->builder.text.size != old_size) {
        for (size_t i = 0; i < canonicalizer->step_count; i++) {
            if (canonicalizer->steps[i].reads_param_names) {
                run_step(&canonicalizer->steps[i], scratch, explanation);
            }
        }
    }
}

// Returns false if the pattern was past a limit.
static bool run_pattern(const ReadyRule *rule, CanonScratch *scratch, Explanation explanation) {
    if (!scratch->patterns && !(scratch->patterns = pattern_scratch_create())) {
        scratch->builder.scratch.failed = true;
        return true;
    }
    before_change(scratch, explanation);
    const bool is_done = pattern_apply(rule->pattern, scratch->patterns, &scratch->builder);
    after_change(scratch, explanation, rule->text);
    if (!is_done && explanation.observer) {
        explanation.observer(explanation.context, rule->text, (Slice){0});
    }
    return is_done;
}

// Returns false if a pattern was past a limit.
static bool run_rules(const Canonicalizer *canonicalizer, const RuleChain *rules,
                      CanonScratch *scratch, Explanation explanation) {
    bool is_done = true;
    RuleCursor cursor;
    rule_cursor_open(&cursor, rules);
    for (const ReadyRule *rule; (rule = rule_cursor_next(&cursor));) {
        if (rule->built_in) {
            run_built_in(canonicalizer, rule, scratch, explanation);
        } else {
            is_done &= run_pattern(rule, scratch, explanation);
        }
    }
    return is_done;
}

static bool has_changed(const KeyBuilder *builder, Slice kept) {
    return builder->text.size != kept.size ||
           (builder->text.data != kept.data && !slice_equals(builder->text, kept));
}

// Leaves the key as it is. `rules` are those that made it.
static bool would_change_again(const Canonicalizer *canonicalizer, const RuleChain *rules,
                               CanonScratch *scratch) {
    KeyBuilder *builder = &scratch->builder;
    const Slice key = key_builder_keep(builder, &scratch->key);
    const bool has_same_host = builder->host_end > 0;
    run_rules(canonicalizer, has_same_host ? rules : rule_index_find(canonicalizer->rules, key),
              scratch, (Explanation){0});
    const bool is_changed = has_changed(builder, key);
    key_builder_set(builder, key);
    return is_changed;
}

static Status finish_with_rules(const Canonicalizer *canonicalizer, const RuleChain *rules,
                                CanonScratch *scratch, Explanation explanation,
                                CanonResult *result) {
    KeyBuilder *builder = &scratch->builder;
    const Slice profile_key = key_builder_keep(builder, &scratch->profile_key);
    const bool hit_limit = !run_rules(canonicalizer, rules, scratch, explanation);
    const bool is_changed = has_changed(builder, profile_key);
    const bool is_unsettled = is_changed && would_change_again(canonicalizer, rules, scratch);
    TRY(finish(builder, NULL, result));
    result->profile_key = is_changed ? profile_key : (Slice){0};
    result->hit_limit = hit_limit;
    result->is_unsettled = is_unsettled;
    return STATUS_OK;
}

static inline Status finish_steps(const Canonicalizer *canonicalizer, CanonScratch *scratch,
                                  Refusal refusal, Explanation explanation, CanonResult *result) {
    KeyBuilder *builder = &scratch->builder;
    if (!canonicalizer->rules || refusal || key_builder_failed(builder)) {
        return finish(builder, refusal, result);
    }
    const RuleChain *rules = rule_index_find(canonicalizer->rules, builder->text);
    return finish_with_rules(canonicalizer, rules, scratch, explanation, result);
}

// ---- Whole URIs

// Kept out of line, so that the usual case saves and restores few registers.
__attribute__((noinline)) static Status run_from(size_t step, const Canonicalizer *canonicalizer,
                                                 CanonScratch *scratch, CanonResult *result) {
    KeyBuilder *builder = &scratch->builder;
    Refusal refusal = NULL;
    for (; step < canonicalizer->step_count && !refusal && !key_builder_failed(builder); step++) {
        refusal = canonicalizer->steps[step].apply(builder);
    }
    return finish_steps(canonicalizer, scratch, refusal, (Explanation){0}, result);
}

Status canonicalize_uri(const Canonicalizer *canonicalizer, CanonScratch *scratch, Slice uri,
                        CanonResult *result) {
    KeyBuilder *builder = &scratch->builder;
    const Refusal refusal = begin(canonicalizer, builder, uri);
    if (refusal) {
        return finish(builder, refusal, result);
    }
    if (canonicalizer->fast_step_count == 0 ||
        !fast_path_apply(canonicalizer->scanner, canonicalizer->keep_fragment, builder)) {
        return run_from(0, canonicalizer, scratch, result);
    }
    // The usual case: nothing is left to do, and the key is a slice of the URI.
    if (canonicalizer->fast_path_is_all && builder->text.data == uri.data &&
        !builder->next.failed) {
        *result = (CanonResult){.key = text_first(uri, builder->text.size)};
        return STATUS_OK;
    }
    return run_from(canonicalizer->fast_step_count, canonicalizer, scratch, result);
}

BitSet canonicalize_precheck(const Canonicalizer *canonicalizer, const Slice *uris, size_t count,
                             Precheck *precheck) {
    _Static_assert((int)SCAN_LONGEST_URL <= MIN((int)CANON_MAX_URI_BYTES, (int)PATTERN_LONGEST_KEY),
                   "a key past a limit must be refused or counted");
    precheck->plain = canonicalizer->has_precheck
                          ? canonicalizer->scanner->find_plain(uris, count, precheck->hosts)
                          : 0;
    return canonicalizer->rules
               ? rule_index_precheck(canonicalizer->rules, uris, precheck->hosts, precheck->plain)
               : precheck->plain;
}

Status canonicalize_plain(const Canonicalizer *canonicalizer, CanonScratch *scratch, Slice uri,
                          const PlainHost *host, CanonResult *result) {
    begin(canonicalizer, &scratch->builder, uri);
    key_builder_set_plain(&scratch->builder, uri, host);
    const RuleChain *rules = rule_index_find_plain(canonicalizer->rules, uri, host);
    return finish_with_rules(canonicalizer, rules, scratch, (Explanation){0}, result);
}

// Never takes the fast path, so tests compare the two.
Status canonicalize_explained(const Canonicalizer *canonicalizer, CanonScratch *scratch, Slice uri,
                              CanonObserver *observer, void *context, CanonResult *result) {
    const Explanation explanation = {observer, context};
    KeyBuilder *builder = &scratch->builder;
    Refusal refusal = begin(canonicalizer, builder, uri);
    for (size_t i = 0; i < canonicalizer->step_count && !refusal && !key_builder_failed(builder);
         i++) {
        refusal = run_step(&canonicalizer->steps[i], scratch, explanation);
    }
    return finish_steps(canonicalizer, scratch, refusal, explanation, result);
}

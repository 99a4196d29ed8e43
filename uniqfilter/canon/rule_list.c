// Checks and compiles a filter's rules, and puts them in an index.
#include "uniqfilter/canon/rule_list.h"

#include <stdlib.h>

#include "base/macros.h"
#include "uniqfilter/canon/host.h"
#include "uniqfilter/canon/rule.h"
#include "uniqfilter/canon/text.h"

struct RuleList {
    Arena memory;
    RuleIndex *index;
    size_t count;
    ReadyRule rules[];
};

typedef struct {
    RuleList *list;
    KeyHostFinder *find_key_host; // NULL if the rules are only being checked.
    void *context;
    Idna *idna;
    Buffer text;
    Buffer host;
    Buffer scratch;
} RuleListBuilder;

#define invalid(...) error_set(error, STATUS_INVALID_ARGUMENT, __VA_ARGS__)

static Status prepare_action(RuleListBuilder *builder, const Rule *rule, ReadyRule *ready,
                             Error *error) {
    if (!rule->name[0] == !rule->pattern[0] || (rule->name[0] && rule->replacement[0])) {
        return invalid("give either a name, or a pattern and its replacement");
    }
    if (rule->pattern[0]) {
        return pattern_create(rule, &ready->pattern, error);
    }
    ready->built_in = built_in_rule_find(rule->name);
    if (!ready->built_in) {
        buffer_reset(&builder->scratch);
        built_in_rules_list(&builder->scratch);
        return invalid("no built-in rule has that name; they are %.*s. A pattern is written "
                       "s|PATTERN|REPLACEMENT|",
                       SLICE_ARGS(buffer_slice(&builder->scratch)));
    }
    return STATUS_OK;
}

static Status prepare_host(RuleListBuilder *builder, Slice typed, Error *error) {
    builder->host.size = 0;
    if (typed.size == 0) {
        return STATUS_OK;
    }
    const Refusal refusal =
        host_append_typed(builder->idna, typed, &builder->scratch, &builder->host);
    if (builder->host.failed || builder->scratch.failed) {
        return error_no_memory(error);
    }
    if (MAX(typed.size, builder->host.size) > RULE_MAX_HOST_BYTES) {
        return invalid("the host is longer than the limit of %d bytes", RULE_MAX_HOST_BYTES);
    }
    return refusal ? invalid("\"%s\" %s", typed.data, refusal) : STATUS_OK;
}

static bool index_rule(RuleListBuilder *builder, const ReadyRule *rule) {
    RuleIndex *index = builder->list->index;
    const Slice host = text_since(&builder->host, 0);
    if (host.size == 0) {
        return rule_index_add(index, host, true, rule);
    }
    builder->scratch.size = 0;
    if (!builder->find_key_host(builder->context, host, &builder->scratch) ||
        builder->scratch.failed) {
        return false;
    }
    const Slice key_host = buffer_slice(&builder->scratch);
    return rule_index_add(index, host, true, rule) &&
           (slice_equals(key_host, host) || rule_index_add(index, key_host, false, rule));
}

static Status add_rule(RuleListBuilder *builder, const Rule *rule, Error *error) {
    RuleList *list = builder->list;
    ReadyRule *ready = &list->rules[list->count++];
    builder->text.size = 0;
    rule_format(rule, &builder->text);
    ready->text = arena_copy(&list->memory, buffer_slice(&builder->text));
    if (!ready->text || builder->text.failed) {
        return error_no_memory(error);
    }
    Status status = prepare_action(builder, rule, ready, error);
    if (status == STATUS_OK) {
        status = prepare_host(builder, slice_of(rule->host), error);
    }
    if (status != STATUS_OK) {
        return error_wrap(error, status, "rule \"%.200s\"", ready->text);
    }
    if (!builder->find_key_host) {
        return STATUS_OK;
    }
    if (ready->pattern) {
        pattern_optimize(ready->pattern, rule);
    }
    return index_rule(builder, ready) ? STATUS_OK : error_no_memory(error);
}

static Status check_size(const Rule *rules, size_t count, Error *error) {
    if (count > CANON_MAX_RULES) {
        return invalid("rules: %zu rules are more than the limit of %d", count, CANON_MAX_RULES);
    }
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        bytes += strlen(rules[i].name) + strlen(rules[i].pattern) + strlen(rules[i].replacement) +
                 strlen(rules[i].host);
    }
    return bytes > CANON_MAX_RULES_BYTES
               ? invalid("rules: together they are longer than the limit of 1 MiB")
               : STATUS_OK;
}

static RuleList *allocate_list(size_t count) {
    RuleList *list = calloc(1, sizeof *list + count * sizeof(ReadyRule));
    if (!list || !(list->index = rule_index_create(2 * count))) { // A rule can be at two hosts.
        free(list);
        return NULL;
    }
    return list;
}

Status rule_list_create(const Rule *rules, size_t count, KeyHostFinder *find_key_host,
                        void *context, RuleList **out, Error *error) {
    TRY(check_size(rules, count, error));
    RuleListBuilder builder = {allocate_list(count), find_key_host, context, .idna = idna_create()};
    Status status = builder.list && builder.idna ? STATUS_OK : error_no_memory(error);
    for (size_t i = 0; status == STATUS_OK && i < count; i++) {
        status = add_rule(&builder, &rules[i], error);
    }
    if (status == STATUS_OK && !rule_index_finish(builder.list->index)) {
        status = error_no_memory(error);
    }
    idna_destroy(builder.idna);
    buffer_free(&builder.text);
    buffer_free(&builder.host);
    buffer_free(&builder.scratch);
    if (status != STATUS_OK) {
        rule_list_destroy(builder.list);
        return status;
    }
    *out = builder.list;
    return STATUS_OK;
}

void rule_list_destroy(RuleList *list) {
    if (list) {
        for (size_t i = 0; i < list->count; i++) {
            pattern_destroy(list->rules[i].pattern);
        }
        arena_free(&list->memory);
        rule_index_destroy(list->index);
        free(list);
    }
}

Status rule_list_check(const Rule *rules, size_t count, Error *error) {
    RuleList *list = NULL;
    TRY(count > 0 ? rule_list_create(rules, count, NULL, NULL, &list, error) : STATUS_OK);
    rule_list_destroy(list);
    return STATUS_OK;
}

const RuleIndex *rule_list_index(const RuleList *list) {
    return list->index;
}

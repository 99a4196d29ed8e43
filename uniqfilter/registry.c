// Passes each call to its kind of registry, and holds what the kinds have in common.
#include "uniqfilter/backend.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/units.h"
#include "uniqfilter/filter_state.h"
#include "uniqfilter/workspace.h"

Status filter_name_resolve(Slice given, FilterName *name, Error *error) {
    *name = (FilterName){DEFAULT_FILTER_NAME};
    if (given.size > 0) {
        TRY(name_check(given, "the filter name", error));
        memcpy(name->text, given.data, given.size);
        name->text[given.size] = '\0';
    }
    return STATUS_OK;
}

Status require_name(Slice name, const char *field, Error *error) {
    if (name.size == 0) {
        return error_set(error, STATUS_INVALID_ARGUMENT,
                         "%s must be given: it does not default here", field);
    }
    return name_check(name, field, error);
}

const char *declared_name(const Declaration *declaration) {
    const char *name = declaration->spec.name;
    return name && name[0] != '\0' ? name : DEFAULT_FILTER_NAME;
}

static Status open_profile_logs(Registry *registry, const Declaration *declarations, size_t count,
                                Error *error) {
    registry->profile_logs = calloc(count + 1, sizeof *registry->profile_logs);
    if (!registry->profile_logs) {
        return error_no_memory(error);
    }
    for (size_t i = 0; i < count; i++) {
        if (declarations[i].profile_log) {
            NamedProfileLog *entry = &registry->profile_logs[registry->profile_log_count];
            snprintf(entry->filter.text, sizeof entry->filter.text, "%s",
                     declared_name(&declarations[i]));
            TRY(profile_log_open(declarations[i].profile_log, registry->logger, &entry->log,
                                 error));
            registry->profile_log_count++;
        }
    }
    return STATUS_OK;
}

ProfileLog *registry_profile_log(const Registry *registry, const char *filter) {
    for (size_t i = 0; i < registry->profile_log_count; i++) {
        if (strcmp(registry->profile_logs[i].filter.text, filter) == 0) {
            return registry->profile_logs[i].log;
        }
    }
    return NULL;
}

Health *registry_health(Registry *registry) {
    return &registry->health;
}

Status registry_warm_up(Registry *registry, const Declaration *declarations, size_t count,
                        Error *error) {
    TRY(open_profile_logs(registry, declarations, count, error));
    TRY(registry->backend->warm_up(registry, declarations, count, error));
    declarations_record(registry, declarations, count);
    return STATUS_OK;
}

Status registry_close(Registry *registry, Error *error) {
    if (!registry) {
        return STATUS_OK;
    }
    for (size_t i = 0; i < registry->profile_log_count; i++) {
        profile_log_close(registry->profile_logs[i].log);
    }
    free(registry->profile_logs);
    const bool is_lost = registry->data && data_dir_check(registry->data, error) != STATUS_OK;
    const Status status = registry->backend->close(registry, error);
    if (is_lost) {
        return error_set(error, STATUS_UNAVAILABLE,
                         "the server stopped without its data directory, so the next start will "
                         "not find what it stored");
    }
    return status;
}

Status seed_sink_fill(SeedSink *sink, const Declaration *declaration, Error *error) {
    if (!declaration->seeder) {
        return STATUS_OK;
    }
    sink->keeps_times = declaration->spec.engine.keep_times;
    sink->workspace = workspace_create();
    const Status status = sink->workspace
                              ? declaration->seeder(declaration->seeder_context, sink, error)
                              : error_no_memory(error);
    workspace_destroy(sink->workspace);
    return status;
}

Status seed_sink_note(SeedSink *sink, const Batch *batch, Answer *answer, Error *error) {
    return sink->note(sink, batch, answer, error);
}

bool seed_sink_keeps_times(const SeedSink *sink) {
    return sink->keeps_times;
}

void listing_add(Buffer *list, const char *filter, Status status, const FilterInfo *info,
                 const Error *error, Arena *arena) {
    if (status == STATUS_OK) {
        buffer_append(list, info, sizeof *info);
    } else if (status != STATUS_NOT_FOUND) {
        FilterInfo unserved = {.spec.name = arena_copy(arena, slice_of(filter)),
                               .problem = arena_copy(arena, slice_of(error->text)),
                               .has_lost_data = status == STATUS_DATA_LOSS};
        if (!unserved.spec.name || !unserved.problem) {
            list->failed = true;
            return;
        }
        unserved.report = filter_state(&unserved);
        buffer_append(list, &unserved, sizeof unserved);
    }
}

Status listing_finish(Buffer *list, Arena *arena, FilterInfo **infos, size_t *count, Error *error) {
    *infos = list->failed ? NULL : (FilterInfo *)arena_copy(arena, buffer_slice(list));
    *count = list->size / sizeof(FilterInfo);
    buffer_free(list);
    return *infos ? STATUS_OK : error_no_memory(error);
}

void log_creation(Logger *logger, const FilterSpec *spec, uint64_t memory_bytes) {
    const EngineSpec *engine = &spec->engine;
    const double error_rate = engine_keeps_fingerprints(engine->kind)
                                  ? engine_plan(engine, engine->capacity).final_error_rate
                                  : engine->error_rate;
    log_info(logger, "created filter %s: %s, for %s URIs at an error rate of %.3g, %s profile, %s",
             spec->name, engine_kind_name(engine->kind), format_count(engine->capacity).text,
             error_rate, profile_name(spec->rules.profile), format_bytes(memory_bytes).text);
}

Status registry_apply(Registry *registry, Operation operation, const Batch *batch,
                      Workspace *workspace, Answer *answer, Error *error) {
    *answer = (Answer){0};
    if (!batch_has_links(batch)) {
        return registry->backend->apply(registry, operation, batch, workspace, answer, error);
    }
    Batch absolute;
    TRY(links_resolve(&workspace->links, batch, &absolute, error));
    TRY(registry->backend->apply(registry, operation, &absolute, workspace, answer, error));
    links_explain(&workspace->links, workspace->rejections, answer->rejection_count);
    answer->resolved = links_to_fetch(&workspace->links, batch, answer->verdicts);
    return STATUS_OK;
}

Status registry_canonicalize(Registry *registry, const Batch *batch, Workspace *workspace,
                             CanonicalKeys *keys, Error *error) {
    if (!batch_has_links(batch)) {
        return registry->backend->canonicalize(registry, batch, workspace, keys, error);
    }
    Batch absolute;
    TRY(links_resolve(&workspace->links, batch, &absolute, error));
    TRY(registry->backend->canonicalize(registry, &absolute, workspace, keys, error));
    links_explain(&workspace->links, workspace->rejections, keys->rejection_count);
    return STATUS_OK;
}

Status registry_top_hosts(Registry *registry, Slice filter, Arena *arena, HostList *list,
                          Error *error) {
    return registry->backend->top_hosts(registry, filter, arena, list, error);
}

Status registry_count(Registry *registry, Slice filter, Counts *counts, Error *error) {
    return registry->backend->count(registry, filter, counts, error);
}

Status registry_get_filter(Registry *registry, Slice filter, Arena *arena, FilterInfo *info,
                           Error *error) {
    return registry->backend->get_filter(registry, filter, arena, info, error);
}

Status registry_list_filters(Registry *registry, Arena *arena, FilterInfo **infos, size_t *count,
                             Error *error) {
    return registry->backend->list_filters(registry, arena, infos, count, error);
}

MemoryInfo registry_memory(Registry *registry) {
    return registry->backend->memory(registry);
}

Status registry_create_filter(Registry *registry, const FilterSpec *spec, Arena *arena,
                              FilterInfo *info, Error *error) {
    if (spec->name && spec->name[0] != '\0') {
        TRY(name_check(slice_of(spec->name), "name", error));
    }
    return registry->backend->create_filter(registry, spec, arena, info, error);
}

Status registry_update_filter(Registry *registry, Slice filter, const FilterUpdate *update,
                              Arena *arena, FilterInfo *info, Error *error) {
    TRY(registry->backend->change_filter(registry, filter, &(ChangeRequest){.update = update},
                                         error));
    TRY(registry_get_filter(registry, filter, arena, info, error));
    log_info(registry->logger,
             "updated filter %s: when_full is %s, and it has %zu strip_params and %zu rules",
             info->spec.name, when_full_name(info->spec.when_full),
             info->spec.rules.strip_param_count, info->spec.rules.rule_count);
    return STATUS_OK;
}

Status registry_forget_site(Registry *registry, Slice filter, const Site *site, Error *error) {
    FilterName name;
    TRY(filter_name_resolve(filter, &name, error));
    TRY(batch_check(&(Batch){.request_id = site->request_id}, error));
    TRY(registry->backend->change_filter(registry, filter, &(ChangeRequest){.site = site}, error));
    log_info(registry->logger, "filter %s has forgotten a site", name.text);
    return STATUS_OK;
}

Status registry_clear_filter(Registry *registry, Slice filter, Arena *arena, FilterInfo *info,
                             Error *error) {
    TRY(require_name(filter, "the filter name", error));
    return registry->backend->clear_filter(registry, filter, arena, info, error);
}

Status registry_drop_filter(Registry *registry, Slice filter, Error *error) {
    TRY(require_name(filter, "the filter name", error));
    return registry->backend->drop_filter(registry, filter, error);
}

Status registry_flush(Registry *registry, Slice filter, uint64_t *flushed, Error *error) {
    return registry->backend->flush(registry, filter, flushed, error);
}

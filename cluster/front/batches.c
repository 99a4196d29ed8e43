// One batch's way through a front end: hash, send, check that the definition was current, report.
#include "cluster/front/runs.h"
#include "cluster/front/staging.h"
#include "uniqfilter/times.h"

enum { COMPLAINT_PAUSE_MS = 10 * 1000 };

static void tell_monitor(SharedFilter *filter, const RunsOutcome *outcome) {
    if (outcome->totals[VERDICT_FULL] > 0) {
        const bool is_at_capacity =
            filter->definition->spec.when_full == WHEN_FULL_REFUSE && outcome->load_percent >= 100;
        monitor_note_refusal(&filter->monitor,
                             is_at_capacity ? FULL_CAUSE_CAPACITY : FULL_CAUSE_MEMORY);
    }
    if (!filter->is_busy) {
        filter->is_busy = true;
    }
}

static void account(ClusterOp *op, const RunsOutcome *outcome) {
    const Registry *registry = &op->front->base;
    SharedFilter *filter = op->filter;
    for (size_t verdict = 0; verdict < VERDICT_LIMIT; verdict++) {
        if (outcome->totals[verdict] > 0) {
            filter->verdict_totals[verdict] += outcome->totals[verdict];
        }
    }
    filter->resends += (outcome->flags & REPLY_REPEATED) != 0;
    filter->late_resends += (outcome->flags & REPLY_LATE) != 0;
    tell_monitor(filter, outcome);

    if (outcome->status != STATUS_OK && outcome->status != STATUS_DATA_LOSS) {
        const int64_t now_ms = clock_wall_ms(registry->clock);
        if (now_ms - filter->complained_ms >= COMPLAINT_PAUSE_MS) {
            filter->complained_ms = now_ms;
            log_warning(registry->logger, "filter %s is answering UNKNOWN: %s",
                        filter->incarnation.filter.text, outcome->cause.text);
        }
    }
}

// A forget that a failover undid would be a false SEEN. Even a NEW may rest on another's forget.
static void confirm_forgets(ClusterOp *op, Workspace *workspace, RunsOutcome *outcome) {
    Error cause;
    const Status status = confirm_changes(op, op->pipeline->network->timeout_ms, &cause);
    if (status != STATUS_OK) {
        memset(workspace->verdicts, VERDICT_UNKNOWN, workspace->hash_count);
        *outcome = (RunsOutcome){.status = status, .cause = cause, .is_in_doubt = true};
        outcome->totals[VERDICT_UNKNOWN] = workspace->hash_count;
        outcome->totals[VERDICT_INVALID] = workspace->rejection_count;
    }
}

// Reads the catalog. Sets `was_replaced` if the filter has another incarnation or revision there.
static Status recheck_definition(ClusterOp *op, bool *was_replaced, Error *error) {
    const uint64_t revision = op->filter->definition->spec.changes.revision;
    TRY(cluster_op_recheck(op, was_replaced, error));
    *was_replaced |= op->filter->definition->spec.changes.revision != revision;
    return STATUS_OK;
}

// Short of a clear answer from the catalog, the verdicts that did come must not be lost.
static Status catch_up_with_change(ClusterOp *op, bool *was_replaced, Error *error) {
    const Status status = recheck_definition(op, was_replaced, error);
    if (status != STATUS_OK) {
        return status == STATUS_NOT_FOUND ? status : STATUS_OK;
    }
    if (!*was_replaced) {
        cluster_op_overtake_partitions(op);
    }
    return STATUS_OK;
}

// Sets `was_replaced` if the batch went by an incarnation or a revision that is no longer the
// filter's.
static Status check_incarnation(ClusterOp *op, const Workspace *workspace,
                                const RunsOutcome *outcome, bool *was_replaced, Error *error) {
    *was_replaced = false;
    if (workspace->hash_count == 0) {
        return cluster_op_recheck(op, was_replaced, error);
    }
    if (outcome->is_outdated) {
        return catch_up_with_change(op, was_replaced, error);
    }
    if (outcome->status != STATUS_DATA_LOSS) {
        return STATUS_OK;
    }
    // Short of a clear answer, the verdicts that did come must not be lost.
    const Status status = cluster_op_confirm_loss(op, &outcome->cause, was_replaced, error);
    return status == STATUS_NOT_FOUND ? status : STATUS_OK;
}

static uint64_t current_term(const ClusterOp *op) {
    return term_with_revision(op->pipeline->network->topology.term, op->filter);
}

static Status try_incarnation(ClusterOp *op, Operation operation, const Batch *batch,
                              Workspace *workspace, RunsOutcome *outcome, bool *was_replaced,
                              Error *error) {
    const FilterSpec *spec = &op->filter->definition->spec;
    const int64_t now_ms = clock_wall_ms(op->front->base.clock);
    const Status timed = times_prepare(workspace, spec, operation, batch, now_ms, error);
    if (timed != STATUS_OK) {
        // The filter may have been replaced by one that keeps times.
        *outcome = (RunsOutcome){0};
        TRY(cluster_op_recheck(op, was_replaced, error));
        return *was_replaced ? STATUS_OK : timed;
    }
    const bool is_positioned = uses_position(operation, batch);
    const bool is_of_other_incarnation =
        is_positioned && batch->position.incarnation != op->filter->incarnation.id;
    if (is_of_other_incarnation || (is_positioned && batch->position.term != current_term(op))) {
        // Either the position or this front end is out of date. Were a newer position called stale,
        // a copy of the batch could still be carried out through another front end.
        *outcome = (RunsOutcome){0};
        TRY(recheck_definition(op, was_replaced, error));
        if (*was_replaced) {
            return STATUS_OK;
        }
    }
    if (is_of_other_incarnation) {
        memset(workspace->verdicts, VERDICT_UNKNOWN, workspace->hash_count);
        outcome->flags = REPLY_STALE | (batch->resend_age_ms > 0 ? REPLY_LATE : 0);
        return STATUS_OK;
    }
    TRY(runs_apply(op, operation, batch, workspace, outcome, error));
    return check_incarnation(op, workspace, outcome, was_replaced, error);
}

// Tries again for as long as the filter turns out to have been replaced or changed. What an earlier
// try marked may be in the snapshot that replaced it, so the next one is then a resend.
static Status send_batch(ClusterOp *op, Operation operation, Batch batch, bool wants_key_lines,
                         Workspace *workspace, RunsOutcome *outcome, Error *error) {
    Clock *clock = op->front->base.clock;
    const int64_t first_try_ms =
        clock_monotonic_ms(clock) - (int64_t)MIN(batch.resend_age_ms, INT32_MAX);
    bool is_resend = false;
    for (bool was_replaced = true; was_replaced;) {
        TRY(workspace_hash(workspace, op->filter->definition, &batch, wants_key_lines, error));
        TRY(try_incarnation(op, operation, &batch, workspace, outcome, &was_replaced, error));
        outcome->is_in_doubt |= is_resend;
        is_resend |= outcome->may_have_changed;
        if (is_resend) {
            const uint64_t age_ms = (uint64_t)(clock_monotonic_ms(clock) - first_try_ms) + 1;
            batch.resend_age_ms = MAX(batch.resend_age_ms, age_ms);
        }
    }
    return STATUS_OK;
}

static void complete_answer(const ClusterOp *op, const RunsOutcome *outcome, Answer *answer) {
    const bool is_stale = outcome->flags & (REPLY_STALE | REPLY_UNMARKED);
    answer->saturated = outcome->flags & REPLY_SATURATED;
    // No resend brings a lost partition back.
    answer->incomplete = (outcome->status != STATUS_OK && outcome->status != STATUS_DATA_LOSS) ||
                         (is_stale && outcome->is_in_doubt);
    answer->stale = is_stale && !answer->incomplete;
    const int64_t now_ms = clock_wall_ms(op->front->base.clock);
    const int64_t least_ms = op->filter->least_position_ms;
    answer->position =
        (Position){op->filter->incarnation.id, MAX(now_ms, least_ms), current_term(op)};
}

static Status apply(ClusterOp *op, Operation operation, const Batch *batch, Workspace *workspace,
                    Answer *answer, Error *error) {
    TRY(cluster_op_find(op, batch->filter, true, error));
    const bool is_offer = operation != OPERATION_CONTAINS && operation != OPERATION_FORGET;
    ProfileLog *profile_log = is_offer ? op->filter->profile_log : NULL;
    RunsOutcome outcome;
    TRY(send_batch(op, operation, *batch, profile_log, workspace, &outcome, error));
    if (operation == OPERATION_FORGET) {
        if (outcome.status == STATUS_RESOURCE_EXHAUSTED) {
            *error = outcome.cause;
            return error_wrap(error, outcome.status, "filter %s cannot forget more URIs",
                              op->filter->incarnation.filter.text);
        }
        confirm_forgets(op, workspace, &outcome);
    }
    account(op, &outcome);
    if (profile_log && outcome.may_have_changed) {
        profile_log_write(profile_log, buffer_slice(&workspace->key_lines));
    }
    complete_answer(op, &outcome, answer);
    workspace_answer(workspace, answer);
    times_answer(workspace, operation, answer);
    if (workspace->pattern_limit_hits > 0) {
        op->filter->pattern_limit_hits += workspace->pattern_limit_hits;
    }
    if (is_offer && outcome.totals[VERDICT_NEW] > 0) {
        host_counter_add(&op->filter->hosts, op->filter->definition, batch, workspace,
                         op->front->base.clock);
    }
    return STATUS_OK;
}

static Status begin_and_apply(Registry *base, Operation operation, const Batch *batch,
                              Workspace *workspace, Answer *answer, Error *error) {
    ClusterOp op;
    TRY(cluster_op_begin(base, &op, error));
    return cluster_op_end(&op, apply(&op, operation, batch, workspace, answer, error));
}

// Any batch may wait for a node. Handing each to another thread would cost more than a small batch
// does, so they use the server's own threads, except for the last, which health checks need.
Status front_apply(Registry *base, Operation operation, const Batch *batch, Workspace *workspace,
                   Answer *answer, Error *error) {
    FrontEnd *front = (FrontEnd *)base;
    TRY(batch_check(batch, error));
    TRY(health_check(&base->health, error));
    if (!batch->must_not_wait) {
        return begin_and_apply(base, operation, batch, workspace, answer, error);
    }
    answer->would_wait = answer->waits_for_node = --front->free_threads < 1;
    const Status status = answer->would_wait
                              ? error_set(error, (Status)STATUS_UNAVAILABLE, "no thread is free")
                              : begin_and_apply(base, operation, batch, workspace, answer, error);
    front->free_threads++;
    return status;
}

Status front_canonicalize(Registry *base, const Batch *batch, Workspace *workspace,
                          CanonicalKeys *keys, Error *error) {
    ClusterOp op;
    TRY(batch_check(batch, error));
    TRY(cluster_op_begin(base, &op, error));
    Status status = cluster_op_find(&op, batch->filter, false, error);
    if (status == STATUS_OK) {
        status = workspace_keys(workspace, op.filter->definition, batch, keys, error);
    }
    return cluster_op_end(&op, status);
}

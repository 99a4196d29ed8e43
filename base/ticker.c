// A thread that runs one function at intervals.
#include "base/ticker.h"

#include <string.h>

#include "base/clock.h"

static struct timespec time_after(int64_t milliseconds) {
    return monotonic_after_ns(milliseconds * 1000000);
}

// Returns false once the ticker is to stop.
static bool wait_until(Ticker *ticker, const struct timespec *time) {
    pthread_mutex_lock(&ticker->mutex);
    while (!ticker->is_stopping && !ticker->is_hurried &&
           pthread_cond_clockwait(&ticker->wake, &ticker->mutex, CLOCK_MONOTONIC, time) == 0) {
    }
    ticker->is_hurried = false;
    const bool goes_on = !ticker->is_stopping;
    pthread_mutex_unlock(&ticker->mutex);
    return goes_on;
}

static void *repeat(void *argument) {
    Ticker *ticker = argument;
    for (struct timespec next = time_after(ticker->period_ms); wait_until(ticker, &next);) {
        next = time_after(ticker->period_ms);
        ticker->run(ticker->context);
    }
    return NULL;
}

Status ticker_start(Ticker *ticker, int64_t period_ms, void (*run)(void *context), void *context,
                    Error *error) {
    *ticker = (Ticker){.run = run,
                       .context = context,
                       .period_ms = period_ms,
                       .mutex = PTHREAD_MUTEX_INITIALIZER,
                       .wake = PTHREAD_COND_INITIALIZER,
                       .is_started = true};
    const int failure = pthread_create(&ticker->thread, NULL, repeat, ticker);
    if (failure) {
        ticker->is_started = false;
        return error_set(error, STATUS_RESOURCE_EXHAUSTED, "cannot start a thread: %s",
                         strerror(failure));
    }
    return STATUS_OK;
}

static void raise_flag(Ticker *ticker, bool *flag) {
    pthread_mutex_lock(&ticker->mutex);
    *flag = true;
    pthread_cond_signal(&ticker->wake);
    pthread_mutex_unlock(&ticker->mutex);
}

void ticker_hurry(Ticker *ticker) {
    if (ticker->is_started) {
        raise_flag(ticker, &ticker->is_hurried);
    }
}

void ticker_stop(Ticker *ticker) {
    if (ticker->is_started) {
        raise_flag(ticker, &ticker->is_stopping);
        pthread_join(ticker->thread, NULL);
        ticker->is_started = false;
    }
}

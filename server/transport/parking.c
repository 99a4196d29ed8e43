// Either one thread polls, one stands by and the rest are parked, or all of them poll.
#include "server/transport/parking.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/macros.h"

struct Parking {
    ParkingTimes times;
    atomic_uint uncounted; // Threads in a dispatch that is not counted, which `waiting` includes.
    pthread_mutex_t mutex; // Guards the rest.
    pthread_cond_t changed;
    unsigned waiting; // For an event.
    unsigned in_calls;
    uint64_t dispatches;
    const void *latest_call;
    _Atomic int64_t overlap_until_ns; // Is also read without the mutex.
    bool has_standby;
};

Parking *parking_create(unsigned threads, ParkingTimes times) {
    Parking *parking = malloc(sizeof *parking);
    if (parking) {
        *parking = (Parking){.times = times,
                             .mutex = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                             .changed = PTHREAD_COND_INITIALIZER,
                             .waiting = threads};
    }
    return parking;
}

void parking_destroy(Parking *parking) {
    if (parking) {
        pthread_cond_destroy(&parking->changed);
        pthread_mutex_destroy(&parking->mutex);
        free(parking);
    }
}

static void unpark_all_until(Parking *parking, int64_t until_ns) {
    parking->overlap_until_ns = MAX(parking->overlap_until_ns, until_ns);
    pthread_cond_broadcast(&parking->changed);
}

static bool calls_overlap(const Parking *parking) {
    return monotonic_ns() < parking->overlap_until_ns;
}

// No thread will be parked soon, so events need not be counted yet. Under a steady load, that keeps
// all but a few of them away from the mutex.
static bool overlap_is_recent(const Parking *parking) {
    return monotonic_ns() + parking->times.linger_ns / 2 < parking->overlap_until_ns;
}

Dispatch parking_begin(Parking *parking, const void *call) {
    if (overlap_is_recent(parking)) {
        parking->uncounted++;
        return (Dispatch){0};
    }
    pthread_mutex_lock(&parking->mutex);
    if (call) {
        // Events of one call do not count: the next can come before the last one's thread is back.
        if (parking->in_calls > 0 && call != parking->latest_call) {
            unpark_all_until(parking, monotonic_ns() + parking->times.linger_ns);
        }
        parking->in_calls++;
        parking->latest_call = call;
    }
    parking->waiting--;
    const Dispatch dispatch = {++parking->dispatches, call};
    pthread_mutex_unlock(&parking->mutex);
    return dispatch;
}

// The standby thread wakes at intervals. It goes back to polling if no other thread is polling,
// because only a second poller can show that calls overlap. It also does so if no event has come,
// so that an idle server has no timer running.
static void stand_by(Parking *parking) {
    uint64_t dispatches_before;
    do {
        dispatches_before = parking->dispatches;
        const struct timespec until = monotonic_after_ns(parking->times.poll_ns);
        while (!calls_overlap(parking) && pthread_cond_clockwait(&parking->changed, &parking->mutex,
                                                                 CLOCK_MONOTONIC, &until) == 0) {
        }
    } while (!calls_overlap(parking) && parking->waiting > 0 &&
             parking->dispatches != dispatches_before);
}

static void park(Parking *parking) {
    while (parking->has_standby && !calls_overlap(parking)) {
        pthread_cond_wait(&parking->changed, &parking->mutex);
    }
    if (!parking->has_standby) {
        parking->has_standby = true;
        stand_by(parking);
        parking->has_standby = false;
        pthread_cond_signal(&parking->changed);
    }
}

void parking_end(Parking *parking, Dispatch dispatch) {
    if (dispatch.number == 0) {
        parking->uncounted--;
        return;
    }
    pthread_mutex_lock(&parking->mutex);
    parking->in_calls -= dispatch.call != NULL;
    const bool another_polls = parking->waiting > 0 || parking->dispatches > dispatch.number;
    if (another_polls && parking->uncounted == 0 && !calls_overlap(parking)) {
        park(parking);
    }
    parking->waiting++;
    pthread_mutex_unlock(&parking->mutex);
}

void parking_disable(Parking *parking) {
    pthread_mutex_lock(&parking->mutex);
    unpark_all_until(parking, INT64_MAX);
    pthread_mutex_unlock(&parking->mutex);
}

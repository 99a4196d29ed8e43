// Decides which threads poll a shared completion queue, and parks the others. Thread-safe.
//
// gRPC wakes one waiting thread for each event, and another to take over polling. While calls come
// one at a time, that is several context switches for each and no gain. So one thread then takes
// every event, and the others are parked until two calls overlap.
#pragma once

#include <stdint.h>

typedef struct {
    // How often the standby thread checks whether it is needed. Behind a long batch, a call waits
    // about this long for a thread.
    int64_t poll_ns;
    // How long every thread keeps polling after two calls have overlapped.
    int64_t linger_ns;
} ParkingTimes;

typedef struct Parking Parking;

// All of `threads` count as waiting at first. Returns NULL when out of memory.
Parking *parking_create(unsigned threads, ParkingTimes times);
void parking_destroy(Parking *parking);

// The handling of one event by one thread.
typedef struct {
    uint64_t number; // 0 if it is not counted.
    const void *call;
} Dispatch;

// This thread has taken an event. `call` tells calls apart, and is NULL if there is none yet.
Dispatch parking_begin(Parking *parking, const void *call);

// It has handled the event. Returns when it should wait for another.
void parking_end(Parking *parking, Dispatch dispatch);

// From now on no thread is parked.
void parking_disable(Parking *parking);

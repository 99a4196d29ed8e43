// When a thread is parked, and what unparks it.
#include <criterion/criterion.h>
#include <pthread.h>
#include <time.h>

#include "server/transport/parking.h"

#define MILLISECOND_NS INT64_C(1000000)
#define HOUR_NS (3600000 * MILLISECOND_NS)

static const char first_call;
static const char second_call;

// A thread that ends a dispatch which the test began for it.
typedef struct {
    Parking *parking;
    Dispatch dispatch;
    pthread_t thread;
} TestThread;

static void *end_dispatch(void *context) {
    const TestThread *worker = context;
    parking_end(worker->parking, worker->dispatch);
    return NULL;
}

static void start_ending(TestThread *worker, Parking *parking, Dispatch dispatch) {
    *worker = (TestThread){.parking = parking, .dispatch = dispatch};
    cr_assert_eq(pthread_create(&worker->thread, NULL, end_dispatch, worker), 0);
}

static bool returns_within(const TestThread *worker, int64_t ns) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    ns += until.tv_nsec;
    until = (struct timespec){until.tv_sec + ns / 1000000000, ns % 1000000000};
    return pthread_timedjoin_np(worker->thread, NULL, &until) == 0;
}

static bool is_parked(const TestThread *worker) {
    return !returns_within(worker, 50 * MILLISECOND_NS);
}

static bool is_unparked(const TestThread *worker) {
    return returns_within(worker, 60000 * MILLISECOND_NS);
}

Test(parking, the_only_thread_is_never_parked) {
    Parking *parking = parking_create(1, (ParkingTimes){HOUR_NS, HOUR_NS});
    TestThread only;
    start_ending(&only, parking, parking_begin(parking, &first_call));
    cr_assert(is_unparked(&only));
    parking_destroy(parking);
}

Test(parking, of_two_threads_in_one_call_the_later_keeps_polling) {
    Parking *parking = parking_create(2, (ParkingTimes){HOUR_NS, HOUR_NS});
    const Dispatch earlier_dispatch = parking_begin(parking, &first_call);
    const Dispatch later_dispatch = parking_begin(parking, &first_call);
    TestThread earlier;
    TestThread later;
    start_ending(&earlier, parking, earlier_dispatch);
    start_ending(&later, parking, later_dispatch);
    cr_assert(is_unparked(&later));
    parking_disable(parking);
    cr_assert(is_unparked(&earlier));
    parking_destroy(parking);
}

Test(parking, threads_are_parked_until_two_calls_overlap) {
    Parking *parking = parking_create(6, (ParkingTimes){HOUR_NS, HOUR_NS});
    TestThread workers[2];
    for (size_t i = 0; i < 2; i++) {
        start_ending(&workers[i], parking, parking_begin(parking, NULL));
        cr_assert(is_parked(&workers[i]));
    }
    const Dispatch first = parking_begin(parking, &first_call);
    parking_begin(parking, &first_call);
    parking_begin(parking, NULL);
    cr_assert(is_parked(&workers[0]) && is_parked(&workers[1]));

    parking_begin(parking, &second_call);
    cr_assert(is_unparked(&workers[0]) && is_unparked(&workers[1]));
    start_ending(&workers[0], parking, first);
    cr_assert(is_unparked(&workers[0]));
    parking_destroy(parking);
}

Test(parking, events_are_not_counted_while_an_overlap_is_recent) {
    Parking *parking = parking_create(3, (ParkingTimes){HOUR_NS, HOUR_NS});
    cr_assert_neq(parking_begin(parking, &first_call).number, 0);
    cr_assert_neq(parking_begin(parking, &second_call).number, 0);
    cr_assert_eq(parking_begin(parking, &first_call).number, 0);
    parking_destroy(parking);
}

Test(parking, a_thread_that_is_stuck_in_an_uncounted_event_is_not_taken_for_a_poller) {
    const int64_t linger_ns = 50 * MILLISECOND_NS;
    Parking *parking = NULL;
    Dispatch counted;
    do { // On a busy machine, the third event can come too late.
        parking_destroy(parking);
        parking = parking_create(3, (ParkingTimes){HOUR_NS, linger_ns});
        parking_begin(parking, &first_call);
        counted = parking_begin(parking, &second_call);
    } while (parking_begin(parking, NULL).number != 0);
    nanosleep(&(struct timespec){.tv_nsec = linger_ns}, NULL);

    TestThread only_free;
    start_ending(&only_free, parking, counted);
    cr_assert(is_unparked(&only_free));
    parking_destroy(parking);
}

Test(parking, threads_are_parked_again_when_the_overlap_is_past) {
    Parking *parking = parking_create(3, (ParkingTimes){.poll_ns = HOUR_NS, .linger_ns = 0});
    const Dispatch first = parking_begin(parking, &first_call);
    parking_begin(parking, &second_call);
    TestThread worker;
    start_ending(&worker, parking, first);
    cr_assert(is_parked(&worker));
    parking_disable(parking);
    cr_assert(is_unparked(&worker));
    parking_destroy(parking);
}

Test(parking, every_thread_is_unparked_when_the_poller_is_stuck) {
    Parking *parking = parking_create(4, (ParkingTimes){MILLISECOND_NS, HOUR_NS});
    Dispatch dispatches[3];
    for (size_t i = 0; i < 3; i++) {
        dispatches[i] = parking_begin(parking, NULL);
    }
    parking_begin(parking, &first_call);
    TestThread workers[3];
    for (size_t i = 0; i < 3; i++) {
        start_ending(&workers[i], parking, dispatches[i]);
    }
    for (size_t i = 0; i < 3; i++) {
        cr_assert(is_unparked(&workers[i]));
    }
    parking_destroy(parking);
}

// Each event is taken by one more thread, which then stays busy with it.
Test(parking, amid_events_the_standby_polls_only_if_no_other_thread_does) {
    enum { EVENTS = 50, EVENTS_PER_POLL = 20 };
    const int64_t gap_ns = 20 * MILLISECOND_NS;
    Parking *parking =
        parking_create(1 + EVENTS, (ParkingTimes){EVENTS_PER_POLL * gap_ns, HOUR_NS});
    TestThread standby;
    start_ending(&standby, parking, parking_begin(parking, NULL));
    Dispatch dispatch = {0};
    for (int event = 0; event < EVENTS; event++) {
        cr_assert_not(returns_within(&standby, gap_ns), "after %d events", event);
        dispatch = parking_begin(parking, NULL);
    }

    // The last of them now takes event after event, and is never found waiting for long.
    for (int event = 0; !returns_within(&standby, gap_ns); event++) {
        cr_assert_lt(event, 100 * EVENTS_PER_POLL);
        parking_end(parking, dispatch);
        dispatch = parking_begin(parking, NULL);
    }
    parking_destroy(parking);
}

package alreadyseen;

import alreadyseen.BatchSender.Progress;

import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;

/**
 * One caller's share of a batch, which may be all of it. The caller's thread decides when to try
 * again and when to give up, so each caller has its own retry time and its own interrupts.
 */
final class Part {
    private final RemoteFilter filter;
    private final Operation operation;
    private final Inputs inputs;
    private final Verdicts verdicts;
    private final int offset;

    // Null unless the merger has taken this part. It opens when the merger is done with it.
    private CountDownLatch merged;
    // The batch that this is in, if any yet, and where.
    private volatile BatchSender batch;
    private int start;
    private int end;
    private int knownOutcomes;

    /** Answers go into {@code verdicts}, from {@code offset} on. */
    Part(RemoteFilter filter, Operation operation, Inputs inputs, Verdicts verdicts, int offset) {
        this.filter = filter;
        this.operation = operation;
        this.inputs = inputs;
        this.verdicts = verdicts;
        this.offset = offset;
    }

    Inputs inputs() {
        return inputs;
    }

    /** For the merger: this part's inputs are in {@code batch}, from {@code start} on. */
    void join(BatchSender batch, int start) {
        this.start = start;
        end = start + inputs.size();
        this.batch = batch;
    }

    /** For the merger: the caller's thread takes over. */
    void release() {
        merged.countDown();
    }

    /** If it throws, it can be called again. */
    void send() {
        try {
            exchange(filter.connection().backoff());
        } catch (AlreadySeenException failure) {
            // The verdicts that came are never thrown away. The others stay UNKNOWN.
            if (collect()) {
                return;
            }
            throw failure;
        }
        collect();
    }

    /** Whether one try on the stream settled this in time. If not, {@link #send} carries on. */
    boolean sendOnce(Duration patience) {
        try {
            return filter.isReadyFor(inputs)
                    && merge(patience.toNanos())
                    && batch.outcomes() > 0
                    && batch.progress(start, end) == Progress.SETTLED
                    && collect();
        } catch (AlreadySeenException e) {
            return false;
        }
    }

    private void exchange(Backoff backoff) {
        // A try that ended before this call began does not count as one of its own.
        knownOutcomes = batch == null ? 0 : batch.rejoin(start, end);
        filter.prepare(operation, inputs, backoff);
        if (!merge(Long.MAX_VALUE) && batch == null) {
            goAlone(false);
        }
        boolean wasStale = false;
        while (true) {
            Progress progress = backoff.retry(this::nextOutcome);
            if (progress == Progress.SETTLED) {
                return;
            } else if (progress == Progress.MUST_GO_ALONE) {
                goAlone(batch.mayHaveMarked());
                filter.prepare(operation, inputs, backoff);
            } else if (progress == Progress.STALE && !wasStale) {
                wasStale = true;
            } else if (!backoff.pause()) {
                return;
            }
        }
    }

    /** Returns false if the merger does not take this part, or is not done with it in time. */
    private boolean merge(long nanos) {
        if (batch == null && merged == null && operation == Operation.ADD) {
            if (Thread.currentThread().isInterrupted()) {
                throw AlreadySeenException.interrupted();
            }
            merged = new CountDownLatch(1);
            if (!filter.merger().offer(this)) {
                merged = null;
            }
        }
        try {
            return merged != null && merged.await(nanos, TimeUnit.NANOSECONDS);
        } catch (InterruptedException e) {
            if (filter.merger().withdraw(this)) {
                merged = null;
            }
            throw AlreadySeenException.interrupted();
        }
    }

    private void goAlone(boolean mayBeMarked) {
        join(new BatchSender(filter, operation, List.of(inputs), mayBeMarked), 0);
        knownOutcomes = 0;
    }

    private Progress nextOutcome() {
        batch.tryAfter(knownOutcomes);
        knownOutcomes = batch.outcomes();
        return batch.progress(start, end);
    }

    /** Returns false if no reply has come. */
    private boolean collect() {
        if (batch == null || !batch.leave(start, end, verdicts, offset)) {
            return false;
        }
        Map<Integer, String> unreceived = batch.unreceived();
        if (!unreceived.isEmpty()) {
            doubtSeen(unreceived);
        }
        return true;
    }

    /**
     * A caller that has left may never fetch the pages that it took the NEW for, so here a SEEN for
     * one of them becomes UNKNOWN. Only the server can tell which URLs are the same page.
     */
    private void doubtSeen(Map<Integer, String> unreceived) {
        List<String> keys;
        try {
            keys = filter.canonicalize(batch.inputs());
        } catch (AlreadySeenException e) {
            // Any of them could be one.
            for (int i = offset; i < offset + inputs.size(); i++) {
                if (verdicts.get(i) == Verdict.SEEN) {
                    verdicts.put(i, Verdict.UNKNOWN);
                }
            }
            // Such links have no absolute URL, which only the verdicts of a failure may lack.
            if (inputs.hasBase()) {
                throw e;
            }
            return;
        }
        Map<String, String> urlByKey = new HashMap<>();
        unreceived.forEach((index, url) -> urlByKey.put(keys.get(index), url));
        for (int i = 0; i < inputs.size(); i++) {
            String url = urlByKey.remove(keys.get(start + i));
            if (url != null && verdicts.get(offset + i) == Verdict.SEEN) {
                verdicts.put(offset + i, Verdict.UNKNOWN);
                if (inputs.hasBase()) {
                    verdicts.putResolved(offset + i, url);
                }
            }
        }
    }
}

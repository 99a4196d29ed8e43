package alreadyseen;

import alreadyseen.v1.Batch;
import alreadyseen.v1.Feature;
import alreadyseen.v1.Rejection;

import com.google.protobuf.ByteString;

import io.grpc.Context;
import io.grpc.Deadline;
import io.grpc.Status;

import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;

/**
 * The tries of one batch and its answers, by the resend policy in docs/api.md. The threads of the
 * batch's parts share it: any of them may make a try, and its outcome counts for them all.
 */
final class BatchSender {
    /** How a part stands after the latest try. */
    enum Progress {
        SETTLED,
        STALE,
        INCOMPLETE,
        /** The batch was refused, perhaps for what another part holds. */
        MUST_GO_ALONE
    }

    private final RemoteFilter filter;
    private final Operation operation;
    private final boolean isMerged;
    private final boolean mayBeMarked;
    private final Inputs inputs;
    private final Set<Feature> needed;
    // Held for the whole of a try. The monitor guards the fields below, and is held only briefly.
    private final ReentrantLock trying = new ReentrantLock(true);
    private final Verdicts verdicts;
    // The inputs whose callers have left without an answer.
    private final BitSet abandoned = new BitSet();

    // The batch as first sent, or null if the next try begins one. Then which of the inputs it
    // has, and which inputs have no verdict yet.
    private Batch batch;
    private int[] indexes;
    private final BitSet open = new BitSet();
    private int tries;
    private long firstTryNanos;

    // How many tries have ended, the latest one's failure if any, and the latest usable reply.
    private int outcomes;
    private AlreadySeenException failure;
    private alreadyseen.v1.Verdicts reply;

    // A try whose answer is lost for good may have marked the inputs, so SEEN proves nothing.
    private boolean doubtsSeen;

    /**
     * Unless it only looks up, the filter must have a position by now. An add whose inputs {@code
     * mayBeMarked} by another batch goes as AddForce, which resolves the links that are seen too.
     */
    BatchSender(RemoteFilter filter, Operation operation, List<Inputs> parts, boolean mayBeMarked) {
        this.filter = filter;
        this.operation = mayBeMarked ? Operation.ADD_FORCE : operation;
        this.mayBeMarked = mayBeMarked;
        isMerged = parts.size() > 1;
        inputs = Inputs.merge(parts);
        needed = inputs.neededFeatures();
        verdicts = new Verdicts(inputs.size());
        open.set(0, inputs.size());
    }

    Inputs inputs() {
        return inputs;
    }

    synchronized int outcomes() {
        return outcomes;
    }

    /** Makes a try, unless there is no more to ask, or more than {@code known} tries have ended. */
    void tryAfter(int known) {
        if (!needsTry(known)) {
            return;
        }
        try {
            trying.lockInterruptibly();
        } catch (InterruptedException e) {
            throw AlreadySeenException.interrupted();
        }
        try {
            if (needsTry(known)) {
                filter.connection().tryOnce(this::call);
            }
        } catch (AlreadySeenException e) {
            // That is this thread's own affair, and another thread tries in its place.
            if (Thread.currentThread().isInterrupted() || Context.current().isCancelled()) {
                throw e;
            }
            failed(e);
        } finally {
            trying.unlock();
        }
    }

    private synchronized boolean needsTry(int known) {
        return outcomes == known && !hasLastReply() && !open.isEmpty() && !mustBeSplit();
    }

    private Void call(Endpoint to, Deadline by) {
        answered(to, Connection.call(to, by, operation.method(), nextTry()));
        return null;
    }

    /** Called once the connection is ready, so that the wait for it counts in a resend's age. */
    synchronized Batch nextTry() {
        if (batch == null) {
            begin();
        }
        if (tries++ == 0) {
            firstTryNanos = System.nanoTime();
            return batch;
        }
        long age = TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - firstTryNanos);
        return batch.toBuilder().setResendAgeMs(age + 1).build();
    }

    synchronized void failed(AlreadySeenException why) {
        failure = why;
        outcomes++;
    }

    synchronized void answered(Endpoint by, alreadyseen.v1.Verdicts answer) {
        if (answer.getIncomplete()) {
            filter.connection().moveOnFrom(by);
        }
        filter.observe(answer);
        try {
            check(answer);
        } catch (AlreadySeenException e) {
            failed(e);
            return;
        }
        record(answer);
        reply = answer;
        if (answer.getStale()) {
            doubtsSeen |= tries > 1;
            batch = null;
        }
        failure = null;
        outcomes++;
    }

    /** Throws the latest try's failure, if that is what the inputs in this range have come to. */
    synchronized Progress progress(int start, int end) {
        int firstOpen = open.nextSetBit(start);
        if (hasLastReply() || firstOpen < 0 || firstOpen >= end) {
            return Progress.SETTLED;
        }
        if (failure == null) {
            return reply.getStale() ? Progress.STALE : Progress.INCOMPLETE;
        }
        if (mustBeSplit()) {
            return Progress.MUST_GO_ALONE;
        }
        throw failure.copy();
    }

    private boolean hasLastReply() {
        return reply != null && !reply.getStale() && !reply.getIncomplete();
    }

    /** A bad base gives the first of these, and a server too old for pages the second. */
    private boolean mustBeSplit() {
        return isMerged
                && reply == null
                && failure != null
                && (failure.status() == Status.Code.INVALID_ARGUMENT
                        || failure.status() == Status.Code.FAILED_PRECONDITION);
    }

    /** After a refusal: whether any try could have been carried out. */
    synchronized boolean mayHaveMarked() {
        return doubtsSeen || tries > 1;
    }

    /** Copies the answers for a range of the inputs. If no reply has come, it abandons them. */
    synchronized boolean leave(int start, int end, Verdicts to, int at) {
        abandoned.set(start, end, reply == null);
        if (reply != null) {
            to.putAll(at, verdicts, start, end);
        }
        return reply != null;
    }

    /** For a caller that had left. Returns how many tries have ended. */
    synchronized int rejoin(int start, int end) {
        abandoned.clear(start, end);
        return outcomes;
    }

    /** The abandoned inputs that took a NEW, each with its absolute URL. */
    synchronized Map<Integer, String> unreceived() {
        Map<Integer, String> urls = new HashMap<>();
        for (int i = abandoned.nextSetBit(0); i >= 0; i = abandoned.nextSetBit(i + 1)) {
            if (verdicts.get(i) == Verdict.NEW) {
                urls.put(i, verdicts.resolved(i).orElse(inputs.text(i)));
            }
        }
        return urls;
    }

    private void begin() {
        indexes = open.stream().toArray();
        Batch.Builder builder = inputs.toBatch(filter.name(), indexes);
        if (operation != Operation.CONTAINS) {
            ByteString position = reply == null ? filter.position() : reply.getPosition();
            builder.setRequestId(UUID.randomUUID().toString()).setPosition(position);
        }
        batch = builder.build();
        tries = 0;
    }

    private void check(alreadyseen.v1.Verdicts answer) {
        // This reply may be from an older server than the last one, which marked the inputs and
        // ignored the rest.
        doubtsSeen |=
                operation != Operation.CONTAINS && !answer.getFeaturesList().containsAll(needed);
        Features.check(needed, answer.getFeaturesList());
        AlreadySeenException.checkAnswerCount(answer.getVerdictsCount(), indexes.length);
        if (inputs.hasBase()) {
            AlreadySeenException.checkAnswerCount(answer.getResolvedCount(), indexes.length);
        }
        if (answer.getMarkedUnixSecondsCount() > 0) {
            AlreadySeenException.checkAnswerCount(
                    answer.getMarkedUnixSecondsCount(), indexes.length);
        }
    }

    private void record(alreadyseen.v1.Verdicts answer) {
        for (Rejection rejection : answer.getRejectionsList()) {
            verdicts.putRejection(indexes[rejection.getIndex()], rejection.getReason());
        }
        for (int i = 0; i < indexes.length; i++) {
            int index = indexes[i];
            if (!open.get(index)) {
                continue;
            }
            // A SEEN that is doubted has no URL, and keeps the one that came with the stale reply.
            if (inputs.hasBase() && !answer.getResolved(i).isEmpty()) {
                verdicts.putResolved(index, answer.getResolved(i));
            }
            if (answer.getMarkedUnixSecondsCount() > 0) {
                verdicts.putTime(index, answer.getMarkedUnixSeconds(i));
            }
            Verdict verdict = Verdict.of(answer.getVerdicts(i));
            if (verdict != Verdict.UNKNOWN) {
                open.clear(index);
                boolean doubted =
                        verdict == Verdict.SEEN
                                ? doubtsSeen
                                : verdict == Verdict.FORCED && mayBeMarked;
                verdicts.put(index, doubted ? Verdict.UNKNOWN : verdict);
            }
        }
        if (answer.getSaturated()) {
            verdicts.markSaturated();
        }
    }
}

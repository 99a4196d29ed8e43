package alreadyseen;

import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Optional;
import java.util.Queue;

/** One call's inputs and the answers that have come so far. For one thread at a time. */
public final class Request {
    private final RemoteFilter filter;
    private final Verdicts verdicts;
    private final Queue<Part> unanswered = new ArrayDeque<>();

    Request(RemoteFilter filter, Operation operation, Inputs inputs) {
        this.filter = filter;
        verdicts = new Verdicts(inputs.size());
        int offset = 0;
        for (Inputs slice : filter.split(inputs)) {
            unanswered.add(new Part(filter, operation, slice, verdicts, offset));
            offset += slice.size();
        }
    }

    /**
     * Sends the batches in order, and returns a verdict for each input.
     *
     * <p>After an {@link AlreadySeenException} it may be called again, however much later. It then
     * carries on from the batch that failed, under the same request id, so no NEW turns into SEEN.
     */
    public Verdicts send() {
        try {
            while (!unanswered.isEmpty()) {
                unanswered.element().send();
                unanswered.remove();
            }
        } catch (AlreadySeenException failure) {
            throw failure.with(verdicts);
        }
        filter.warnOfTrouble(verdicts);
        return verdicts;
    }

    Optional<Verdicts> sendOnce(Duration patience) {
        if (unanswered.size() != 1 || !unanswered.element().sendOnce(patience)) {
            return Optional.empty();
        }
        unanswered.remove();
        return Optional.of(send());
    }
}

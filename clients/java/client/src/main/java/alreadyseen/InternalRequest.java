package alreadyseen;

import java.time.Duration;
import java.util.Optional;

/** What the Heritrix bean needs of a {@link Request}. It is no part of the API, and may change. */
public final class InternalRequest {
    private InternalRequest() {}

    /**
     * Makes one try of a small add, merged with those of other threads, and waits no longer than
     * {@code patience}. If there are no verdicts, {@link Request#send} carries on from there.
     */
    public static Optional<Verdicts> sendOnce(Request request, Duration patience) {
        return request.sendOnce(patience);
    }
}

package alreadyseen;

import io.grpc.Status;

import java.util.EnumSet;
import java.util.Set;

/** A call failed. The server may still have carried out some or all of it. */
public final class AlreadySeenException extends RuntimeException {
    private static final long serialVersionUID = 1;
    // gRPC reports some broken connections as INTERNAL or UNKNOWN. Batches fit the server's
    // limits, so RESOURCE_EXHAUSTED means that it is short of memory or disk for now.
    private static final Set<Status.Code> TRANSIENT =
            EnumSet.of(
                    Status.Code.UNAVAILABLE,
                    Status.Code.DEADLINE_EXCEEDED,
                    Status.Code.CANCELLED,
                    Status.Code.RESOURCE_EXHAUSTED,
                    Status.Code.INTERNAL,
                    Status.Code.UNKNOWN);

    private final Status.Code status;
    private final boolean mayPass;
    private transient Verdicts verdicts = new Verdicts(0);

    AlreadySeenException(Status.Code status, String message) {
        this(status, message, TRANSIENT.contains(status));
    }

    private AlreadySeenException(Status.Code status, String message, boolean mayPass) {
        super(message);
        this.status = status;
        this.mayPass = mayPass;
    }

    /** The gRPC status. It is CANCELLED if the thread was interrupted or the client closed. */
    public Status.Code status() {
        return status;
    }

    /**
     * One verdict for each input of the failed call, UNKNOWN where none came. Use these, or send
     * the same {@link Request} again: a new call would be told SEEN for what this one marked.
     */
    public Verdicts verdicts() {
        return verdicts;
    }

    boolean mayPass() {
        return mayPass;
    }

    /** Each caller in a merged batch needs its own, for its verdicts and its stack trace. */
    AlreadySeenException copy() {
        return new AlreadySeenException(status, getMessage(), mayPass);
    }

    AlreadySeenException with(Verdicts answers) {
        verdicts = answers;
        return this;
    }

    /** Sets the thread's interrupt flag again, for its caller to see. */
    static AlreadySeenException interrupted() {
        Thread.currentThread().interrupt();
        return new AlreadySeenException(Status.Code.CANCELLED, "the thread was interrupted");
    }

    static void checkAnswerCount(int answers, int inputs) {
        if (answers != inputs) {
            throw new AlreadySeenException(
                    Status.Code.INTERNAL,
                    "the server gave " + answers + " answers for " + inputs + " URLs",
                    false);
        }
    }
}

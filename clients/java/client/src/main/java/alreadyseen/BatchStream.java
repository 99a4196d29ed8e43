package alreadyseen;

import alreadyseen.v1.Batch;
import alreadyseen.v1.UriUniqFilterGrpc;

import io.grpc.CallOptions;
import io.grpc.ClientCall;
import io.grpc.Metadata;
import io.grpc.Status;

import java.time.Duration;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;

/**
 * An AddStream call that carries one batch at a time. It is opened when it is needed, and again
 * when it has ended. For the event loop only.
 */
final class BatchStream {
    private static final Duration LONGEST_IDLE = Duration.ofSeconds(2);

    private final Connection connection;
    // Null while no call is open.
    private Call call;
    // Both are null while no batch is under way.
    private BatchSender batch;
    private Runnable whenDone;
    // The batch's timeout or, if there is no batch, the end of the idle call.
    private Future<?> timer;

    BatchStream(Connection connection) {
        this.connection = connection;
    }

    /** Makes one try, gives the batch its outcome, and then runs {@code whenDone}. */
    void send(BatchSender batch, Runnable whenDone) {
        this.batch = batch;
        this.whenDone = whenDone;
        Endpoint to = connection.current();
        if (call != null && !call.endpoint.equals(to)) {
            close();
        }
        if (call == null) {
            call = new Call(to);
        }
        setTimer(connection.timeout(), this::timeOut);
        call.grpc.sendMessage(batch.nextTry());
    }

    private void timeOut() {
        // A late reply must not be taken for the next batch's.
        call.grpc.cancel("no reply", null);
        call.onClose(Status.DEADLINE_EXCEEDED.withDescription("no reply"), new Metadata());
    }

    private void close() {
        if (call != null) {
            call.grpc.halfClose();
            call = null;
        }
    }

    private void finish() {
        Runnable done = whenDone;
        batch = null;
        whenDone = null;
        setTimer(LONGEST_IDLE, this::close);
        done.run();
    }

    private void setTimer(Duration delay, Runnable task) {
        if (timer != null) {
            timer.cancel(false);
        }
        timer = connection.eventLoop().schedule(task, delay.toNanos(), TimeUnit.NANOSECONDS);
    }

    /** Once it is no longer the open call, its events are ignored. */
    private final class Call extends ClientCall.Listener<alreadyseen.v1.Verdicts> {
        final Endpoint endpoint;
        final ClientCall<Batch, alreadyseen.v1.Verdicts> grpc;

        Call(Endpoint to) {
            endpoint = to;
            CallOptions options = CallOptions.DEFAULT.withExecutor(connection.eventLoop());
            grpc = to.channel().newCall(UriUniqFilterGrpc.getAddStreamMethod(), options);
            grpc.start(this, new Metadata());
            grpc.request(Integer.MAX_VALUE);
        }

        @Override
        public void onMessage(alreadyseen.v1.Verdicts reply) {
            if (this.equals(call) && batch != null) {
                batch.answered(endpoint, reply);
                finish();
            }
        }

        @Override
        public void onClose(Status status, Metadata trailers) {
            if (!this.equals(call)) {
                return;
            }
            call = null;
            if (batch != null) {
                Status ended = Status.UNAVAILABLE.withDescription("the stream ended");
                batch.failed(connection.failed(endpoint, status.isOk() ? ended : status));
                finish();
            }
        }
    }
}

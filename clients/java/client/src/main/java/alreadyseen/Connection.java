package alreadyseen;

import io.grpc.CallOptions;
import io.grpc.Deadline;
import io.grpc.MethodDescriptor;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import io.grpc.stub.ClientCalls;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.nio.NioIoHandler;
import io.netty.util.concurrent.DefaultThreadFactory;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BiFunction;

/** The server's addresses. It stays with one until a try fails there. Threads may share it. */
final class Connection implements AutoCloseable {
    private final EventLoopGroup eventLoop =
            new MultiThreadIoEventLoopGroup(
                    1, new DefaultThreadFactory("alreadyseen-io", true), NioIoHandler.newFactory());
    private final List<Endpoint> endpoints = new ArrayList<>();
    private final AtomicInteger current = new AtomicInteger();
    private final Duration timeout;
    private final Duration retryFor;
    private volatile boolean closed;

    Connection(String addresses, Security security, Duration timeout, Duration retryFor) {
        this.timeout = timeout;
        this.retryFor = retryFor;
        try {
            for (String address : addresses.split(",", -1)) {
                endpoints.add(Endpoint.open(address.strip(), security, eventLoop));
            }
        } catch (IllegalArgumentException e) {
            close();
            throw e;
        }
    }

    /** The one thread that reads and writes for every address. Nothing may block it. */
    ScheduledExecutorService eventLoop() {
        return eventLoop;
    }

    Endpoint current() {
        return endpoints.get(current.get());
    }

    Duration timeout() {
        return timeout;
    }

    /** Starts the retry time of a request. */
    Backoff backoff() {
        return new Backoff(this, retryFor);
    }

    /** Makes a call that can simply be repeated: it changes nothing, or has a request id. */
    <Q, R> R retry(MethodDescriptor<Q, R> method, Q request) {
        return retry(method, request, backoff());
    }

    <Q, R> R retry(MethodDescriptor<Q, R> method, Q request, Backoff backoff) {
        return backoff.retry(() -> tryOnce((to, by) -> call(to, by, method, request)));
    }

    /** Runs {@code call} once the connection is ready, with the deadline for its reply. */
    <R> R tryOnce(BiFunction<Endpoint, Deadline, R> call) {
        Endpoint endpoint = current();
        try {
            endpoint.awaitConnection(deadline());
            return call.apply(endpoint, deadline());
        } catch (InterruptedException e) {
            throw AlreadySeenException.interrupted();
        } catch (StatusRuntimeException failure) {
            throw failed(endpoint, failure.getStatus());
        }
    }

    /** Notes that a try has failed, and gives the exception for it. */
    AlreadySeenException failed(Endpoint endpoint, Status status) {
        if (closed) {
            return new AlreadySeenException(Status.Code.CANCELLED, "the client is closed");
        }
        AlreadySeenException translated = endpoint.translate(status);
        if (translated.mayPass()) {
            // Tries have their own backoff. gRPC's would grow to two minutes.
            endpoint.channel().resetConnectBackoff();
            moveOnFrom(endpoint);
        }
        return translated;
    }

    /** Threads that fail together move on by one address, not by one each. */
    void moveOnFrom(Endpoint failed) {
        int index = endpoints.indexOf(failed);
        current.compareAndSet(index, (index + 1) % endpoints.size());
    }

    /** A unary call. With a null deadline it waits for as long as the server lives. */
    static <Q, R> R call(Endpoint to, Deadline by, MethodDescriptor<Q, R> method, Q request) {
        CallOptions options = CallOptions.DEFAULT.withDeadline(by);
        return ClientCalls.blockingUnaryCall(to.channel(), method, options, request);
    }

    boolean isClosed() {
        return closed;
    }

    @Override
    @SuppressWarnings("FutureReturnValueIgnored") // Its one thread is a daemon.
    public void close() {
        closed = true;
        endpoints.forEach(endpoint -> endpoint.channel().shutdownNow());
        eventLoop.shutdownGracefully();
    }

    private Deadline deadline() {
        return Deadline.after(timeout.toNanos(), TimeUnit.NANOSECONDS);
    }
}

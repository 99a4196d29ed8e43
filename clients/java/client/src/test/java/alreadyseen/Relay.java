package alreadyseen;

import static org.junit.jupiter.api.Assertions.assertNotNull;

import alreadyseen.v1.Batch;
import alreadyseen.v1.Feature;
import alreadyseen.v1.UriUniqFilterGrpc;

import io.grpc.Grpc;
import io.grpc.InsecureChannelCredentials;
import io.grpc.ManagedChannel;
import io.grpc.Server;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import io.grpc.netty.NettyServerBuilder;
import io.grpc.stub.StreamObserver;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;

/** Stands in front of the real server, and holds each add until a test says what becomes of it. */
final class Relay extends UriUniqFilterGrpc.UriUniqFilterImplBase implements AutoCloseable {
    final AtomicInteger streamsOpened = new AtomicInteger();
    final AtomicInteger streamsEnded = new AtomicInteger();
    // Makes the server look like one from before Batch.pages.
    volatile boolean lacksPages;
    volatile boolean failsCanonicalize;

    private final BlockingQueue<Try> tries = new LinkedBlockingQueue<>();
    private boolean passesAll;
    private final ManagedChannel channel;
    private final UriUniqFilterGrpc.UriUniqFilterBlockingStub real;
    private final Server server;

    Relay(String target) throws IOException {
        channel = Grpc.newChannelBuilder(target, InsecureChannelCredentials.create()).build();
        real = UriUniqFilterGrpc.newBlockingStub(channel);
        var address = new InetSocketAddress(InetAddress.getLoopbackAddress(), 0);
        server = NettyServerBuilder.forAddress(address).addService(this).build().start();
    }

    String address() {
        return "127.0.0.1:" + server.getPort();
    }

    /** The limit is only there to end a test that has failed. */
    Try next() throws InterruptedException {
        Try next = tries.poll(2, TimeUnit.MINUTES);
        assertNotNull(next, "no batch came");
        return next;
    }

    boolean isEmpty() {
        return tries.isEmpty();
    }

    synchronized void passAll() {
        passesAll = true;
        while (!tries.isEmpty()) {
            tries.remove().pass();
        }
    }

    private synchronized void hold(Try arrived) {
        if (passesAll) {
            arrived.pass();
        } else {
            tries.add(arrived);
        }
    }

    final class Try {
        final Batch batch;
        final boolean isOnStream;
        private final Function<Batch, alreadyseen.v1.Verdicts> method;
        private final StreamObserver<alreadyseen.v1.Verdicts> out;

        private Try(
                Function<Batch, alreadyseen.v1.Verdicts> method,
                Batch batch,
                boolean isOnStream,
                StreamObserver<alreadyseen.v1.Verdicts> out) {
            this.method = method;
            this.batch = batch;
            this.isOnStream = isOnStream;
            this.out = out;
        }

        /** Has the server carry it out, and keeps the reply from the client. */
        alreadyseen.v1.Verdicts carryOut() {
            return disguise(
                    method.apply(lacksPages ? batch.toBuilder().clearPages().build() : batch));
        }

        void reply(alreadyseen.v1.Verdicts reply) {
            out.onNext(reply);
            if (!isOnStream) {
                out.onCompleted();
            }
        }

        void fail(Status status) {
            out.onError(status.asException());
        }

        Batch pass() {
            try {
                reply(carryOut());
            } catch (StatusRuntimeException refusal) {
                fail(refusal.getStatus());
            }
            return batch;
        }

        Batch loseReply() {
            carryOut();
            fail(Status.UNAVAILABLE);
            return batch;
        }
    }

    @Override
    public void add(Batch batch, StreamObserver<alreadyseen.v1.Verdicts> out) {
        hold(new Try(real::add, batch, false, out));
    }

    @Override
    public void addForce(Batch batch, StreamObserver<alreadyseen.v1.Verdicts> out) {
        hold(new Try(real::addForce, batch, false, out));
    }

    @Override
    public StreamObserver<Batch> addStream(StreamObserver<alreadyseen.v1.Verdicts> out) {
        streamsOpened.incrementAndGet();
        return new StreamObserver<>() {
            @Override
            public void onNext(Batch batch) {
                hold(new Try(real::add, batch, true, out));
            }

            @Override
            public void onError(Throwable cancelled) {}

            @Override
            public void onCompleted() {
                streamsEnded.incrementAndGet();
                out.onCompleted();
            }
        };
    }

    @Override
    public void contains(Batch batch, StreamObserver<alreadyseen.v1.Verdicts> out) {
        out.onNext(disguise(real.contains(batch)));
        out.onCompleted();
    }

    @Override
    public void canonicalize(Batch batch, StreamObserver<alreadyseen.v1.CanonicalKeys> out) {
        if (failsCanonicalize) {
            out.onError(Status.NOT_FOUND.asException());
            return;
        }
        out.onNext(real.canonicalize(batch));
        out.onCompleted();
    }

    @Override
    public void close() {
        server.shutdownNow();
        channel.shutdownNow();
    }

    private alreadyseen.v1.Verdicts disguise(alreadyseen.v1.Verdicts reply) {
        var features =
                reply.getFeaturesList().stream()
                        .filter(feature -> !lacksPages || feature != Feature.FEATURE_PAGES);
        return reply.toBuilder().clearFeatures().addAllFeatures(features.toList()).build();
    }
}

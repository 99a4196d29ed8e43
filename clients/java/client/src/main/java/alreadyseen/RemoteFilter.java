package alreadyseen;

import alreadyseen.v1.Batch;
import alreadyseen.v1.CanonicalKeys;
import alreadyseen.v1.Feature;
import alreadyseen.v1.UriUniqFilterGrpc;

import com.google.protobuf.ByteString;

import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.logging.Logger;
import java.util.stream.IntStream;

/** What a client knows of its filter from the replies so far. Threads may share it. */
final class RemoteFilter {
    private static final Logger LOGGER = Logger.getLogger(Client.class.getName());

    private final Connection connection;
    private final String name;
    private final int batchSize;
    private final Merger merger;
    private final AtomicBoolean warnedFull = new AtomicBoolean();
    private final AtomicBoolean warnedSaturated = new AtomicBoolean();
    // Null before the first reply, and empty if the server has no positions.
    private volatile ByteString position;
    private volatile List<Feature> features = List.of();

    RemoteFilter(Connection connection, String name, int batchSize) {
        this.connection = connection;
        this.name = name;
        this.batchSize = batchSize;
        merger = new Merger(this, batchSize);
    }

    Connection connection() {
        return connection;
    }

    String name() {
        return name;
    }

    Merger merger() {
        return merger;
    }

    List<Inputs> split(Inputs inputs) {
        return inputs.split(batchSize);
    }

    /** The position of the latest reply. */
    ByteString position() {
        return position;
    }

    boolean offers(Feature feature) {
        return features.contains(feature);
    }

    /** Whether a change can be sent with nothing to ask first. */
    boolean isReadyFor(Inputs inputs) {
        return position != null && features.containsAll(inputs.neededFeatures());
    }

    /**
     * Gets a first position, with an empty look-up, and checks the server's features. It asks
     * afresh before it refuses, since the server may have been upgraded.
     */
    void prepare(Operation operation, Inputs inputs, Backoff backoff) {
        Set<Feature> needed = inputs.neededFeatures();
        if ((position != null || operation == Operation.CONTAINS) && features.containsAll(needed)) {
            return;
        }
        Batch empty = Batch.newBuilder().setFilter(name).build();
        var reply = connection.retry(Operation.CONTAINS.method(), empty, backoff);
        observe(reply);
        Features.check(needed, reply.getFeaturesList());
    }

    /** The key of each input, or "" for an invalid one. */
    List<String> canonicalize(Inputs inputs) {
        List<String> keys = new ArrayList<>();
        for (Inputs slice : split(inputs)) {
            Batch batch = slice.toBatch(name, IntStream.range(0, slice.size()).toArray()).build();
            CanonicalKeys reply =
                    connection.retry(UriUniqFilterGrpc.getCanonicalizeMethod(), batch);
            AlreadySeenException.checkAnswerCount(reply.getKeysCount(), slice.size());
            keys.addAll(reply.getKeysList());
        }
        return keys;
    }

    void observe(alreadyseen.v1.Verdicts reply) {
        position = reply.getPosition();
        features = reply.getFeaturesList();
    }

    void warnOfTrouble(Verdicts verdicts) {
        if (verdicts.contains(Verdict.FULL)) {
            warnOnce(warnedFull, "is full: it cannot record new URLs, so they stay unseen");
        } else if (verdicts.saturated()) {
            warnOnce(
                    warnedSaturated,
                    "holds more than it was sized for, and loses more pages than promised");
        }
    }

    private void warnOnce(AtomicBoolean warned, String problem) {
        if (!warned.getAndSet(true)) {
            LOGGER.warning("The alreadyseen filter \"" + name + "\" " + problem);
        }
    }
}

package alreadyseen;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import alreadyseen.v1.AdminGrpc;
import alreadyseen.v1.Batch;
import alreadyseen.v1.Feature;
import alreadyseen.v1.FilterList;
import alreadyseen.v1.Rejection;
import alreadyseen.v1.UriUniqFilterGrpc;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.protobuf.ByteString;

import io.grpc.Server;
import io.grpc.ServerServiceDefinition;
import io.grpc.Status;
import io.grpc.netty.NettyServerBuilder;
import io.grpc.stub.ServerCalls;
import io.grpc.stub.StreamObserver;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;

/**
 * Servers that check each request against a script, as tests/cases/resend.md lays it out. Here a
 * reply may also have "features", "resolved" and "times". Admin only lists no filters and no
 * features.
 */
final class ScriptedServers implements AutoCloseable {
    private final String method;
    private final List<Integer> ports = new ArrayList<>();
    private final Map<Integer, Server> servers = new HashMap<>();
    private final Queue<JsonObject> script = new ArrayDeque<>();
    private final List<Throwable> faults = new ArrayList<>();
    private final Map<String, String> idByLabel = new HashMap<>();
    private final Map<String, Long> firstArrival = new HashMap<>();
    private Batch lastBatch;
    private long lastDone;

    /** {@code method} is the RPC by which the batches must come. An Add may come on a stream. */
    ScriptedServers(String method, List<String> states) throws IOException {
        this.method = method;
        for (int i = 0; i < states.size(); i++) {
            ports.add(TestServer.freePort());
            if (states.get(i).equals("up")) {
                listen(i);
            }
        }
    }

    String addresses() {
        return ports.stream().map(port -> "127.0.0.1:" + port).collect(Collectors.joining(","));
    }

    synchronized void expect(Iterable<JsonElement> tries) {
        tries.forEach(oneTry -> script.add(oneTry.getAsJsonObject()));
    }

    synchronized Batch lastBatch() {
        return lastBatch;
    }

    synchronized void checkScriptWasFollowed() {
        assertEquals(List.of(), faults);
        script.removeIf(oneTry -> oneTry.has("repeat"));
        assertEquals(List.of(), List.copyOf(script), "tries that never came");
    }

    static List<String> urls(JsonElement names) {
        return names.getAsJsonArray().asList().stream()
                .map(name -> "https://example.org/" + name.getAsString())
                .toList();
    }

    @Override
    public synchronized void close() {
        servers.values().forEach(Server::shutdownNow);
    }

    private synchronized void listen(int index) throws IOException {
        var service = ServerServiceDefinition.builder(UriUniqFilterGrpc.SERVICE_NAME);
        for (Operation operation : Operation.values()) {
            String name = operation.method().getBareMethodName();
            service.addMethod(
                    operation.method(),
                    ServerCalls.asyncUnaryCall((batch, out) -> answer(index, name, batch, out)));
        }
        service.addMethod(
                UriUniqFilterGrpc.getAddStreamMethod(),
                ServerCalls.asyncBidiStreamingCall(out -> stream(index, out)));
        var admin =
                ServerServiceDefinition.builder(AdminGrpc.SERVICE_NAME)
                        .addMethod(
                                AdminGrpc.getListFiltersMethod(),
                                ServerCalls.asyncUnaryCall(
                                        (request, out) -> {
                                            out.onNext(FilterList.getDefaultInstance());
                                            out.onCompleted();
                                        }));
        var address = new InetSocketAddress(InetAddress.getLoopbackAddress(), ports.get(index));
        servers.put(
                index,
                NettyServerBuilder.forAddress(address)
                        .addService(service.build())
                        .addService(admin.build())
                        .build()
                        .start());
    }

    private StreamObserver<Batch> stream(int index, StreamObserver<alreadyseen.v1.Verdicts> out) {
        return new StreamObserver<>() {
            @Override
            public void onNext(Batch batch) {
                answer(index, "AddStream", batch, out);
            }

            @Override
            public void onError(Throwable cancelled) {}

            @Override
            public void onCompleted() {
                out.onCompleted();
            }
        };
    }

    private synchronized void answer(
            int index, String rpc, Batch batch, StreamObserver<alreadyseen.v1.Verdicts> out) {
        lastBatch = batch;
        try {
            JsonObject step = script.peek();
            assertNotNull(step, "a request too many");
            if (!step.has("repeat")) {
                script.remove();
            }
            assertEquals(step.has("server") ? step.get("server").getAsInt() : 0, index);
            check(step.get("expect"), rpc, batch);
            lastDone = System.nanoTime();
            if (step.has("reply")) {
                out.onNext(reply(step.getAsJsonObject("reply")));
                if (!rpc.equals("AddStream")) {
                    out.onCompleted();
                }
            } else if (step.has("fail")) {
                out.onError(
                        Status.Code.valueOf(step.get("fail").getAsString())
                                .toStatus()
                                .asException());
            } else if (step.has("outage_ms")) {
                servers.get(index).shutdownNow();
                Thread.sleep(step.get("outage_ms").getAsLong());
                lastDone = System.nanoTime();
                listen(index);
            }
        } catch (AssertionError | InterruptedException | IOException fault) {
            faults.add(fault);
            out.onError(Status.ABORTED.asException());
        }
    }

    private void check(JsonElement expectation, String rpc, Batch batch) {
        if (expectation.isJsonPrimitive()) {
            assertEquals("Contains", rpc);
            assertEquals(0, batch.getUrisCount() + batch.getKeysCount());
            return;
        }
        JsonObject expected = expectation.getAsJsonObject();
        String id = batch.getRequestId();
        firstArrival.putIfAbsent(id, System.nanoTime());
        assertEquals(method, rpc.replace("AddStream", "Add"));
        assertEquals(urls(expected.get("inputs")), batch.getUrisList());
        if (expected.has("id")) {
            String label = expected.get("id").getAsString();
            assertFalse(id.isEmpty());
            assertTrue(idByLabel.containsKey(label) || !idByLabel.containsValue(id), "a reused id");
            assertEquals(idByLabel.computeIfAbsent(label, unused -> id), id);
        }
        if (expected.has("position")) {
            assertEquals(
                    expected.get("position").getAsString(), batch.getPosition().toStringUtf8());
        }
        if (expected.has("resend") && expected.get("resend").getAsBoolean()) {
            long least =
                    Math.max(1, TimeUnit.NANOSECONDS.toMillis(lastDone - firstArrival.get(id)));
            assertTrue(batch.getResendAgeMs() >= least, batch.getResendAgeMs() + " < " + least);
        } else if (expected.has("resend")) {
            assertEquals(0, batch.getResendAgeMs());
        }
    }

    private static alreadyseen.v1.Verdicts reply(JsonObject json) {
        var reply =
                alreadyseen.v1.Verdicts.newBuilder()
                        .setPosition(ByteString.copyFromUtf8(json.get("position").getAsString()))
                        .setStale(isSet(json, "stale"))
                        .setIncomplete(isSet(json, "incomplete"))
                        .setSaturated(isSet(json, "saturated"));
        for (JsonElement verdict : json.getAsJsonArray("verdicts")) {
            reply.addVerdictsValue(
                    verdict.getAsJsonPrimitive().isNumber()
                            ? verdict.getAsInt()
                            : alreadyseen.v1.Verdict.valueOf("VERDICT_" + verdict.getAsString())
                                    .getNumber());
        }
        rejections(json)
                .forEach(
                        (index, reason) ->
                                reply.addRejections(
                                        Rejection.newBuilder().setIndex(index).setReason(reason)));
        list(json, "features")
                .forEach(
                        name ->
                                reply.addFeatures(
                                        Feature.valueOf("FEATURE_" + name.getAsString())));
        list(json, "resolved").forEach(url -> reply.addResolved(url.getAsString()));
        list(json, "times").forEach(time -> reply.addMarkedUnixSeconds(time.getAsLong()));
        return reply.build();
    }

    private static List<JsonElement> list(JsonObject json, String field) {
        return json.has(field) ? json.getAsJsonArray(field).asList() : List.of();
    }

    static boolean isSet(JsonObject json, String flag) {
        return json.has(flag) && json.get(flag).getAsBoolean();
    }

    static Map<Integer, String> rejections(JsonObject json) {
        Map<Integer, String> reasons = new HashMap<>();
        if (json.has("rejections")) {
            json.getAsJsonObject("rejections")
                    .asMap()
                    .forEach(
                            (index, reason) ->
                                    reasons.put(Integer.valueOf(index), reason.getAsString()));
        }
        return reasons;
    }
}

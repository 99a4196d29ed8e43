package alreadyseen;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.DynamicTest.dynamicTest;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;

import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.TestFactory;

import java.nio.file.Files;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

/** The resend cases that every client must pass. */
class ResendCasesTest {
    @TestFactory
    List<DynamicTest> sharedCases() throws Exception {
        String text = Files.readString(TestServer.ROOT.resolve("tests/cases/resend.json"));
        List<DynamicTest> tests = new ArrayList<>();
        for (JsonElement element : JsonParser.parseString(text).getAsJsonArray()) {
            JsonObject testCase = element.getAsJsonObject();
            String name = testCase.get("name").getAsString();
            String method = testCase.get("method").getAsString();
            tests.add(dynamicTest(name, () -> run(testCase, method, false)));
            if (method.equals("Add")) {
                tests.add(
                        dynamicTest(
                                name + ", too large to merge", () -> run(testCase, method, true)));
            }
        }
        return tests;
    }

    private static void run(JsonObject testCase, String method, boolean fillsBatch)
            throws Exception {
        var batches = testCase.getAsJsonArray("batches");
        int size = batches.get(0).getAsJsonObject().getAsJsonArray("inputs").size();
        List<String> states =
                testCase.has("servers") ? strings(testCase.get("servers")) : List.of("up");
        try (var servers = new ScriptedServers(method, states);
                Client client =
                        new ClientBuilder(Map.of())
                                .address(servers.addresses())
                                .retryFor(millis(testCase, "retry_ms"))
                                .timeout(millis(testCase, "timeout_ms"))
                                .batchSize(fillsBatch ? size : 100)
                                .build()) {
            for (JsonElement element : batches) {
                JsonObject batch = element.getAsJsonObject();
                servers.expect(batch.getAsJsonArray("tries"));
                Inputs inputs = Inputs.urls(ScriptedServers.urls(batch.get("inputs")));
                try {
                    check(batch, client.request(operation(method), inputs));
                } finally {
                    servers.checkScriptWasFollowed();
                }
            }
        }
    }

    private static void check(JsonObject batch, Request request) {
        if (batch.has("fails")) {
            var failure = assertThrows(AlreadySeenException.class, request::send);
            assertEquals(batch.get("fails").getAsString(), failure.status().name());
            return;
        }
        JsonObject expected = batch.getAsJsonObject("returns");
        Verdicts verdicts = request.send();
        assertEquals(
                strings(expected.get("verdicts")), verdicts.stream().map(Verdict::name).toList());
        assertEquals(ScriptedServers.rejections(expected), verdicts.rejections());
        assertEquals(ScriptedServers.isSet(expected, "saturated"), verdicts.saturated());
    }

    private static Operation operation(String method) {
        return Arrays.stream(Operation.values())
                .filter(operation -> method.equals(operation.method().getBareMethodName()))
                .findAny()
                .orElseThrow();
    }

    private static Duration millis(JsonObject testCase, String field) {
        return Duration.ofMillis(testCase.has(field) ? testCase.get(field).getAsLong() : 60_000);
    }

    private static List<String> strings(JsonElement array) {
        return array.getAsJsonArray().asList().stream().map(JsonElement::getAsString).toList();
    }
}
